"""Ops that pick elements by their values."""

from __future__ import annotations

from torch_mlir_fixup.build.arrays import arange, maximum, pad, stack
from torch_mlir_fixup.build.ordering import true_positions
from torch_mlir_fixup.build.sorting import Items, sort
from torch_mlir_fixup.build.tensors import Tensor, product, tensor
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.decompositions import decomposes, op


@decomposes("NonZero", because="IREE gives two of them one buffer, and torch-mlir's has no form for a scalar")
def non_zero(x: Tensor) -> Tensor:
    """torch-mlir adds the positions into zeros, and IREE fills one buffer for all that have the same length.

    The third of three then gives 3i mod n in place of i. A model that gathers and scatters by these
    positions, such as Piper, can still be right, if they only come in another order.
    """
    if x.rank == 1 and x.dtype == "i1":
        return true_positions(x)[None]
    found = _positions((x if x.dtype == "i1" else x != 0).flatten())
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
    return x.take(_positions(condition.flatten()[: x.size(axis or 0)]), axis or 0)


@decomposes("Unique", because="torch-mlir cannot lower it")
def unique(x: Tensor, *, sorted: int, axis: int | None = None) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    x = x.flatten() if axis is None else x
    items = x.move_axis(axis or 0, 0)
    rows = items.reshape(items.size(0), product(items.shape[1:]))
    length = rows.size(0)
    places = arange(length)

    def precedes(one: Items, other: Items) -> Tensor:
        relation = _compared(rows.take(one[0], 0), rows.take(other[0], 0))
        return (relation < 0) | ((relation == 0) & (one[0] < other[0]))

    if x.rank == 1 and x.dtype in ("si32", "si64"):
        order = op.TopK(x, op.Shape(x), largest=0)[1]
    elif x.rank == 1 and x.dtype == "f32" and current().context.has_kernels:
        # TopK takes a NaN for infinity. A second sort, which is stable, puts it behind.
        order = op.TopK(x, op.Shape(x), largest=0)[1]
        order = order.take(op.TopK(op.IsNaN(x).take(order, 0).to("si32"), op.Shape(x), largest=0)[1], 0)
    else:
        [order] = sort((places,), precedes)
    before = order.take(op.Max(places - 1, 0), 0)
    is_start = (places == 0) | (_compared(rows.take(before, 0), rows.take(order, 0)) != 0)
    starts = _positions(is_start)
    ends = pad(starts, {0: (0, 1)}, tensor(length)).take(arange(starts.size(0)) + 1, 0)
    indices, counts = order.take(starts, 0), ends - starts
    inverse = op.ScatterElements(order, order, _counted(is_start))
    if not sorted:
        firsts = indices.take(inverse, 0)
        indices = _positions(firsts == places)
        counts = counts.take(inverse.take(indices, 0), 0)
        inverse = _counted(firsts == places).take(firsts, 0)
    return x.take(indices, axis or 0), indices, inverse, counts


def _positions(mask: Tensor) -> Tensor:
    """A module for a CPU has a kernel for this form of NonZero."""
    if current().context.has_kernels and 0 not in mask.dims:
        return op.NonZero(mask).flatten()
    return true_positions(mask)


def _compared(a: Tensor, b: Tensor) -> Tensor:
    """For each row, a number below 0, 0 or above 0, by the first column in which the two differ."""
    is_less, is_greater = a < b, a > b
    if not a.is_integer:
        # As in NumPy, all NaNs are equal, and come last.
        is_less = is_less | (op.IsNaN(b) & ~op.IsNaN(a))
        is_greater = is_greater | (op.IsNaN(a) & ~op.IsNaN(b))
    if a.dims[1] == 1:
        return (is_greater.to("si32") - is_less.to("si32")).flatten()
    width = a.size(1)
    return op.Where(is_less, arange(width), width).min(1) - op.Where(is_greater, arange(width), width).min(1)


def _counted(flags: Tensor) -> Tensor:
    """At each place, the number of the last true flag so far, from 0."""
    return op.CumSum(pad(flags.to("si64"), {0: (0, 1)}), 0).take(arange(flags.size(0)), 0) - 1
