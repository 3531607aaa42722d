"""Pools as reductions and elementwise ops, which IREE vectorises."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.build.windows import padded, shifted_views, windows_of
from torch_mlir_fixup.decompositions import decomposes, op, require


@decomposes("GlobalMaxPool", "GlobalAveragePool", because="IREE runs a pool much slower than a reduction")
def global_pool(x: Tensor) -> Tensor:
    kind = "Max" if current().node.op == "onnx.GlobalMaxPool" else "Mean"
    return x.reduce(kind, range(2, x.rank), keepdims=True)


@decomposes("MaxPool", because="IREE runs a pool much slower than elementwise maxima")
def pool_by_slices(x: Tensor, *, kernel_shape: Sequence[int], storage_order: int, **attrs: Any) -> Tensor:
    require(len(current().node.results) == 1 and not x.is_integer, "it gives indices, or is of integers")
    require(1 < math.prod(kernel_shape) <= 9, "its windows are large, or of one element")
    windows = windows_of(x, kernel_shape, is_pool=True, **attrs)
    return reduce(op.Max, shifted_views(padded(x, windows, -np.inf), windows))
