"""A 0 in the target of a Reshape copies a size. torch-mlir drops that test, and fails on an empty tensor."""

from __future__ import annotations

from dataclasses import dataclass

from torch_mlir_fixup.analysis.builder import Builder
from torch_mlir_fixup.facts.dims import bounds
from torch_mlir_fixup.ir.graph import Node
from torch_mlir_fixup.passes.base import Unit, Workaround


@dataclass(frozen=True)
class EmptyReshape(Workaround):
    """Set `allowzero` where a 0 would copy a 0. Declines a target that may hold -1 or copy another size."""

    flag = "fixup-empty-reshape"
    ops = ("onnx.Reshape",)

    def replace(self, unit: Unit, node: Node, build: Builder) -> None:
        source, result, target = node.operand(0).tensor, node.results[0].tensor, node.optional_operand(1)
        sizes = tuple(target.tensor.integers or ()) if target else ()
        if result.shape != sizes or result.static_shape or node.results[0] in unit.findings.doubtful:
            return
        may_be_zero = [axis for axis, size in enumerate(sizes) if bounds(size)[0] <= 0]
        if may_be_zero and max(may_be_zero) < (source.rank or 0):
            node.attrs = node.attrs | {"allowzero": 1}
