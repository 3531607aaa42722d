"""SAME padding that a wide stride makes negative. onnxruntime then fails, or moves its windows inwards."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from torch_mlir_fixup.build.conditions import check_operands
from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.build.tracing import current, op_name
from torch_mlir_fixup.build.windows import same_padding, static_kernel, without_skipped_ends
from torch_mlir_fixup.decompositions.framework.registry import guards

_NAME = "size-checks"
_POOLS = ("MaxPool", "AveragePool", "LpPool")
# From here on, onnxruntime has an AveragePool that takes negative padding.
_AVERAGES_ANY_PADDING_SINCE = 19


@guards("Conv", "ConvInteger", "QLinearConv", "com.microsoft.FusedConv", name=_NAME)
def inward_convolution(
    x: Tensor,
    *operands: Tensor | None,
    auto_pad: str = "",
    strides: Sequence[int] = (),
    dilations: Sequence[int] = (),
    **_: Any,
) -> list[Tensor]:
    weights = operands[2 if op_name() == "QLinearConv" else 0]
    if weights is None or not auto_pad.startswith("SAME"):
        return []
    kernel = static_kernel(weights)
    spans = [(taps - 1) * step + 1 for taps, step in zip(kernel, dilations or [1] * len(kernel))]
    return [without_skipped_ends(x, spans, strides, auto_pad, is_pool=False)]


@guards(*_POOLS, name=_NAME)
def inward_pool(
    x: Tensor, *, kernel_shape: Sequence[int], auto_pad: str = "", strides: Sequence[int] = (), **attrs: Any
) -> list[Tensor]:
    """A MaxPool with indices needs its whole input, and cuts that itself."""
    trace = current()
    is_dilated = max(attrs.get("dilations") or [1]) > 1
    if not auto_pad.startswith("SAME") or is_dilated or len(trace.node.results) > 1:
        return []
    is_strict = {
        "MaxPool": x.dtype in ("f32", "f16") and not attrs.get("storage_order"),
        "AveragePool": trace.build.opset < _AVERAGES_ANY_PADDING_SINCE,
    }
    for axis, (taps, stride) in enumerate(zip(kernel_shape, strides), 2):
        if is_strict.get(op_name()) and taps < stride:
            is_padded = same_padding(x.size(axis), taps, stride) >= 0
            check_operands(is_padded, "its stride must not make its SAME padding negative")
    return [without_skipped_ends(x, kernel_shape, strides, auto_pad, is_pool=True)]
