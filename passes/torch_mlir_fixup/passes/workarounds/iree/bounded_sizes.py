"""IREE can read a tensor that left an If or a loop from the wrong offset of its buffer, with no error.

It packs tensors into one buffer, and rounds each offset up with `util.align`. Its range analysis gives that
op no range if the sum might overflow, as it might for any unbounded size. Where two paths meet, the offset of
the other path is then taken for a constant. With an alignment of 1 nothing is added, so nothing can overflow.
"""

from __future__ import annotations

from torch_mlir_fixup.build.opaque import is_fenced
from torch_mlir_fixup.ir.control import first_dynamic_crossing
from torch_mlir_fixup.passes.framework.unit import Unit

FLAG = "--iree-stream-resource-min-offset-alignment=1"


def run(unit: Unit) -> bool:
    # Tensors of static size are packed first, so their offsets are constants.
    at_risk = first_dynamic_crossing(unit.function.body)
    if at_risk and not is_fenced(unit.function):
        why = f"IREE can read a tensor of dynamic size that leaves {at_risk.label} from the wrong offset"
        unit.advise(FLAG, why)
    return False
