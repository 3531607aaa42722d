"""The short convolution of state-space and linear-attention layers, which carries its last inputs along."""

from __future__ import annotations

from torch_mlir_fixup.build.arrays import concat, full
from torch_mlir_fixup.build.conditions import check_operands
from torch_mlir_fixup.build.tensors import Tensor, product
from torch_mlir_fixup.build.windows import static_kernel
from torch_mlir_fixup.decompositions import decomposes, require
from torch_mlir_fixup.decompositions.foreign.microsoft.fused import quick_gelu
from torch_mlir_fixup.decompositions.foreign.microsoft.operands import MS, require_rank, with_shape

# The values at which the attributes that only GPUs know do nothing.
_UNUSED = {
    "state_window": 0,
    "state_length": 0,
    "state_channels_last": -1,
    "state_update_capacity": 0,
    "input_channels": 0,
    "input_channel_offset": 0,
}


@decomposes(MS + "CausalConvWithState", because="torch-mlir lacks it")
def causal_conv(
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None,
    past: Tensor | None,
    *,
    activation: str = "none",
    channels_last: int = 0,
    dilation: int = 1,
    ndim: int = 1,
    **rare: int,
) -> tuple[Tensor, Tensor]:
    for name, given in rare.items():
        require(_UNUSED.get(name) == given, f"it has the attribute '{name}'")
    require(ndim == 1, f"it has {ndim} spatial axes")
    require(activation in ("none", "silu", "swish"), f"its activation is {activation}")
    require(dilation > 0, f"its dilation is {dilation}")
    require(x.rank == 3 or (channels_last and x.rank > 3), f"its input has {x.rank} axes")
    require_rank(weights, "weights", 3)
    [taps] = static_kernel(weights)
    require(taps > 0, "its kernel is empty")
    axis, channels = 1 if channels_last else 2, weights.size(0)
    weights = with_shape(weights, "weights", channels, 1, taps)
    if x.rank > 3:
        check_operands(product(x.shape[2:]) == channels, "it must have weights for each channel")
    elif channels_last:
        x = with_shape(x, "input", x.size(0), x.size(1), channels)
    else:
        x = with_shape(x, "input", x.size(0), channels, x.size(2))
    length, state_sizes = x.size(axis), x.shape
    state_sizes[axis] = (taps - 1) * dilation
    past = full(state_sizes, 0, x.dtype) if past is None else with_shape(past, "state", *state_sizes)
    history = concat([past, x], axis) if taps > 1 else x
    by_channel = x.shape[2:] if channels_last else [channels, 1]

    def seen_by(tap: int) -> Tensor:
        return history.cut(axis, tap * dilation, tap * dilation + length).reshape(*x.shape)

    first, *others = (seen_by(tap) * weights[:, 0, tap].reshape(*by_channel) for tap in range(taps))
    result = sum(others, first)
    if bias is not None:
        result = result + with_shape(bias, "bias", channels).reshape(*by_channel)
    if activation != "none":
        result = quick_gelu(result, alpha=1.0)
    return result, history.cut(axis, length, None).reshape(*state_sizes)
