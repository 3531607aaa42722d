"""Pools, with their channels wherever they are."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.build.tracing import current, op_name
from torch_mlir_fixup.build.windows import Window, windows_of
from torch_mlir_fixup.decompositions import decomposes, require
from torch_mlir_fixup.decompositions.standard.pools import averaged
from torch_mlir_fixup.fusion.anchors.convolutions import by_channel, geometry
from torch_mlir_fixup.fusion.anchors.launching import launch, machine, require_floats
from torch_mlir_fixup.fusion.anchors.layouts import has_channels_last
from torch_mlir_fixup.kernels.row_windows import WIDEST_SPAN, RowWindows

_BECAUSE = "IREE's own pool is several times slower"
_SHORTEST_ROW = 16


@decomposes("GlobalMaxPool", "GlobalAveragePool", because="IREE runs a pool much slower than a reduction")
def global_pool(x: Tensor) -> Tensor:
    return x.reduce("Max" if op_name() == "GlobalMaxPool" else "Mean", range(2, x.rank), keepdims=True)


@decomposes("MaxPool", because=_BECAUSE, name="pool-by-slices")
def max_pool(x: Tensor, *, kernel_shape: Sequence[int], storage_order: int, **attrs: Any) -> Tensor:
    require_floats(x)
    require(len(current().node.results) == 1, "it gives indices")
    return _pooled("max", x, windows_of(x, kernel_shape, is_pool=True, **attrs))


@decomposes("AveragePool", because=_BECAUSE, name="pool-by-slices")
def average_pool(x: Tensor, *, kernel_shape: Sequence[int], count_include_pad: int, **attrs: Any) -> Tensor:
    require_floats(x)
    windows = windows_of(x, kernel_shape, is_pool=True, **attrs)
    return averaged(_pooled("sum", x, windows), windows, count_include_pad, attrs.get("ceil_mode", 0))


def _pooled(kind: Literal["max", "sum"], x: Tensor, windows: list[Window]) -> Tensor:
    """To move the channels would take longer than the pool."""
    befores = tuple(window.before for window in windows if isinstance(window.before, int))
    is_narrow = (x.static_size(-1) or _SHORTEST_ROW) < _SHORTEST_ROW
    if has_channels_last(x) or is_narrow or len(befores) < len(windows) or windows[-1].span > WIDEST_SPAN:
        return by_channel(kind, x, windows)
    kernel = RowWindows(machine(), kind, *geometry(windows), befores)
    return launch(kernel, [x], [*x.shape[:2], *(window.count for window in windows)])
