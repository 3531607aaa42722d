"""Hands every `onnx.If` to the public patterns, which convert it when the function is written."""

from __future__ import annotations

from torch_mlir_fixup.ir.marks import BOTH, set_marks
from torch_mlir_fixup.passes.framework.refusals import require_convertible
from torch_mlir_fixup.passes.framework.unit import Unit


def run(unit: Unit) -> bool:
    if not unit.function.contains("onnx.If"):
        return False
    require_convertible(unit, "onnx.If")
    for node in unit.function.body.walk():
        if node.kind == "onnx.If":
            set_marks(node, BOTH)
    unit.function.converts_ifs = True
    return True
