"""Sorting and compacting, in ops that IREE runs well. Its own sort is a bubble sort on the stack."""

from __future__ import annotations

import math

from torch_mlir_fixup.build.arrays import arange, ceil_div, lowest, maximum, minimum, pad, resized, where
from torch_mlir_fixup.build.sorting import Items, sort
from torch_mlir_fixup.build.tensors import Size, Tensor, op
from torch_mlir_fixup.facts import dims
from torch_mlir_fixup.facts.values import single_integer

_GROUP_WIDTHS = [2**power for power in range(1, 12)]
# Up to these, comparing each key with every other takes less time than the trips of a sorting network.
_FEW_WANTED, _FEW_KEYS = 128, 1024


def best_first(keys: Tensor, count: Size) -> Tensor:
    """For each row of a matrix, where its `count` largest keys are. Of equal keys the earlier comes first.

    They lie in the `count` groups of neighbours with the largest maxima, so only those are put in order.
    The memory grows with the length, and the work at worst as that of sorting it.
    """
    rows, length = keys.shape
    ordered = _by_counting if _most(count) <= _FEW_WANTED or _most(length) <= _FEW_KEYS else _by_sorting
    width = _group_width(length, count)
    if isinstance(width, int) and width == 1:
        return ordered(keys, arange(length, "si32")[None], count)
    groups = ceil_div(length, width)
    keys = pad(keys, {1: (0, maximum(groups * width - length, 0))}, lowest(keys.dtype))
    maxima = keys.reshape(rows, groups, width).max(2)
    chosen = ordered(maxima, arange(groups, "si32")[None], count)
    members = (chosen[:, :, None] * width + arange(width)).flatten(1)
    return ordered(op.GatherElements(keys, members, axis=1), members.to("si32"), count)


def _most(size: Size) -> float:
    known = single_integer(size.value.fact) if isinstance(size, Tensor) else size
    return math.inf if known is None else dims.bounds(known)[1]


def _group_width(length: Size, count: Size) -> Size:
    """About the square root of length / count, which makes both comparisons equally long."""
    if isinstance(length, Tensor) and isinstance(count, Tensor) and length.value is count.value:
        return 1
    width: Size = 1
    for wider in _GROUP_WIDTHS:
        width = where(length >= maximum(count, 1) * wider**2, wider, width)
    return width


def _by_sorting(keys: Tensor, names: Tensor, count: Size) -> Tensor:
    def beats(one: Items, other: Items) -> Tensor:
        return (one[0] > other[0]) | ((one[0] >= other[0]) & (one[1] < other[1]))

    _, in_order = sort((keys, names.to("si64").expand(*keys.shape)), beats)
    return resized(in_order, 1, count)


def _by_counting(keys: Tensor, names: Tensor, count: Size) -> Tensor:
    """An element's place is the number of those that beat it."""
    own, other = keys[:, :, None], keys[:, None, :]
    is_beaten = (other > own) | ((other >= own) & (names[:, None, :] < names[:, :, None]))
    places = is_beaten.to("si32").sum(2)
    is_here = places[:, None, :] == arange(count, "si32")[:, None]
    # IREE copies a widening cast into the Gathers that follow, and then fails. Before the sum it cannot.
    return op.Where(is_here, names[:, None, :], 0).to("si64").sum(2)


def true_positions(mask: Tensor) -> Tensor:
    """Where a vector of booleans is true."""
    # One more false gives an empty mask a last count.
    hits = pad(mask.to("si64"), {0: (0, 1)})
    seen = op.CumSum(hits, 0)
    total, positions = seen[-1], arange(hits.size(0))
    # The hits go first and the rest behind them, so every slot is written, and what it held does not matter.
    slots = op.Where(hits > 0, seen - 1, total + positions - seen)
    sorted_positions = op.ScatterElements(seen, slots, positions)
    return sorted_positions[: minimum(maximum(total, 0), mask.size(0))]
