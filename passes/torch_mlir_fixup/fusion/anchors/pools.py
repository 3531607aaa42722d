"""Pools with their channels last."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.build.tracing import current, op_name
from torch_mlir_fixup.build.windows import windows_of
from torch_mlir_fixup.decompositions import decomposes, require
from torch_mlir_fixup.decompositions.standard.pools import averaged
from torch_mlir_fixup.fusion.anchors.convolutions import by_channel
from torch_mlir_fixup.fusion.anchors.launching import require_floats

_BECAUSE = "IREE's own pool is several times slower"


@decomposes("GlobalMaxPool", "GlobalAveragePool", because="IREE runs a pool much slower than a reduction")
def global_pool(x: Tensor) -> Tensor:
    return x.reduce("Max" if op_name() == "GlobalMaxPool" else "Mean", range(2, x.rank), keepdims=True)


@decomposes("MaxPool", because=_BECAUSE, name="pool-by-slices")
def max_pool(x: Tensor, *, kernel_shape: Sequence[int], storage_order: int, **attrs: Any) -> Tensor:
    require_floats(x)
    require(len(current().node.results) == 1, "it gives indices")
    return by_channel("max", x, windows_of(x, kernel_shape, is_pool=True, **attrs))


@decomposes("AveragePool", because=_BECAUSE, name="pool-by-slices")
def average_pool(x: Tensor, *, kernel_shape: Sequence[int], count_include_pad: int, **attrs: Any) -> Tensor:
    require_floats(x)
    windows = windows_of(x, kernel_shape, is_pool=True, **attrs)
    return averaged(by_channel("sum", x, windows), windows, count_include_pad, attrs.get("ceil_mode", 0))
