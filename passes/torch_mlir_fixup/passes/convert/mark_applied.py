"""A converted loop hides which sizes are equal. Decompositions that go by that must not run on it again."""

from __future__ import annotations

from torch_mlir_fixup.ir.applied import has_run, mark
from torch_mlir_fixup.passes.framework.unit import Unit

_GOES_BY_EQUAL_SIZES = "dynamic-broadcast"


def run(unit: Unit) -> bool:
    function = unit.function
    if not function.opset or not unit.library.has(_GOES_BY_EQUAL_SIZES):
        return False
    is_new = not has_run(_GOES_BY_EQUAL_SIZES, function)
    mark(_GOES_BY_EQUAL_SIZES, function)
    return is_new
