"""Stock Tile does nothing, silently, when the length of its repeats is dynamic; Slice and Pad fail.

The op itself tells the length: one repeat for each axis, one bound for each sliced axis.
"""

from __future__ import annotations

from dataclasses import dataclass

from torch_mlir_fixup.analysis.builder import Builder
from torch_mlir_fixup.ir.graph import Node, Value
from torch_mlir_fixup.passes.base import Unit, Workaround


@dataclass(frozen=True)
class VectorLengths(Workaround):
    """Give the vectors of Tile, Slice and Pad a static length, with a check. Declines if none is implied."""

    flag = "fixup-vector-lengths"
    ops = ("onnx.Tile", "onnx.Slice", "onnx.Pad")

    def replace(self, unit: Unit, node: Node, build: Builder) -> list[Value] | None:
        vectors = [value for value in node.operands[1 : 5 if node.op == "onnx.Slice" else 2] if value]
        dynamic = [value for value in vectors if value.tensor.rank == 1 and value.tensor.static_shape is None]
        length = _implied_length(node, vectors)
        if not dynamic or not length:
            return None
        operands = list(node.operands)
        for value in dynamic:
            fits = build.onnx("Equal", build.size(value, 0), length)
            unit.check(build, node, fits, f"operand {node.operands.index(value)} must have {length} elements")
            fixed = build.onnx("Gather", value, list(range(length)))
            operands[1:] = [fixed if operand is value else operand for operand in operands[1:]]
        return [build.onnx(node.op[5:], *operands, **node.attrs)]


def _implied_length(node: Node, vectors: list[Value]) -> int | None:
    if node.op == "onnx.Slice":
        return next((shape[0] for value in vectors if (shape := value.tensor.static_shape)), None)
    rank = node.operand(0).tensor.rank
    return rank if node.op == "onnx.Tile" else None if node.optional_operand(3) else rank and 2 * rank
