"""Gives a vector of sizes or bounds a static length, with a check.

The op itself tells the length: one repeat for each axis, one bound for each sliced axis. For a
Reshape its declared rank does.
"""

from __future__ import annotations

from typing import Any

from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.decompositions import decomposes, op, require
from torch_mlir_fixup.facts.dims import MAX_SIZE

_IGNORED = "torch-mlir silently does nothing where the length of a vector is dynamic"
_REJECTED = "torch-mlir rejects a vector of dynamic length"


def _is_dynamic(vector: Tensor | None) -> bool:
    return vector is not None and vector.rank == 1 and not vector.is_static


def _fixed(vector: Tensor, length: int, operand: int = 1) -> Tensor:
    require(_is_dynamic(vector), "its vectors have a static length")
    require(length, "nothing tells the length of its vectors")
    require(vector.size(0) == length, f"operand {operand} must have {length} elements")
    return vector.take(list(range(length)), 0)


@decomposes("Tile", because=_IGNORED, name="vector-lengths")
def tile(x: Tensor, repeats: Tensor) -> Tensor:
    return op.Tile(x, _fixed(repeats, x.rank))


@decomposes("Reshape", because=_REJECTED, name="vector-lengths")
def reshape(x: Tensor, target: Tensor, **attrs: Any) -> Tensor:
    return op.Reshape(x, _fixed(target, Tensor(current().node.results[0]).rank), **attrs)


@decomposes("ConstantOfShape", because=_REJECTED, name="vector-lengths")
def constant_of_shape(sizes: Tensor, **attrs: Any) -> Tensor:
    return op.ConstantOfShape(_fixed(sizes, Tensor(current().node.results[0]).rank, 0), **attrs)


@decomposes("Pad", because=_REJECTED, name="vector-lengths")
def pad(x: Tensor, pads: Tensor, value: Tensor | None, axes: Tensor | None, **attrs: Any) -> Tensor:
    count = x.rank if axes is None else axes.static_size(0) or 0
    return op.Pad(x, _fixed(pads, 2 * count), value, axes, **attrs)


@decomposes("Slice", because=_IGNORED, name="vector-lengths")
def slice_(x: Tensor, starts: Tensor, ends: Tensor, axes: Tensor | None, steps: Tensor | None) -> Tensor:
    vectors = [starts, ends, axes, steps]
    require(any(map(_is_dynamic, vectors)), "its vectors have a static length")
    lengths = [vector.static_size(0) for vector in vectors if vector is not None and vector.rank]
    length = next(filter(None, lengths), 0)
    if not length and axes is None:
        return _slice_every_axis(x, starts, ends, steps)
    for index, vector in enumerate(vectors):
        if vector is not None and _is_dynamic(vector):
            vectors[index] = _fixed(vector, length, index + 1)
    return op.Slice(x, *vectors)


def _slice_every_axis(x: Tensor, starts: Tensor, ends: Tensor, steps: Tensor | None) -> Tensor:
    """Bounds of any length cut the leading axes, so they can go on with bounds that cut nothing."""
    require(x.rank, "it has no axis")
    axes = list(range(x.rank))

    def padded(vector: Tensor | None, filler: int) -> Tensor | list[int]:
        rest = [filler] * x.rank
        return rest if vector is None else op.Concat(vector.to("si64"), rest, axis=0).take(axes, 0)

    return op.Slice(x, padded(starts, 0), padded(ends, MAX_SIZE), axes, padded(steps, 1))
