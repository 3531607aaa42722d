"""Stock Tile and Slice do nothing, silently, when the length of their vectors is dynamic; Pad fails.

The op itself tells the length: one repeat for each axis, one bound for each sliced axis. For a
Reshape its declared rank does, which the check then enforces.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from torch_mlir_fixup.analysis.builder import Builder
from torch_mlir_fixup.facts.dims import MAX_SIZE
from torch_mlir_fixup.facts.dtypes import TO_ONNX
from torch_mlir_fixup.ir.graph import Node, Value
from torch_mlir_fixup.passes.base import Unit, Workaround


@dataclass(frozen=True)
class VectorLengths(Workaround):
    """Give a vector of sizes or bounds a static length, with a check. Declines if none is implied."""

    flag = "fixup-vector-lengths"
    ops = ("onnx.Tile", "onnx.Slice", "onnx.Pad", "onnx.Reshape")

    def replace(self, unit: Unit, node: Node, build: Builder) -> list[Value] | None:
        vectors = [value for value in node.operands[1 : 5 if node.op == "onnx.Slice" else 2] if value]
        dynamic = [value for value in vectors if value.tensor.rank == 1 and value.tensor.static_shape is None]
        length = _implied_length(node, vectors)
        if dynamic and not length and node.op == "onnx.Slice" and not node.optional_operand(3):
            return _slice_every_axis(node, build)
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
    if node.op == "onnx.Reshape":
        return node.results[0].tensor.rank
    rank = node.operand(0).tensor.rank
    return rank if node.op == "onnx.Tile" else None if node.optional_operand(3) else rank and 2 * rank


def _slice_every_axis(node: Node, build: Builder) -> list[Value] | None:
    """Bounds of any length cut the leading axes, so they can go on with bounds that cut nothing."""
    source = node.operand(0)
    if not source.tensor.rank:
        return None
    axes = list(range(source.tensor.rank))

    def padded(vector: Value | None, filler: int) -> Value:
        rest = build.array(np.full(len(axes), filler, np.int64))
        wide = vector and build.onnx("Cast", vector, to=TO_ONNX["si64"])
        return build.onnx("Gather", build.onnx("Concat", wide, rest, axis=0), axes) if wide else rest

    starts, ends = padded(node.operand(1), 0), padded(node.operand(2), MAX_SIZE)
    return [build.onnx("Slice", source, starts, ends, axes, padded(node.optional_operand(4), 1))]
