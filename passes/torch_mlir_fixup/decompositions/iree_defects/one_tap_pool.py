"""A strided pool of one element as a Slice."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.decompositions import decomposes, require


@decomposes(
    "MaxPool", "AveragePool", because="IREE reads the wrong elements in a strided pool of one element"
)
def one_tap_pool(
    x: Tensor, *, kernel_shape: Sequence[int], strides: Sequence[int] = (), **attrs: Any
) -> Tensor:
    require(max(kernel_shape) == 1 and not any(attrs.get("pads", ())), "its windows are larger")
    require(not attrs.get("auto_pad", "").startswith("SAME"), "its padding is automatic")
    for axis, stride in enumerate(strides, 2):
        x = x.cut(axis, None, None, stride) if stride > 1 else x
    return x
