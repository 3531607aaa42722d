"""torch-mlir ignores a write to a list of tensors, with no error. One that no pass has removed is refused."""

from __future__ import annotations

from torch_mlir_fixup.errors import Refusal
from torch_mlir_fixup.ir.effects import LIST_MUTATORS
from torch_mlir_fixup.ir.types import ListType, TensorType
from torch_mlir_fixup.passes.framework.unit import Unit


def run(unit: Unit) -> bool:
    if not unit.function.contains(*LIST_MUTATORS):
        return False
    for node in unit.function.body.walk():
        type = node.operand(0).type if node.op in LIST_MUTATORS else None
        if isinstance(type, ListType) and isinstance(type.element, TensorType):
            raise Refusal(
                f"{node.label} writes to a list of tensors, and torch-mlir would ignore that\n"
                "  way out: give the list one name and constant positions; "
                "inside an If or a loop, only append to it, and change no item in place",
                node.location,
            )
    return False
