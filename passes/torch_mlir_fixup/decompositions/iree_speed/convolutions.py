"""Convs with their channels last. A window is read where it lies, so no Conv takes memory for its taps."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from torch_mlir_fixup.backends.iree.kernels.copies import PadAround
from torch_mlir_fixup.backends.iree.kernels.weight_product import WeightProduct
from torch_mlir_fixup.backends.iree.kernels.windows import ChannelWindows
from torch_mlir_fixup.build.arrays import full, pad
from torch_mlir_fixup.build.conditions import keep_error
from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.build.windows import Window, static_kernel, windows_of
from torch_mlir_fixup.decompositions import decomposes, require
from torch_mlir_fixup.decompositions.iree_speed.launching import launch, machine, require_floats
from torch_mlir_fixup.decompositions.iree_speed.layouts import channels_first, channels_last
from torch_mlir_fixup.decompositions.iree_speed.panels import (
    as_stored,
    in_panels,
    in_panels_of_words,
    whole_vectors,
)

_BECAUSE = "IREE's own Conv is several times slower"


@decomposes("Conv", because=_BECAUSE)
def conv_by_taps(
    x: Tensor, weights: Tensor, bias: Tensor | None, *, group: int, kernel_shape: Any = (), **attrs: Any
) -> Tensor:
    require_floats(x, weights)
    require(weights.is_static and weights.dims[1] == 1 and group > 1, "it mixes channels")
    require(weights.dims[0] == group, "it makes several channels of each")
    require_fitting_channels(x, weights, group)
    windows = windows_of(x, static_kernel(weights), **attrs)
    factors = whole_vectors(weights[:, 0].move_axis(0, -1))
    offsets = whole_vectors(full([group], 0, "f32") if bias is None else bias.reshape(group))
    return by_channel("conv", x, windows, factors, offsets)


def by_channel(kind: Any, x: Tensor, windows: Sequence[Window], *operands: Tensor) -> Tensor:
    """For Convs and pools."""
    pixels = channels_last(x)
    befores = tuple(window.before for window in windows if isinstance(window.before, int))
    if len(befores) < len(windows):
        require(kind != "max", "its padding depends on its sizes")
        pixels, befores = _padded(pixels, windows), (0,) * len(windows)
    taps, strides, dilations = (
        tuple(getattr(window, name) for window in windows) for name in ("taps", "stride", "dilation")
    )
    kernel = ChannelWindows(machine(), kind, taps, strides, dilations, befores)
    sizes = [x.size(0), *(window.count for window in windows), x.size(1)]
    return channels_first(launch(kernel, [pixels, *operands], sizes))


@decomposes("Conv", because=_BECAUSE)
def conv_by_product(
    x: Tensor, weights: Tensor, bias: Tensor | None, *, group: int, kernel_shape: Any = (), **attrs: Any
) -> Tensor:
    require_floats(x, weights)
    require(weights.is_static, "its weights have dynamic sizes")
    require_fitting_channels(x, weights, group)
    windows = windows_of(x, static_kernel(weights), **attrs)
    result = convolved(channels_last(x), as_stored(weights), group, windows)
    return channels_first(result if bias is None else result + bias.reshape(weights.size(0)))


def require_fitting_channels(x: Tensor, weights: Tensor, group: int) -> None:
    require(group > 0 and (weights.static_size(0) or 0) % group == 0, "its groups do not divide its filters")
    keep_error(x.size(1) == weights.size(1) * group, "its weights must have the channels of its input")


def convolved(
    pixels: Tensor, weights: Tensor, group: int, windows: Sequence[Window], filler: Tensor | None = None
) -> Tensor:
    """With channels last. The padding holds `filler`, or zeros.

    Integers are of 16 bits or unsigned bytes in `pixels`, of 8 bits in `weights`, and of 32 in the result.
    """
    filters, is_integer = weights.size(0), pixels.is_integer
    by_group = weights.split_axis(0, group, filters // group)
    by_group = by_group.transpose(0, *range(3, by_group.rank), 2, 1)
    in_a_word = {"si16": 2, "ui8": 4}.get(pixels.dtype, 1)
    if missing := -(weights.static_size(1) or 0) % in_a_word:
        pixels = pad(pixels.split_axis(-1, group, weights.size(1)), {-1: (0, missing)}).flatten(-2)
    kernel = WeightProduct(
        machine().for_integers() if is_integer else machine(), channels_in_a_word=in_a_word
    )
    if all(_is_every_pixel(window) for window in windows):
        by_group = by_group.reshape(group, weights.size(1), filters // group)
    else:
        pixels = _padded(pixels, windows, filler)
        kernel = replace(
            kernel,
            strides=tuple(window.stride for window in windows),
            dilations=tuple(window.dilation for window in windows),
            has_adjacent_taps=group == 1 and windows[-1].dilation == 1,
        )
    panels = in_panels_of_words(by_group, in_a_word) if is_integer else in_panels(by_group)
    sizes = [pixels.size(0), *(window.count for window in windows), filters]
    return launch(kernel, [pixels, panels], sizes, "si32" if is_integer else "f32")


def _is_zero(amount: object) -> bool:
    return isinstance(amount, int) and amount == 0


def _is_every_pixel(window: Window) -> bool:
    return window.taps == window.stride == 1 and _is_zero(window.before) and _is_zero(window.after)


def _padded(pixels: Tensor, windows: Sequence[Window], filler: Tensor | None = None) -> Tensor:
    if all(_is_zero(window.before) and _is_zero(window.after) for window in windows):
        return pixels
    befores = [window.before for window in windows if isinstance(window.before, int)]
    if len(befores) < len(windows):
        amounts = {window.axis - 1: (window.before, window.after) for window in windows}
        return pad(pixels, amounts, 0 if filler is None else filler)
    sizes = [
        pixels.size(0),
        *(window.size + window.before + window.after for window in windows),
        pixels.size(-1),
    ]
    operands = [pixels] if filler is None else [pixels, filler.reshape(1)]
    return launch(PadAround(machine(), (0, *befores)), operands, sizes, pixels.dtype)
