"""A linear Resize of integers. onnxruntime cuts each sum off, so every step must round as its own does."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Mapping
from functools import reduce

from torch_mlir_fixup.build.arrays import along, clamp, maximum
from torch_mlir_fixup.build.floats import unfused
from torch_mlir_fixup.build.tensors import Tensor, op, tensor

# For images of bytes with their channels last, a weight is a whole number of these parts.
_PARTS = 2**10
# The places to read along one axis, and the weight of each.
_Tap = tuple[Tensor, Tensor]


def blended(x: Tensor, positions: Mapping[int, Tensor], in_fixed_point: bool) -> Tensor:
    """`positions` has, for each axis that is blended, where the elements of the result lie in `x`."""
    # The last axis comes first in each product, and changes fastest in the sum.
    axes = sorted(positions)
    taps = [_taps(x, axis, positions[axis], in_fixed_point) for axis in axes]
    terms = []
    for corner in itertools.product(*taps):
        values = x
        for axis, (places, _) in zip(axes, corner):
            values = values.take(places, axis)
        weight = reduce(operator.mul, [weight for _, weight in reversed(corner)])
        term = weight * values.to(weight.dtype)
        terms.append(term if in_fixed_point else unfused(term))
    total: Tensor = reduce(operator.add, terms)
    return (total / _PARTS ** len(axes) if in_fixed_point else total).to(x.dtype)


def _taps(x: Tensor, axis: int, at: Tensor, in_fixed_point: bool) -> list[_Tap]:
    last = maximum(x.size(axis) - 1, 0)
    at = clamp(at, 0, tensor(last, "f32"))
    low = clamp(at.to("si64"), 0, last)
    high = op.Min(low + 1, last)
    unit = _PARTS if in_fixed_point else 1
    at = (at * _PARTS).to("si32") if in_fixed_point else at

    def nearness(other: Tensor) -> Tensor:
        distance = abs(at - other.to(at.dtype) * unit)
        return along(op.Where(low == high, unit / 2, distance), axis, x.rank)

    return [(low, nearness(high)), (high, nearness(low))]
