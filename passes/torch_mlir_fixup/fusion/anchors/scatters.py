"""Scatters, row by row. IREE's own takes an element at a time, each with all its coordinates."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import reduce

from torch_mlir_fixup.build.arrays import along, arange, clamp, maximum, numbers, pad
from torch_mlir_fixup.build.conditions import as_declared, check_operands, decline
from torch_mlir_fixup.build.tensors import Size, Tensor
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.decompositions import decomposes, op, require
from torch_mlir_fixup.fusion.anchors.launching import launch, machine, require_elements, require_floats
from torch_mlir_fixup.fusion.elementwise import NUMBERS
from torch_mlir_fixup.kernels.scatter import Scatter

_BECAUSE = "IREE's own scatter is several times slower"
_MOST_FOLDED_TAPS = 7


def _require_a_plain_scatter(data: Tensor, updates: Tensor, reduction: str) -> None:
    require_elements(data, updates)
    require(data.dtype in NUMBERS and reduction in ("none", "add", "mul"), "it has a rare type or reduction")
    node = current().node
    require(not node.made_by and "body" not in node.within, "in a loop, IREE writes in place")
    require(data.value.tensor.data is None, "the analysis follows its elements")


def _from_the_start(index: Tensor, data: Tensor, axis: int) -> Tensor:
    return op.Where(index < 0, index + data.size(axis), index)


@decomposes("ScatterND", because=_BECAUSE, name="scatter-kernel")
def scatter_rows(data: Tensor, indices: Tensor, updates: Tensor, *, reduction: str = "none") -> Tensor:
    _require_a_plain_scatter(data, updates, reduction)
    if not (depth := indices.static_size(-1)):
        decline("the depth of its indices is dynamic, or 0")
    rows = _from_the_start(indices[..., 0], data, 0)
    for axis in range(1, depth):
        rows = rows * data.size(axis) + _from_the_start(indices[..., axis], data, axis)
    return launch(Scatter(machine(), reduction, depth), [data, rows, updates], data.shape, data.dtype)


@decomposes("ScatterElements", because=_BECAUSE, name="scatter-kernel")
def scatter_elements(data: Tensor, indices: Tensor, updates: Tensor, *, axis: int, reduction: str) -> Tensor:
    _require_a_plain_scatter(data, updates, reduction)
    require(data.rank == indices.rank == updates.rank, "its operands differ in rank")
    coordinates = [along(arange(indices.size(other)), other, data.rank) for other in range(data.rank)]
    coordinates[axis] = _from_the_start(indices.to("si64"), data, axis)
    places = coordinates[0]
    for other in range(1, data.rank):
        places = places * data.size(other) + coordinates[other]
    return launch(Scatter(machine(), reduction, data.rank), [data, places, updates], data.shape, data.dtype)


@decomposes("Col2Im", because="each pixel can gather its few taps", name="scatter-kernel")
def fold(x: Tensor, image_shape: Tensor, block_shape: Tensor, **attrs: Sequence[int]) -> Tensor:
    require_floats(x)
    block = [] if block_shape.constant is None else block_shape.constant.tolist()
    require(block and min(block) > 0 and max(block) <= _MOST_FOLDED_TAPS, "its blocks are large, or dynamic")
    sizes, count = [maximum(size, 0) for size in numbers(image_shape)], len(block)
    pads = attrs.get("pads") or [0] * 2 * count
    strides, dilations = (attrs.get(key) or [1] * count for key in ("strides", "dilations"))
    counts = [
        maximum(sizes[axis] + sum(pads[axis::count]) - (block[axis] - 1) * dilations[axis] - 1, 0)
        // strides[axis]
        + 1
        for axis in range(count)
    ]
    check_operands(x.size(2) == reduce(operator.mul, counts), "it needs a column for each block")
    x = x.reshape(x.size(0), x.size(1) // reduce(operator.mul, block), *block, *counts)
    for axis in range(count):
        terms, last = [], count + 1
        if axis == count - 1 and strides[axis] == 1:
            x = _along_rows(x, sizes[axis], pads[axis], dilations[axis])
            break
        for tap in range(block[axis]):
            start = arange(sizes[axis]) + (pads[axis] - tap * dilations[axis])
            place = start / strides[axis]
            is_there = (start >= 0) & (place * strides[axis] == start) & (place < counts[axis])
            items = x[:, :, tap].take(clamp(place, 0, counts[axis] - 1), last)
            terms.append(op.Where(along(is_there, last, items.rank), items, 0))
        x = reduce(operator.add, terms)
    return as_declared(x)


def _along_rows(x: Tensor, size: Size, before: int, dilation: int) -> Tensor:
    """With padding, each tap is a slice, of which a vector reads neighbours."""
    reach = ((x.static_size(2) or 0) - 1) * dilation
    x = pad(x, {-1: (reach, maximum(size + before - x.size(-1), 0))})
    firsts = enumerate(range(reach + before, before - 1, -dilation))
    total: Tensor = reduce(operator.add, [x[:, :, tap].cut(-1, first, first + size) for tap, first in firsts])
    return total
