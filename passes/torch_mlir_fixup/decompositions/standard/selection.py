"""Ops that pick elements by their values."""

from __future__ import annotations

from torch_mlir_fixup.build.arrays import arange, maximum, stack
from torch_mlir_fixup.build.ordering import true_positions
from torch_mlir_fixup.build.tensors import Tensor, product
from torch_mlir_fixup.decompositions import decomposes, op


@decomposes("NonZero", because="IREE gives two of them one buffer, and torch-mlir's has no form for a scalar")
def non_zero(x: Tensor) -> Tensor:
    """torch-mlir adds the positions into zeros, and IREE fills one buffer for all that have the same length.

    The third of three then gives 3i mod n in place of i. A model that gathers and scatters by these
    positions, such as Piper, can still be right, if they only come in another order.
    """
    found = true_positions((x if x.dtype == "i1" else x != 0).flatten())
    coordinates = []
    for axis in range(x.rank - 1, 0, -1):
        size = maximum(x.size(axis), 1)
        rest = found / size
        coordinates.append(found - rest * size)
        found = rest
    return stack([found, *reversed(coordinates)], 0)


@decomposes("Compress", because="torch-mlir lowers it to invalid IR")
def compress(x: Tensor, condition: Tensor, *, axis: int | None = None) -> Tensor:
    x = x.flatten() if axis is None else x
    return x.take(true_positions(condition[: x.size(axis or 0)]), axis or 0)


@decomposes("Unique", because="torch-mlir cannot lower it")
def unique(x: Tensor, *, sorted: int, axis: int | None = None) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    x = x.flatten() if axis is None else x
    items = x.move_axis(axis or 0, 0)
    rows = items.reshape(items.size(0), product(items.shape[1:]))
    places, width = arange(rows.size(0)), rows.size(1)
    own, other = rows[:, None], rows[None]
    # Two rows are ordered by the first column in which they differ.
    first_less = op.Where(other < own, arange(width), width).min(2)
    first_greater = op.Where(other > own, arange(width), width).min(2)
    is_equal = first_less == first_greater
    first_equal = op.Where(is_equal, places, rows.size(0)).min(1)
    is_first = first_equal == places
    precedes = first_less < first_greater if sorted else first_equal < first_equal[:, None]
    inverse = (precedes & is_first).to("si64").sum(1)
    is_member = inverse == arange(op.Max(is_first.to("si64").sum(), 0))[:, None]
    indices = op.Where(is_member & is_first, places, 0).sum(1)
    return x.take(indices, axis or 0), indices, inverse, is_member.to("si64").sum(1)
