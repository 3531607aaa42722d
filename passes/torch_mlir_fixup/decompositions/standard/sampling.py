"""Reading a map between its pixels: GridSample and DeformConv."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from functools import reduce
from typing import Any

from torch_mlir_fixup.build.arrays import along, arange, clamp
from torch_mlir_fixup.build.conditions import check_operands
from torch_mlir_fixup.build.tensors import Tensor, product, tensor
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.build.windows import static_kernel, windows_of
from torch_mlir_fixup.decompositions import decomposes, op, require
from torch_mlir_fixup.decompositions.standard.convolutions import with_bias
from torch_mlir_fixup.decompositions.standard.resize import cubic_weight

# A whole position along one axis, and its weight.
Tap = tuple[Tensor, Tensor]
# So many are worth a Transpose, after which a vector reads the channels of one pixel.
_FEWEST_CHANNELS_OF_A_ROW = 8


def _taps(at: Tensor, mode: str) -> list[Tap]:
    if mode == "nearest":
        return [(op.Round(at), tensor(1, at.dtype))]
    low = op.Floor(at)
    if mode in ("linear", "bilinear"):
        return [(low, 1 - (at - low)), (low + 1, at - low)]
    return [(low + step, cubic_weight(abs(low + step - at), -0.75)) for step in (-1, 0, 1, 2)]


def _sampled(x: Tensor, taps_by_axis: list[list[Tap]]) -> Tensor:
    """[batch, channels, points], from taps of [batch, points]. Outside the map there are zeros."""
    by_rows = current().context.has_kernels and (x.static_size(1) or 0) >= _FEWEST_CHANNELS_OF_A_ROW
    pixels, terms = x.move_axis(1, -1).flatten(1, -2) if by_rows else x.flatten(2), []
    for taps in itertools.product(*taps_by_axis):
        places, weights, is_inside = tensor(0), tensor(1, x.dtype), tensor(True)
        for axis, (position, weight) in enumerate(taps, 2):
            fits = (position >= 0) & (position < tensor(x.size(axis), position.dtype))
            places = places * x.size(axis) + op.Where(fits, position, 0).to("si64")
            weights, is_inside = weights * weight.to(x.dtype), is_inside & fits
        if by_rows:
            values = op.GatherND(pixels, places[..., None], batch_dims=1)
        else:
            values = op.GatherElements(pixels, places[:, None].expand(1, x.size(1), 1), axis=2)
        channels = [2 if by_rows else 1]
        factors = op.Unsqueeze(weights, channels) if weights.rank else weights
        terms.append(op.Where(op.Unsqueeze(is_inside, channels), values * factors, 0))
    total = reduce(op.Add, terms)
    return total.move_axis(-1, 1) if by_rows else total


def _reflected(at: Tensor, low: float, high: Tensor) -> Tensor:
    span = op.Max(high - low, 1e-6)
    phase = abs(at - low) % (2 * span)
    return op.Where(high > low, low + op.Min(phase, 2 * span - phase), low)


@decomposes("GridSample", because="torch-mlir reads out of bounds, and lowers only some of its forms")
def grid_sample(x: Tensor, grid: Tensor, *, mode: str, padding_mode: str, align_corners: int) -> Tensor:
    require(not x.is_integer or mode == "nearest", "it blends integers")
    points = grid.reshape(x.size(0), product(grid.shape[1:-1]), x.rank - 2)
    taps_by_axis = []
    for axis in range(2, x.rank):
        size = tensor(x.size(axis), grid.dtype)
        shifted = points[:, :, x.rank - 1 - axis] + 1
        at = shifted / 2 * (size - 1) if align_corners else (shifted * size - 1) / 2
        taps = _taps(at, mode)
        if padding_mode == "reflection":
            margin = 0.0 if align_corners else 0.5
            taps = [(op.Round(_reflected(place, -margin, size - 1 + margin)), w) for place, w in taps]
        if padding_mode != "zeros":
            taps = [(clamp(place, 0, size - 1), weight) for place, weight in taps]
        taps_by_axis.append(taps)
    return _sampled(x, taps_by_axis).reshape(*x.shape[:2], *grid.shape[1:-1])


@decomposes("DeformConv", because="torch-mlir cannot lower it")
def deform_conv(
    x: Tensor,
    weights: Tensor,
    offsets: Tensor,
    bias: Tensor | None,
    mask: Tensor | None,
    *,
    group: int,
    offset_group: int,
    kernel_shape: Sequence[int] = (),
    **attrs: Any,
) -> Tensor:
    if isinstance(images := offsets.size(0), int) and x.static_size(0) is None:
        # torch-mlir would find that the columns are static, and crash on a dynamic size among them.
        check_operands(x.size(0) == images, "it needs offsets for each image")
        x = x.take(arange(images), 0)
    kernel = static_kernel(weights)
    windows, count = windows_of(x, kernel, **attrs), len(kernel)
    batch, counts = x.size(0) * offset_group, offsets.shape[2:]
    shifts = offsets.reshape(batch, *kernel, count, *counts)
    taps_by_axis = []
    for index, window in enumerate(windows):
        starts = along(arange(counts[index]) * window.stride - window.before, count + index, 2 * count)
        regular = starts + along(arange(window.taps) * window.dilation, index, 2 * count)
        taps_by_axis.append(_taps((shifts.take(index, count + 1) + regular.to(x.dtype)).flatten(1), "linear"))
    columns = _sampled(x.reshape(batch, x.size(1) // offset_group, *x.shape[2:]), taps_by_axis)
    if mask is not None:
        columns = columns * mask.reshape(batch, 1, columns.size(2))
    depth = product(weights.shape[1:])
    rows = weights.reshape(group, weights.size(0) // group, depth)
    result = rows @ columns.reshape(x.size(0), group, depth, product(counts))
    return with_bias(result.reshape(x.size(0), weights.size(0), *counts), bias)
