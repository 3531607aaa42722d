"""Convolutions that torch-mlir cannot lower, as plainer ones or as matrix products."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from torch_mlir_fixup.build.arrays import along, arange, concat, full, maximum, minimum, numbers, pad
from torch_mlir_fixup.build.conditions import as_declared, check_operands
from torch_mlir_fixup.build.tensors import Tensor, product, tensor
from torch_mlir_fixup.build.windows import patches, static_kernel, windows_of
from torch_mlir_fixup.decompositions import decomposes, op, require
from torch_mlir_fixup.facts.values import Array


def convolve_by_product(x: Tensor, weights: Tensor, group: int, **attrs: Any) -> Tensor:
    """Exact in integers, too."""
    windows = windows_of(x, static_kernel(weights), **attrs)
    counts, depth = [window.count for window in windows], product(weights.shape[1:])
    columns = patches(x, windows).reshape(x.size(0), group, depth, product(counts))
    rows = weights.reshape(group, weights.size(0) // group, depth)
    result = rows[0] @ columns[:, 0] if group == 1 else rows @ columns
    return result.reshape(x.size(0), weights.size(0), *counts)


def with_bias(result: Tensor, bias: Tensor | None) -> Tensor:
    return result if bias is None else result + along(bias, 1, result.rank)


@decomposes("Conv", because="torch-mlir cannot lower it in this many dimensions")
def wide_conv(
    x: Tensor, weights: Tensor, bias: Tensor | None, *, group: int, kernel_shape: Any = (), **attrs: Any
) -> Tensor:
    require(x.rank > 5 or (x.rank == 5 and group > 1), "it has at most three dimensions")
    return with_bias(convolve_by_product(x, weights, group, **attrs), bias)


@decomposes("ConvTranspose", because="torch-mlir lowers only some of its forms, and those slowly")
def conv_transpose(
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None,
    *,
    auto_pad: str,
    group: int,
    kernel_shape: Sequence[int] = (),
    dilations: Sequence[int] = (),
    strides: Sequence[int] = (),
    pads: Sequence[int] = (),
    output_padding: Sequence[int] = (),
    output_shape: Sequence[int] = (),
) -> Tensor:
    kernel = static_kernel(weights)
    count = len(kernel)
    strides, dilations = strides or [1] * count, dilations or [1] * count
    result = _uncropped(x, weights, group, strides, dilations)
    for index, stride in enumerate(strides):
        axis, size = index + 2, x.size(index + 2)
        whole = (size - 1) * stride + (kernel[index] - 1) * dilations[index] + 1
        whole = whole + (output_padding[index] if output_padding else 0)
        if output_shape or auto_pad.startswith("SAME"):
            length = output_shape[index - count] if output_shape else minimum(whole, size * stride)
            excess = maximum(whole - length, 0)
            before = excess // 2 if auto_pad == "SAME_UPPER" else excess - excess // 2
        else:
            before, after = (pads[index], pads[index + count]) if pads and auto_pad != "VALID" else (0, 0)
            length = whole - before - after
        check_operands(length > 0, "its result must not be empty")
        missing = maximum(before + length - result.size(axis), 0)
        result = pad(result, {axis: (0, missing)}).cut(axis, before, before + maximum(length, 0))
    return with_bias(result, bias)


class _Phases(NamedTuple):
    """Neighbouring phases of one axis whose taps lie alike, and so make one Conv."""

    # A row for each tap, backwards, and a column for each phase.
    taps: Array
    dilation: int
    pads: tuple[int, int]
    # How many phases without a tap follow them.
    gap: int


def _uncropped(
    x: Tensor, weights: Tensor, group: int, strides: Sequence[int], dilations: Sequence[int]
) -> Tensor:
    """Each phase of the stride is a plain Conv with its share of the taps. The phases then take turns.

    No phase is filled up with taps of 0, which would make NaN of an infinity that it does not reach.
    """
    by_axis = list(map(_phases_of, static_kernel(weights), strides, dilations))

    def joined(chosen: list[_Phases]) -> Tensor:
        if len(chosen) == len(by_axis):
            return _convolved(x, weights, group, chosen)
        axis = 2 + len(chosen)
        parts = [pad(joined([*chosen, each]), {axis: (0, each.gap)}) for each in by_axis[len(chosen)]]
        return concat(parts, axis)

    phases = joined([])
    order = [axis for index in range(2, x.rank) for axis in (index + len(strides), index)]
    merged = [size * stride for size, stride in zip(phases.shape[x.rank :], strides)]
    return phases.transpose(0, 1, *order).reshape(*phases.shape[:2], *merged)


def _phases_of(taps: int, stride: int, dilation: int) -> list[_Phases]:
    reach = (taps - 1) * dilation // stride
    own = [[tap for tap in range(taps) if tap * dilation % stride == phase] for phase in range(stride)]
    found: list[_Phases] = []
    for offsets, alike in groupby(own, lambda taps: [tap * dilation // stride for tap in taps]):
        columns = np.array(list(alike), np.int64)
        if offsets:
            step = offsets[1] - offsets[0] if offsets[1:] else 1
            found.append(_Phases(columns.T[::-1], step, (offsets[-1], reach - offsets[0]), gap=0))
        else:
            found[-1] = found[-1]._replace(gap=len(columns))
    return found


def _convolved(x: Tensor, weights: Tensor, group: int, chosen: list[_Phases]) -> Tensor:
    """The result has the batch, the channels, an axis of phases for each axis, and then those axes."""
    inputs, channels = weights.size(0) // group, group * weights.size(1)
    for axis in reversed(range(2, x.rank)):
        weights = weights.take(chosen[axis - 2].taps, axis)
    lengths, counts = zip(*(each.taps.shape for each in chosen))
    weights = weights.split_axis(0, group, inputs)
    taps_axes = range(3, weights.rank, 2)
    weights = weights.transpose(0, 2, *(axis + 1 for axis in taps_axes), 1, *taps_axes)
    weights = weights.reshape(channels * math.prod(counts), inputs, *lengths)
    pads = [each.pads[side] for side in (0, 1) for each in chosen]
    result = op.Conv(x, weights, group=group, pads=pads, dilations=[each.dilation for each in chosen])
    return result.reshape(x.size(0), channels, *counts, *result.shape[2:])


@decomposes("Col2Im", because="torch-mlir cannot lower it")
def col2im(x: Tensor, image_shape: Tensor, block_shape: Tensor, **attrs: Sequence[int]) -> Tensor:
    sizes = [maximum(size, 0) for size in numbers(image_shape)]
    block = [maximum(size, 1) for size in numbers(block_shape)]
    count, area = len(sizes), product(sizes)
    pads = attrs.get("pads") or [0] * 2 * count
    places, is_inside = tensor(0), tensor(True)
    for index, (size, taps) in enumerate(zip(sizes, block)):
        stride, dilation = (attrs[key][index] if attrs.get(key) else 1 for key in ("strides", "dilations"))
        room = size + pads[index] + pads[index + count] - (taps - 1) * dilation - 1
        starts = along(arange(maximum(room, 0) // stride + 1) * stride, count + index, 2 * count)
        positions = starts + along(arange(taps) * dilation, index, 2 * count) - pads[index]
        places, is_inside = places * size + positions, is_inside & (positions >= 0) & (positions < size)
    places = op.Where(is_inside, places, area).flatten()
    channels = x.size(1) // product(block)
    updates = x.reshape(x.size(0) * channels, places.size(0))
    zeros = full([updates.size(0), area + 1], 0, x.dtype)
    sums = op.ScatterElements(zeros, places.expand(updates.size(0), 1), updates, axis=1, reduction="add")
    return as_declared(sums[:, :area].reshape(x.size(0), channels, *sizes))
