"""torch-mlir guesses how several dynamic sizes map onto one: for `[?,?]` to `[-1,1]`, that the last is 1.

A wrong guess fails, or reads the wrong elements. From a flat tensor there is nothing to guess.
"""

from __future__ import annotations

from dataclasses import dataclass

from torch_mlir_fixup.analysis.builder import Builder
from torch_mlir_fixup.ir.graph import Node, Value
from torch_mlir_fixup.ir.types import TensorType
from torch_mlir_fixup.passes.base import Unit, Workaround

_DYNAMIC = -1


@dataclass(frozen=True)
class FlatReshape(Workaround):
    """Flatten the operand first. Declines a Reshape that only merges neighbouring axes."""

    flag = "fixup-flat-reshape"
    ops = ("onnx.Reshape",)

    def replace(self, unit: Unit, node: Node, build: Builder) -> list[Value] | None:
        source, target = _sizes(node.operand(0)), _sizes(node.results[0])
        if source.count(_DYNAMIC) < 2 or target.count(_DYNAMIC) > 1 or len(target) < 2 or 0 in target:
            return None
        if _merges_neighbours(source, target):
            return None
        return [build.onnx("Reshape", build.onnx("Reshape", node.operand(0), [_DYNAMIC]), target)]


def _sizes(value: Value) -> list[int]:
    shape = value.type.shape if isinstance(value.type, TensorType) else None
    return [size if isinstance(size, int) else _DYNAMIC for size in shape or ()]


def _merges_neighbours(source: list[int], target: list[int]) -> bool:
    """Whether all other sizes are static and stay in place. torch-mlir makes that a `flatten`."""
    extra = len(source) - len(target)
    return extra > 0 and any(
        [*source[:axis], size, *source[axis + extra + 1 :]] == target
        for axis, size in enumerate(target)
        if size == _DYNAMIC
    )
