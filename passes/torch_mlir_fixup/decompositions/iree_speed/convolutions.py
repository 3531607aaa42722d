"""Conv with its channels last, as a matrix product or as a sum over its taps."""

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


@decomposes("Conv", because="IREE runs a Conv much slower than elementwise ops")
def conv_by_taps(
    x: Tensor, weights: Tensor, bias: Tensor | None, *, group: int, kernel_shape: Any = (), **attrs: Any
) -> Tensor:
    kernel = static_kernel(weights)
    require(
        weights.dims[1] == 1 and math.prod(kernel) <= _MOST_SUMMED_TAPS, "it mixes channels, or has many taps"
    )
    require(group == 1 or weights.dims[0] == group, "it makes several channels of each")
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
    counts, depth = [window.count for window in windows], product(weights.shape[1:])
    matrix = weights.move_axis(1, -1).reshape(weights.size(0), depth).T
    pixels = padded(x, windows).move_axis(1, -1)
    columns = _columns(pixels, windows).reshape(product([x.size(0), *counts]), depth)
    result = columns @ matrix if bias is None else columns @ matrix + bias
    return result.reshape(x.size(0), *counts, weights.size(0)).move_axis(-1, 1)


def _columns(pixels: Tensor, windows: list[Window]) -> Tensor:
    """[batch, *counts, *taps, channels], with any of these merged."""
    taps = math.prod(window.taps for window in windows)
    is_deep = (pixels.static_size(-1) or 0) >= 8
    # A copy for each tap is faster than one Gather, once there is enough to copy.
    if taps == 1 or (len(windows) > 1 and taps <= _MOST_COPIED_TAPS and is_deep):
        return concat(shifted_views(pixels, windows, -1), -1)
    for window in reversed(windows):
        pixels = pixels.take(window.positions(), window.axis - 1)
    last = pixels.rank - 1
    return pixels.transpose(0, *range(1, last, 2), *range(2, last, 2), last)
