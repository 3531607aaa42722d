"""A converted loop hides which sizes are equal. Decompositions that go by that must not run on it again."""

from __future__ import annotations

from torch_mlir_fixup.passes.framework.unit import Unit


def run(unit: Unit) -> bool:
    function = unit.function
    missing = [flag for flag in unit.library.flags_that_run_once() if flag not in function.applied]
    if not function.opset or not missing:
        return False
    function.applied += tuple(missing)
    return True
