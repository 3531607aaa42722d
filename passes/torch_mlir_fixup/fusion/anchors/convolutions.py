"""Convs with their channels last. A window is read where it lies, so no Conv takes memory for its taps."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from torch_mlir_fixup.build.arrays import pad
from torch_mlir_fixup.build.conditions import check_operands
from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.build.windows import Window, padded, static_kernel, windows_of
from torch_mlir_fixup.decompositions import decomposes, op, require
from torch_mlir_fixup.decompositions.standard.convolutions import with_bias
from torch_mlir_fixup.devices.cpus import Tile
from torch_mlir_fixup.fusion.anchors.launching import launch, machine, require_floats
from torch_mlir_fixup.fusion.anchors.layouts import channels_first, channels_last
from torch_mlir_fixup.fusion.anchors.panels import as_stored, for_a_tile
from torch_mlir_fixup.fusion.anchors.winograd import by_winograd
from torch_mlir_fixup.kernels.kernel import Kernel
from torch_mlir_fixup.kernels.plane_filter import PlaneFilter
from torch_mlir_fixup.kernels.weight_product import WeightProduct
from torch_mlir_fixup.kernels.windows import ChannelWindows

_BECAUSE = "IREE's own Conv is several times slower"
# With fewer, a tap is too short to be summed by itself.
_FEWEST_CHANNELS_OF_A_TAP = 32
# A product would leave most lanes of its vectors empty.
_NARROW_GROUPS = (1, 2, 4, 8)
_MOST_COPIES = 4


@decomposes("Conv", because="so few filters would leave most lanes of a vector empty")
def conv_by_planes(
    x: Tensor, weights: Tensor, bias: Tensor | None, *, group: int, kernel_shape: Any = (), **attrs: Any
) -> Tensor:
    require_floats(x, weights)
    lanes = machine().lanes
    filters = weights.static_size(0) or lanes
    require(2 * filters < lanes, "it has many filters")
    require_fitting_channels(x, weights, group)
    windows = windows_of(x, static_kernel(weights), **attrs)
    taps, strides, dilations = geometry(windows)
    require(set(strides) == {1}, "it has strides")
    is_deep = (weights.static_size(1) or lanes) >= lanes
    require(set(taps) != {1} or not is_deep, "to move its channels would take longer")
    pixels = math.prod(window.count if isinstance(window.count, int) else lanes for window in windows)
    require(pixels >= lanes, "it has few pixels")
    # A ConvTranspose has no padding of its own, which an infinite weight could turn into NaN.
    is_finite = weights.constant is not None and np.isfinite(weights.constant).all()
    require(is_finite or not current().node.made_by, "an infinite weight could meet its padding")
    planes, by_group = padded(x, windows), weights.split_axis(0, group, filters // group).move_axis(1, -1)
    kernel = PlaneFilter(machine(), filters // group, taps, dilations)
    result = launch(kernel, [planes, by_group], [x.size(0), filters, *planes.shape[2:]])
    for window in windows:
        result = result.cut(window.axis, 0, window.count)
    return with_bias(result.reshape(x.size(0), filters, *(window.count for window in windows)), bias)


@decomposes("Conv", because=_BECAUSE)
def conv_by_taps(
    x: Tensor, weights: Tensor, bias: Tensor | None, *, group: int, kernel_shape: Any = (), **attrs: Any
) -> Tensor:
    require_floats(x, weights)
    filters, mixed, *_ = weights.value.tensor.static_shape or (0, 0)
    is_narrow = mixed in _NARROW_GROUPS and mixed <= max(machine().lanes // 2, 4)
    require(group > 1 and is_narrow, "it mixes channels")
    require_fitting_channels(x, weights, group)
    copies = filters // (group * mixed)
    require(filters == group * mixed * copies, "it makes fewer channels than it takes")
    require(copies <= _MOST_COPIES, "it makes many channels of each")
    if copies > 1:
        by_group = channels_last(x).split_axis(-1, group, 1, mixed)
        x = channels_first(by_group.expand(copies, 1).flatten(-3))
    windows = windows_of(x, static_kernel(weights), **attrs)
    result = by_channel("conv", x, windows, weights.transpose(*range(2, x.rank), 1, 0))
    return result if bias is None else channels_first(channels_last(result) + bias.reshape(filters))


def geometry(windows: Sequence[Window]) -> tuple[tuple[int, ...], tuple[int, ...], tuple[int, ...]]:
    """The taps, the strides and the dilations."""
    taps, strides, dilations = zip(*((window.taps, window.stride, window.dilation) for window in windows))
    return taps, strides, dilations


def by_channel(kind: Any, x: Tensor, windows: Sequence[Window], *operands: Tensor) -> Tensor:
    """For Convs and pools."""
    pixels = channels_last(x)
    befores = tuple(window.before for window in windows if isinstance(window.before, int))
    if len(befores) < len(windows):
        require(kind != "max", "its padding depends on its sizes")
        pixels, befores = _padded(pixels, windows), (0,) * len(windows)
    registers = min((x.static_size(1) or 0) // machine().lanes, 2)
    group = (operands[0].static_size(-2) or 1) if operands else 1
    kernel = ChannelWindows(machine(), kind, *geometry(windows), befores, registers, group)
    sizes = [x.size(0), *(window.count for window in windows), x.size(1)]
    return channels_first(launch(kernel, [pixels, *operands], sizes))


@decomposes("Conv", because=_BECAUSE)
def conv_by_product(
    x: Tensor, weights: Tensor, bias: Tensor | None, *, group: int, kernel_shape: Any = (), **attrs: Any
) -> Tensor:
    require_floats(x, weights)
    require_fitting_channels(x, weights, group)
    windows = windows_of(x, weights.shape[2:], **attrs)
    tile = machine().tile_for((weights.static_size(0) or 0) // group or machine().width)
    result = convolved(channels_last(x), as_stored(weights), group, windows, tile)
    return channels_first(result if bias is None else result + bias.reshape(weights.size(0)))


def require_fitting_channels(x: Tensor, weights: Tensor, group: int) -> None:
    filters = weights.static_size(0)
    require(
        group == 1 or (group > 0 and filters and not filters % group), "its groups do not divide its filters"
    )
    check_operands(x.size(1) == weights.size(1) * group, "its weights must have the channels of its input")


def convolved(
    pixels: Tensor,
    weights: Tensor,
    group: int,
    windows: Sequence[Window],
    tile: Tile,
    filler: Tensor | None = None,
) -> Tensor:
    """With channels last. The padding holds `filler`, or zeros. Integer weights are bytes with a sign."""
    # TensorFlow writes a Conv of one axis with a second of size 1.
    for axis, window in enumerate(windows if len(windows) > 1 else (), 1):
        if pixels.dims[axis] == 1 and _is_every_pixel(window):
            others = [other for other in windows if other is not window]
            fewer = op.Squeeze(pixels, [axis]), op.Squeeze(weights, [axis + 1])
            return op.Unsqueeze(convolved(*fewer, group, others, tile, filler), [axis])
    filters, channels = weights.size(0), weights.static_size(1) or 0
    by_group = weights.split_axis(0, group, filters // group)
    by_group = by_group.transpose(0, *range(3, by_group.rank), 2, 1)
    if missing := -channels % tile.depth:
        pixels = pad(pixels.split_axis(-1, group, channels), {-1: (0, missing)}).flatten(-2)
    is_whole = isinstance(filters, int) and not filters // group % tile.width
    _, strides, dilations = geometry(windows)
    befores = tuple(window.before for window in windows if isinstance(window.before, int))
    may_skip = tile.dtype == "f32" and len(befores) == len(windows)
    kernel: Kernel = WeightProduct(machine(), tile, is_whole)
    if all(map(_is_every_pixel, windows)):
        by_group = by_group.reshape(group, weights.size(1), filters // group)
    elif may_skip and (chosen := by_winograd(weights, by_group, windows, tile, is_whole)):
        kernel, by_group = chosen
    elif may_skip and channels >= _FEWEST_CHANNELS_OF_A_TAP and not all(map(_is_unpadded, windows)):
        kernel = WeightProduct(machine(), tile, is_whole, strides, dilations, befores)
    else:
        pixels, is_adjacent = _padded(pixels, windows, filler), group == 1 and dilations[-1] == 1
        kernel = WeightProduct(machine(), tile, is_whole, strides, dilations, has_adjacent_taps=is_adjacent)
    sizes = [pixels.size(0), *(window.count for window in windows), filters]
    return launch(
        kernel, [pixels, for_a_tile(by_group, tile)], sizes, "f32" if tile.dtype == "f32" else "si32"
    )


def _is_zero(amount: object) -> bool:
    return isinstance(amount, int) and amount == 0


def _is_every_pixel(window: Window) -> bool:
    return _is_zero(window.taps - 1) and window.stride == 1 and _is_unpadded(window)


def _is_unpadded(window: Window) -> bool:
    return _is_zero(window.before) and _is_zero(window.after)


def _padded(pixels: Tensor, windows: Sequence[Window], filler: Tensor | None = None) -> Tensor:
    amounts = {axis: (window.before, window.after) for axis, window in enumerate(windows, 1)}
    return pad(pixels, amounts, 0 if filler is None else filler)
