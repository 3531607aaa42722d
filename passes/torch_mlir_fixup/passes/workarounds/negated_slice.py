"""IREE takes `Concat(Neg(Slice(x)), Slice(x))` for a rotary embedding of all of `x`.

It compares only static sizes, so an earlier Slice along a dynamic axis is lost, with no error. Whatever
ops lead to that form, it needs a negation, and a product with -1 is none.
"""

from __future__ import annotations

from dataclasses import dataclass

from torch_mlir_fixup.analysis.builder import Builder
from torch_mlir_fixup.facts.dtypes import INTEGER_RANGES
from torch_mlir_fixup.ir.graph import Node, Value
from torch_mlir_fixup.passes.base import Unit, Workaround


@dataclass(frozen=True)
class NegatedSlice(Workaround):
    """Replace Neg by a product with -1. Declines static shapes, integers, and functions with no Concat."""

    flag = "fixup-negated-slice"
    ops = ("onnx.Neg", "torch.aten.neg")

    def apply(self, unit: Unit) -> bool:
        return unit.function.contains("onnx.Concat", "torch.aten.cat") and super().apply(unit)

    def replace(self, unit: Unit, node: Node, build: Builder) -> list[Value] | None:
        source = node.operand(0)
        if source.tensor.static_shape is not None or source.tensor.dtype in INTEGER_RANGES:
            return None
        return [build.torch("aten.mul.Scalar", node.results[0].type, source, -1)]
