"""Marks decompositions as done that rely on equal dynamic dimensions, since a converted loop hides those."""

from __future__ import annotations

from torch_mlir_fixup.build.opaque import is_fenced
from torch_mlir_fixup.ir.applied import has_run, mark
from torch_mlir_fixup.passes.framework.unit import Unit

_GO_BY_EQUAL_SIZES = ("dynamic-broadcast", "stretch-kernel")


def run(unit: Unit) -> bool:
    function = unit.function
    missing = [name for name in _GO_BY_EQUAL_SIZES if unit.library.has(name) and not has_run(name, function)]
    if not function.opset or is_fenced(function):
        return False
    for name in missing:
        mark(name, function)
    return bool(missing)
