"""Conv as a matrix product."""

from __future__ import annotations

import os
from typing import Any

from torch_mlir_fixup.build.arrays import concat
from torch_mlir_fixup.build.tensors import Tensor, product
from torch_mlir_fixup.build.windows import padded, shifted_views, static_kernel, windows_of
from torch_mlir_fixup.decompositions import decomposes, require
from torch_mlir_fixup.decompositions.convolutions import convolve_by_product, with_bias


@decomposes("Conv", because="IREE runs a Conv much slower than a matrix product")
def conv_by_product(
    x: Tensor, weights: Tensor, bias: Tensor | None, *, group: int, kernel_shape: Any = (), **attrs: Any
) -> Tensor:
    require(group == 1, "it has groups")
    V = os.environ.get("V", "a")
    if V == "a":
        return with_bias(convolve_by_product(x, weights, group, **attrs), bias)
    windows = windows_of(x, static_kernel(weights), **attrs)
    counts, depth = [window.count for window in windows], product(weights.shape[1:])
    rows = weights.move_axis(1, -1).reshape(weights.size(0), depth)
    last = padded(x, windows).move_axis(1, -1)
    if V == "b":
        for window in reversed(windows):
            last = last.take(window.positions(), window.axis - 1)
        n = len(windows)
        columns = last.transpose(0, *range(1, 2 * n, 2), *range(2, 2 * n + 1, 2), 2 * n + 1)
    else:
        columns = concat(shifted_views(last, windows, -1), -1)
    result = columns.reshape(product([x.size(0), *counts]), depth) @ rows.T
    result = result if bias is None else result + bias
    return result.reshape(x.size(0), *counts, weights.size(0)).move_axis(-1, 1)
