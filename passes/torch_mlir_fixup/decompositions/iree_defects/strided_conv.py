"""A strided Conv of one window needs no stride, once its input and padding are trimmed to that window."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.decompositions import decomposes, op, require


@decomposes("Conv", because="IREE rejects a strided Conv whose output has length 1")
def strided_conv(
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None,
    *,
    auto_pad: str = "NOTSET",
    strides: Sequence[int] = (),
    pads: Sequence[int] = (),
    dilations: Sequence[int] = (),
    **attrs: Any,
) -> Tensor:
    require(max(strides, default=1) > 1, "it has no stride")
    require(auto_pad in ("NOTSET", "VALID"), "its padding is automatic")
    count, lengths = x.rank - 2, Tensor(current().node.results[0]).dims[2:]
    new_strides, new_pads = list(strides), list(pads or [0] * 2 * count)
    for axis, dilation in enumerate(dilations or [1] * count):
        size, kernel = x.static_size(axis + 2), weights.static_size(axis + 2)
        if strides[axis] == 1 or lengths[axis] != 1 or size is None or kernel is None:
            continue
        wanted = (kernel - 1) * dilation + 1 - new_pads[axis]
        if wanted > 0:
            x = x.cut(axis + 2, 0, wanted) if size > wanted else x
            new_strides[axis], new_pads[axis + count] = 1, max(wanted - size, 0)
    require(new_strides != list(strides), "it has several windows")
    return op.Conv(x, weights, bias, strides=new_strides, pads=new_pads, dilations=dilations or None, **attrs)
