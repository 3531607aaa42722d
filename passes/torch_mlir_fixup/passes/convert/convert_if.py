"""Hands every `onnx.If` to the public patterns, which convert it when the function is written."""

from __future__ import annotations

from torch_mlir_fixup.ir.control import IFS
from torch_mlir_fixup.ir.marks import BOTH, set_marks
from torch_mlir_fixup.passes.framework.marking import prune_or_convert
from torch_mlir_fixup.passes.framework.refusals import require_convertible
from torch_mlir_fixup.passes.framework.unit import Unit


def run(unit: Unit) -> bool:
    # Another pass may have come between, so the marks of `decide-branches` are proved again.
    if unit.function.has_decided_ifs and unit.function.contains(*IFS):
        prune_or_convert(unit)
        return True
    if not unit.function.contains("onnx.If"):
        return False
    require_convertible(unit, "onnx.If")
    for node in unit.function.body.walk():
        if node.kind == "onnx.If":
            set_marks(node, BOTH)
    unit.function.converts_ifs = True
    return True
