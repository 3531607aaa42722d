"""Linear attention, whose state is a matrix for each head, and the gates that feed it."""

from __future__ import annotations

from torch_mlir_fixup.build.arrays import arange, full, maximum
from torch_mlir_fixup.build.conditions import check_operands, decline
from torch_mlir_fixup.build.loops import scan
from torch_mlir_fixup.build.tensors import Size, Tensor, tensor
from torch_mlir_fixup.decompositions import decomposes, op, require
from torch_mlir_fixup.decompositions.foreign.microsoft.heads import by_head
from torch_mlir_fixup.decompositions.foreign.microsoft.operands import (
    MS,
    keep_shape,
    with_shape,
)

_BECAUSE = "torch-mlir lacks it"


def _repeated(x: Tensor, heads: int) -> Tensor:
    """Neighbouring heads share one of `x`."""
    if x.dims[1] == heads:
        return x
    check_operands(heads % maximum(x.size(1), 1) == 0, "its heads must divide into equal groups")
    return x.take(arange(heads) * x.size(1) / heads, 1)


def _gate(x: Tensor | None, name: str, query: Tensor, *widths: Size) -> Tensor:
    if x is None:
        decline(f"its update rule needs a {name}")
    keep_shape(x, name, *([query.size(0), query.size(2), width] for width in widths))
    return x.reshape(query.size(0), query.size(2), x.size(2))


@decomposes(MS + "LinearAttention", because=_BECAUSE)
def linear_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    past: Tensor | None,
    decay: Tensor | None,
    rate: Tensor | None,
    *,
    q_num_heads: int,
    kv_num_heads: int,
    update_rule: str = "gated_delta",
    scale: float = 0.0,
    chunk_size: int = 64,
    state_window: int = 0,
) -> tuple[Tensor, Tensor]:
    require(update_rule in ("linear", "gated", "delta", "gated_delta"), f"its update rule is {update_rule}")
    require(not state_window, "onnxruntime keeps earlier states only on GPUs")
    heads, result_heads = kv_num_heads, max(q_num_heads, kv_num_heads)
    require(result_heads % min(q_num_heads, heads) == 0, "its heads do not divide into equal groups")
    query = by_head(query, q_num_heads)
    batch, _, length, width = query.shape
    key, value = (with_shape(x, "keys and values", batch, length, x.size(-1)) for x in (key, value))
    check_operands(key.size(2) >= width, "its keys must be as wide as a head of its queries")
    key = by_head(key, maximum(key.size(2) // maximum(width, 1), 1))
    key = _repeated(with_shape(key, "keys", *key.shape[:3], width), heads)
    value = by_head(value, heads)
    queries = _repeated(query, result_heads).split_axis(1, heads, result_heads // heads)
    sizes = [batch, heads, width, value.size(3)]
    state = full(sizes, 0, query.dtype) if past is None else with_shape(past, "state", *sizes)
    kept = rates = None
    if "gated" in update_rule:
        kept = op.Exp(by_head(_gate(decay, "decay", query, heads, heads * width), heads))
    if "delta" in update_rule:
        rates = _gate(rate, "beta", query, heads, 1)

    def step(t: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        address, change = key[:, :, t][..., None], value[:, :, t][:, :, None]
        if kept is not None:
            state = state * kept[:, :, t][..., None]
        if rates is not None:
            change = (change - (state * address).sum(2, keepdims=True)) * rates[:, t][:, :, None, None]
        state = (state + address * change).reshape(*sizes)
        return state, queries[:, :, :, t] @ state

    state, rows = scan(step, state, trips=length)
    factor = scale or 1 / op.Sqrt(tensor(width, query.dtype))
    result = rows.reshape(length, batch, result_heads * value.size(3)).transpose(1, 0, 2)
    return result * factor, state


@decomposes(MS + "LinearAttentionGate", because=_BECAUSE)
def linear_attention_gate(
    x: Tensor, bias: Tensor, scale: Tensor, rate: Tensor | None
) -> tuple[Tensor, Tensor | None]:
    require(x.rank > 0, "its input is a scalar")
    shifted = x.to("f32") + with_shape(bias, "bias", x.size(-1))
    decay = (with_shape(scale, "scale", x.size(-1)) * op.Softplus(shifted)).to(x.dtype)
    return decay, None if rate is None else op.Sigmoid(with_shape(rate, "second input", *x.shape))
