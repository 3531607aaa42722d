"""Ops on positions. The exporters mistake negative, repeated or large ones."""

from __future__ import annotations

from functools import reduce
from typing import Any

import torch

from torch_mlir_fixup.frontends.pytorch.translations.values import (
    Untranslatable,
    Value,
    known,
    rank_of,
    type_of,
    where,
)

_END = 2**63 - 1
# No tensor is this long, and a sum of several does not overflow.
_OUT_OF_RANGE = 2**40


def index(x: Value, indices: list[Value | None]) -> Value:
    """The exporter folds several indices into one flat position, in which each must count from 0."""
    given = [item for item in indices if item]
    if len(indices) > 1 and any(_is_mask(item) and item.rank != 1 for item in given):
        raise Untranslatable("has a mask of several axes beside other indices")
    if len(given) > 1:
        indices = [item and _from_zero(item, x.size(axis)) for axis, item in enumerate(indices)]
    return x.graph.stock(x, indices)


def _is_mask(item: Value) -> bool:
    return item.dtype in (torch.bool, torch.uint8)


def _from_zero(item: Value, size: Value) -> Value:
    """An index past its axis must not land in the next row."""
    if _is_mask(item):
        return item
    item = item.to(torch.int64)
    item = where(item < 0, item + size, item)
    return where((item < 0) | ~(item < size), _OUT_OF_RANGE, item)


def index_put(x: Value, indices: list[Value], values: Value, accumulate: Any = False) -> Value:
    """The exporter adds only one of the values for a repeated index, and none under a mask."""
    if not known(accumulate) or not indices:
        return x.graph.stock(x, indices, values, accumulate)
    if any(map(_is_mask, indices)):
        if len(indices) > 1:
            raise Untranslatable("accumulates under a mask beside other indices")
        depth = rank_of(indices[0])
        positions = indices[0].op("NonZero", dtype=torch.int64).op("Transpose", perm=[1, 0])
    else:
        depth = len(indices)
        indices = [item.to(torch.int64) for item in indices]
        common = reduce(Value.__add__, indices).shape()
        first, *others = (item.op("Expand", common).unsqueeze(-1) for item in indices)
        positions = first.op("Concat", *others, axis=-1)
    shape = _slice(positions.shape(), 0, 0, -1).op("Concat", _slice(x.shape(), 0, depth, _END), axis=0)
    # For a write to `x[:, 0]` the exporter has made an index of the 0, whose axis the values lack.
    fit = "Reshape" if len(indices) > 1 and values.rank != 0 else "Expand"
    return x.op("ScatterND", positions, values.to(type_of(x)).op(fit, shape), reduction="add")


def index_add(x: Value, dim: Value, indices: Value, source: Value, alpha: Any = 1) -> Value:
    rank = rank_of(x)
    if rank == 0:
        raise Untranslatable("adds to a tensor of rank 0", "use `+`")
    axis = known(dim) % rank
    line = indices.to(torch.int64).op("Reshape", x.integers([-1] + [1] * (rank - axis - 1)))
    positions = line.op("Expand", source.shape())
    return x.op("ScatterElements", positions, source * known(alpha), axis=axis, reduction="add")


def scatter_reduce(x: Value, dim: Value, indices: Value, source: Value, reduce: str, *options: Any) -> Value:
    if reduce == "mean":
        raise Untranslatable("would keep one value in place of the mean", "divide a 'sum' by the counts")
    return x.graph.stock(x, dim, indices, source, reduce, *options)


def roll(x: Value, shifts: Any, dims: Any) -> Value:
    """A shift may be longer than its axis."""
    if not known(dims):
        flat = x.op("Reshape", x.integers([-1]))
        return roll(flat, shifts, [0]).op("Reshape", x.shape(), allowzero=1)
    for shift, axis in zip(known(shifts), known(dims), strict=True):
        cut = x.integers(-shift).op("Mod", x.size(axis).op("Max", 1))
        x = _slice(x, axis, cut, _END).op("Concat", _slice(x, axis, 0, cut), axis=axis)
    return x


def narrow(x: Value, dim: Value, start: Value, length: Value) -> Value:
    """From a negative start, the exporter's end may be 0."""
    if start.known is None or start.known < 0:
        start = where(start < 0, start + x.size(known(dim)), start)
    return x.graph.stock(x, dim, start, length)


def chunk(x: Value, chunks: Value, dim: Value) -> Value:
    """A short axis gives fewer chunks than were asked for."""
    length = (x.size(known(dim)) + chunks - 1) / chunks
    return x.op("SplitToSequence", length.op("Max", 1), axis=known(dim))


def diagonal(x: Value, offset: Any = 0, dim1: Any = 0, dim2: Any = 1) -> Value:
    """The exporters multiply by a mask and sum, which spreads each infinity as NaN."""
    rank = rank_of(x)
    axes = [known(dim1) % rank, known(dim2) % rank]
    rows, columns = map(x.size, axes)
    first_row, first_column = max(-known(offset), 0), max(known(offset), 0)
    count = (rows - first_row).op("Min", columns - first_column).op("Max", 0)
    steps = x.integers(0).op("Range", count, 1)
    moved = x.op("Transpose", perm=[axis for axis in range(rank) if axis not in axes] + axes)
    shape = _slice(moved.shape(), 0, 0, -2).op("Concat", (rows * columns).unsqueeze(0), axis=0)
    flat = moved.op("Reshape", shape, allowzero=1)
    return flat.op("Gather", (steps + first_row) * columns + steps + first_column, axis=-1)


def set_item(items: Value, position: Value, item: Value) -> Value:
    """The exporter erases and then inserts, so a position from the end would move."""
    if position.known is None or position.known < 0:
        position = where(position < 0, position + items.op("SequenceLength", dtype=torch.int64), position)
    return items.graph.stock(items, position, item)


def _slice(x: Value, axis: int, start: Value | int, end: Value | int) -> Value:
    bounds = [x.integers([bound]) if isinstance(bound, int) else bound.unsqueeze(0) for bound in (start, end)]
    return x.op("Slice", *bounds, x.integers([axis]))
