"""Squeeze, Unsqueeze and Slice with axes or steps that torch-mlir needs as constants."""

from __future__ import annotations

import numpy as np

from torch_mlir_fixup.build.arrays import arange, ceil_div, clamp, maximum, minimum, numbers, where
from torch_mlir_fixup.build.conditions import as_declared, check_operands, decline
from torch_mlir_fixup.build.tensors import Size, Tensor, tensor, vector
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.decompositions import decomposes, op, require
from torch_mlir_fixup.decompositions.standard.reductions import kept_sizes
from torch_mlir_fixup.facts.dtypes import INT64_MAX

_BECAUSE = "torch-mlir needs constant axes"
_FAR = 2**31 - 1


def _named(axes: Tensor | None, rank: int) -> Tensor:
    """For each axis, whether it is among `axes`."""
    if axes is None or axes.constant is not None or not axes.is_static:
        decline("its axes are constant, or of dynamic number")
    counts = (arange(rank)[:, None] == axes.flatten() % rank).to("si64").sum(1)
    check_operands(counts <= 1, "it names an axis twice")
    return counts > 0


@decomposes("Squeeze", because=_BECAUSE, name="run-time-axes")
def squeeze(x: Tensor, axes: Tensor | None) -> Tensor:
    is_kept = ~_named(axes, x.rank)
    assert axes is not None
    check_operands(is_kept | (op.Shape(x) == 1), "it can only drop sizes of 1")
    return as_declared(x.reshape(*kept_sizes(x, is_kept, x.rank - len(list(axes.flatten())))))


@decomposes("Unsqueeze", because=_BECAUSE, name="run-time-axes")
def unsqueeze(x: Tensor, axes: Tensor) -> Tensor:
    require(axes.constant is None, "its axes are constant")
    is_new = _named(axes, x.rank + len(list(axes.flatten())))
    source = op.Max(op.CumSum((~is_new).to("si64"), 0) - 1, 0)
    sizes = op.Where(is_new, 1, vector([*x.shape, 1]).take(source, 0))
    return as_declared(x.reshape(*op.Max(sizes, 0)))


def by_axis(values: Tensor, axes: Tensor, rank: int, otherwise: int) -> list[Size]:
    """`values` has an entry for each of `axes`. The result has one for every axis."""
    if axes.constant is not None:
        given = dict(zip((axes.constant % rank).tolist(), numbers(values)))
        return [given.get(axis, otherwise) for axis in range(rank)]
    picks = arange(rank)[:, None] == axes.to("si64") % rank
    return list(
        op.Where(picks.to("si64").sum(1) > 0, op.Where(picks, values.to("si64"), 0).sum(1), otherwise)
    )


@decomposes("Slice", because="torch-mlir needs constant axes, and misplaces a start when it steps backwards")
def general_slice(
    x: Tensor, starts: Tensor, ends: Tensor, axes: Tensor | None, steps: Tensor | None
) -> Tensor:
    has_gap = axes is None and steps is not None
    count = len(list(starts))
    axes = tensor(np.arange(count)) if axes is None else axes
    strides = np.ones(count) if steps is None else steps.constant
    # Folding a strided Slice of a constant reads past its end.
    largest = 2 if x.value in current().context.constants else np.inf
    has_plain_steps = strides is not None and ((strides > 0) & (strides <= largest)).all()
    if axes.constant is not None and has_plain_steps:
        require(has_gap, "it has constant axes, and steps forwards")
        return op.Slice(x, starts, ends, axes.to(starts.dtype), steps)
    bounds_by_axis = zip(
        by_axis(starts, axes, x.rank, 0),
        by_axis(ends, axes, x.rank, INT64_MAX),
        [1] * x.rank if steps is None else by_axis(steps, axes, x.rank, 1),
    )
    for axis, (start, end, step) in enumerate(bounds_by_axis):
        if isinstance(step, Tensor) or not 0 < step <= largest:
            x = x.take(_picks(x.size(axis), start, end, step), axis)
        elif isinstance(start, Tensor) or isinstance(end, Tensor) or (start, end, step) != (0, INT64_MAX, 1):
            x = x.cut(axis, start, end, step)
    return as_declared(x)


def _picks(size: Size, start: Size, end: Size, step: Size) -> Tensor:
    goes_back = step < 0
    back = where(goes_back, 1, 0)
    first = minimum(maximum(where(start < 0, maximum(start, -size) + size, start), 0), size - back)
    # onnxruntime reads the largest integers as "to the end", in either direction.
    is_open = (end == _FAR) | (end == INT64_MAX)
    last = clamp(where(end < 0, maximum(end, -size - 1) + size, end), -back, size - back)
    last = where(is_open, where(goes_back, -1, size), last)
    stride = maximum(abs(clamp(step, -_FAR, _FAR)), 1)
    count = ceil_div(maximum(where(goes_back, first - last, last - first), 0), stride)
    return op.Add(first, arange(count) * where(goes_back, -stride, stride))
