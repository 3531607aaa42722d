"""What both patterns need of an If in MLIR."""

from __future__ import annotations

from typing import Any

from torch_mlir import ir

from torch_mlir_fixup.ir.marks import KEEP
from torch_mlir_fixup.ir.types import BOOL, Type, parse_type


def is_onnx_if(op: Any) -> bool:
    if op.name != "torch.operator" or len(op.regions) != 2 or len(op.operands) != 1:
        return False
    if op.attributes["name"].value != "onnx.If" or "fixup.domain" in op.attributes:
        return False
    return all(len(region.blocks) == 1 and not len(region.blocks[0].arguments) for region in op.regions)


def kept_branch(op: Any) -> str | None:
    return op.attributes[KEEP].value if KEEP in op.attributes else None


def branch_ops(op: Any, taken: bool) -> list[Any]:
    """The ops of a branch, its terminator last. `onnx.If` has its else branch first."""
    index = int(taken) if op.name == "torch.operator" else int(not taken)
    return [inner.operation for inner in op.regions[index].blocks[0].operations]


def type_of(value: Any) -> Type:
    return parse_type(str(value.type))


def create(name: str, type: Type, /, *operands: Any, **attributes: Any) -> Any:
    """An op of one result, at the current insertion point and location."""
    return ir.Operation.create(name, [ir.Type.parse(str(type))], list(operands), attributes).result


def as_bool(condition: Any) -> Any:
    if type_of(condition) == BOOL:
        return condition
    return create("torch.aten.Bool.Tensor", BOOL, condition)


def cast(value: Any, type: Type) -> Any:
    if type_of(value) == type:
        return value
    return create("torch.tensor_static_info_cast", type, value)
