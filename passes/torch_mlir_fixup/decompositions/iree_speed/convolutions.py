"""Conv as a matrix product, or as a sum over its taps."""

from __future__ import annotations

import math
from functools import reduce
from typing import Any

from torch_mlir_fixup.build.arrays import along, concat
from torch_mlir_fixup.build.conditions import keep_error
from torch_mlir_fixup.build.tensors import Tensor, product
from torch_mlir_fixup.build.windows import Window, padded, shifted_views, static_kernel, windows_of
from torch_mlir_fixup.decompositions import decomposes, op, require

_MOST_SUMMED_TAPS = 27
_MOST_COPIED_TAPS = 9
_MOST_STACKED_VIEWS = 16
# Fewer channels do not fill a vector.
_FEWEST_CHANNELS_LAST = 8


@decomposes("Conv", because="IREE runs a Conv much slower than elementwise ops")
def conv_by_taps(
    x: Tensor, weights: Tensor, bias: Tensor | None, *, group: int, kernel_shape: Any = (), **attrs: Any
) -> Tensor:
    kernel = static_kernel(weights)
    require(
        weights.dims[1] == 1 and math.prod(kernel) <= _MOST_SUMMED_TAPS, "it mixes channels, or has many taps"
    )
    require(weights.dims[0] == group, "it makes several channels of each")
    windows = windows_of(x, kernel, **attrs)
    views = shifted_views(padded(x, windows), windows)
    factors = weights.flatten(1).T
    result: Tensor = reduce(op.Add, [view * along(factors[tap], 1, x.rank) for tap, view in enumerate(views)])
    return result if bias is None else result + along(bias, 1, x.rank)


@decomposes("Conv", because="IREE runs a Conv much slower than a matrix product")
def conv_by_product(
    x: Tensor, weights: Tensor, bias: Tensor | None, *, group: int, kernel_shape: Any = (), **attrs: Any
) -> Tensor:
    require(group == 1 and weights.is_static, "it has groups, or weights of dynamic size")
    keep_error(x.size(1) == weights.size(1), "its weights must have the channels of its input")
    windows = windows_of(x, static_kernel(weights), **attrs)
    matrix = weights.move_axis(1, -1).flatten(1)
    is_deep = (weights.static_size(1) or 0) >= _FEWEST_CHANNELS_LAST
    if is_deep or sum(window.taps for window in windows) > _MOST_STACKED_VIEWS:
        return _with_channels_last(padded(x, windows), matrix, bias, windows, is_deep)
    return _with_channels_first(padded(x, windows), matrix, bias, windows)


def _with_channels_first(x: Tensor, matrix: Tensor, bias: Tensor | None, windows: list[Window]) -> Tensor:
    """The taps become channels, one axis at a time, so that IREE copies whole rows."""
    for window in reversed(windows):
        x = concat(shifted_views(x, [window]), 1)
    counts = [window.count for window in windows]
    result = matrix @ x.reshape(x.size(0), matrix.size(1), product(counts))
    if bias is not None:
        result = result + bias[:, None]
    return result.reshape(x.size(0), matrix.size(0), *counts)


def _with_channels_last(
    x: Tensor, matrix: Tensor, bias: Tensor | None, windows: list[Window], is_deep: bool
) -> Tensor:
    counts = [window.count for window in windows]
    columns = _columns(x.move_axis(1, -1), windows, is_deep)
    result = columns.reshape(product([x.size(0), *counts]), matrix.size(1)) @ matrix.T
    if bias is not None:
        result = result + bias
    return result.reshape(x.size(0), *counts, matrix.size(0)).move_axis(-1, 1)


def _columns(pixels: Tensor, windows: list[Window], is_deep: bool) -> Tensor:
    """[batch, *counts, *taps, channels], with any of these merged."""
    taps = math.prod(window.taps for window in windows)
    # A copy for each tap is faster than one Gather, once there is enough to copy.
    if taps == 1 or (len(windows) > 1 and taps <= _MOST_COPIED_TAPS and is_deep):
        return concat(shifted_views(pixels, windows, -1), -1)
    for window in reversed(windows):
        pixels = pixels.take(window.positions(), window.axis - 1)
    last = pixels.rank - 1
    return pixels.transpose(0, *range(1, last, 2), *range(2, last, 2), last)
