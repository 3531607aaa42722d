"""onnxruntime's attention ops. Inside, tensors are [batch, heads, positions, features]."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from torch_mlir_fixup.build.arrays import (
    along,
    arange,
    clamp,
    concat,
    maximum,
    number,
    pad,
    resized,
    split,
    stack,
)
from torch_mlir_fixup.build.conditions import decline, keep_error
from torch_mlir_fixup.build.tensors import Size, Tensor, tensor
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.decompositions import decomposes, op, require
from torch_mlir_fixup.decompositions.foreign.microsoft.fused import plus
from torch_mlir_fixup.decompositions.foreign.microsoft.quantized import mat_mul_integer_to_float

_BECAUSE = "torch-mlir lacks it, or lowers only some of its forms"
_MS = "com.microsoft."
# The values at which the rare attributes of GroupQueryAttention do nothing.
_UNUSED = {
    "qk_output": 0,
    "causal": 1,
    "k_quant_type": "NONE",
    "v_quant_type": "NONE",
    "sliding_window_cache": 0,
}


def _by_head(x: Tensor, heads: Size) -> Tensor:
    return x.split_axis(2, heads, x.size(2) // heads).transpose(0, 2, 1, 3)


def _merged(x: Tensor) -> Tensor:
    return x.transpose(0, 2, 1, 3).flatten(2)


def _scores(query: Tensor, key: Tensor, scale: float) -> Tensor:
    factor = scale or 1 / op.Sqrt(tensor(query.size(3), "f32"))
    return query.to("f32") @ key.to("f32").transpose(0, 1, 3, 2) * factor


def _rotated(x: Tensor, positions: Tensor, cos: Tensor, sin: Tensor, interleaved: int, width: Size) -> Tensor:
    """The first `width` features turn in pairs."""
    cos, sin = (table[:, : width // 2].take(positions, 0)[:, None] for table in (cos, sin))
    a, b = (x[..., 0:width:2], x[..., 1:width:2]) if interleaved else split(x[..., :width], 2)
    turned = stack([a * cos - b * sin, b * cos + a * sin], 4 if interleaved else 3).flatten(3)
    return turned if turned.dims[3] == x.dims[3] else concat([turned, x[..., width:]], 3)


@decomposes(_MS + "RotaryEmbedding", because=_BECAUSE)
def rotary_embedding(
    x: Tensor,
    positions: Tensor,
    cos: Tensor,
    sin: Tensor,
    *,
    interleaved: int = 0,
    is_packed_batching: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
    scale: float = 1.0,
) -> Tensor:
    width = rotary_embedding_dim or 2 * cos.size(1)
    heads = x
    if x.rank != 4:
        heads = _by_head(x, num_heads if rotary_embedding_dim else x.size(2) // width)
    if positions.rank < 2:
        positions = (positions.reshape() + arange(heads.size(2)))[None]
    keep_error((positions >= 0) & (positions < cos.size(0)), "its positions must lie within its tables")
    result = _rotated(heads, positions, cos, sin, interleaved, width)
    return result if x.rank == 4 else _merged(result)


def _is_visible(mask: Tensor, batch: Size, total: Size) -> Tensor:
    """From lengths, from ends and starts, or from a flag for each key or each pair."""
    if mask.rank == 1:
        places, limits = arange(total), mask.to("si64")[:, None]
        # Without starts, the padding stands in for them.
        starts = pad(limits, {0: (0, batch)}).take(arange(batch) + batch, 0)
        return ((places < limits.take(arange(batch), 0)) & (places >= starts))[:, None, None]
    require(mask.rank in (2, 3), "its mask has four axes")
    return (mask > 0)[:, None, None] if mask.rank == 2 else (mask > 0)[:, None]


def _attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    bias: Tensor | None,
    *,
    scale: float = 0.0,
    mask_filter_value: float = -10000.0,
    unidirectional: int = 0,
) -> Tensor:
    length, total = query.size(2), key.size(2)
    scores = plus(_scores(query, key, scale), None if bias is None else bias.to("f32"))
    if mask is not None:
        scores = scores + op.Where(_is_visible(mask, query.size(0), total), 0.0, mask_filter_value)
    if unidirectional:
        is_past = arange(total) <= arange(length)[:, None] + (total - length)
        scores = op.Where(is_past, scores, np.finfo(np.float32).min)
    return _merged(op.Softmax(scores, axis=-1).to(value.dtype) @ value)


def _self_attention(
    projected: Tensor,
    mask: Tensor | None,
    past: Tensor | None,
    bias: Tensor | None,
    *,
    num_heads: int,
    qkv_hidden_sizes: Sequence[int] = (),
    do_rotary: int = 0,
    rotary_embedding_dim: int = 0,
    past_present_share_buffer: int = 0,
    **attrs: Any,
) -> tuple[Tensor, Tensor]:
    require(not do_rotary and not past_present_share_buffer, "onnxruntime has this form only on GPUs")
    ends = [0, *itertools.accumulate(qkv_hidden_sizes)]
    parts = [projected[..., a:b] for a, b in itertools.pairwise(ends)] or split(projected, 3)
    query, key, value = (_by_head(part, num_heads) for part in parts)
    if past is not None:
        key, value = concat([past[0], key], 2), concat([past[1], value], 2)
    result = _attend(query, key, value, mask, bias, **attrs)
    return result, stack([key, value], 0) if len(current().node.results) > 1 else result


@decomposes(_MS + "Attention", because=_BECAUSE)
def fused_attention(
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None,
    mask: Tensor | None,
    past: Tensor | None,
    attention_bias: Tensor | None,
    **attrs: Any,
) -> tuple[Tensor, Tensor]:
    return _self_attention(plus(x @ weights, bias), mask, past, attention_bias, **attrs)


@decomposes(_MS + "QAttention", because=_BECAUSE)
def q_attention(
    x: Tensor,
    weights: Tensor,
    bias: Tensor,
    x_scale: Tensor,
    weight_scale: Tensor,
    mask: Tensor | None,
    x_zero: Tensor | None,
    weight_zero: Tensor | None,
    past: Tensor | None,
    **attrs: Any,
) -> tuple[Tensor, Tensor]:
    projected = mat_mul_integer_to_float(x, weights, x_scale, weight_scale, x_zero, weight_zero, bias)
    return _self_attention(projected, mask, past, None, **attrs)


@decomposes(_MS + "MultiHeadAttention", because=_BECAUSE)
def multi_head_attention(
    query: Tensor,
    key: Tensor | None,
    value: Tensor | None,
    bias: Tensor | None,
    mask: Tensor | None,
    attention_bias: Tensor | None,
    past_key: Tensor | None,
    past_value: Tensor | None,
    *,
    num_heads: int,
    **attrs: Any,
) -> tuple[Tensor, Tensor, Tensor]:
    if key is None or value is None:
        decline("onnxruntime takes packed operands only on GPUs")
    width = query.size(2)
    query = _by_head(query if bias is None else query + bias[:width], num_heads)
    if key.rank == 3:
        key = _by_head(key if bias is None else key + bias[width : 2 * width], num_heads)
        value = _by_head(value if bias is None else value + bias[2 * width :], num_heads)
    if attrs.get("unidirectional"):
        is_aligned = (key.size(2) == query.size(2)) | (query.size(2) == 1)
        require(is_aligned, "a causal attention must have a key for each query")
    if past_key is not None and past_value is not None:
        key, value = concat([past_key, key], 2), concat([past_value, value], 2)
    return _attend(query, key, value, mask, attention_bias, **attrs), key, value


@decomposes(_MS + "GroupQueryAttention", because=_BECAUSE)
def group_query_attention(
    query: Tensor,
    key: Tensor | None,
    value: Tensor | None,
    past_key: Tensor | None,
    past_value: Tensor | None,
    last_positions: Tensor,
    total_length: Tensor,
    cos: Tensor | None,
    sin: Tensor | None,
    positions: Tensor | None,
    attention_bias: Tensor | None,
    head_sink: Tensor | None,
    *,
    num_heads: int,
    kv_num_heads: int,
    scale: float = 0.0,
    softcap: float = 0.0,
    do_rotary: int = 0,
    rotary_interleaved: int = 0,
    local_window_size: int = -1,
    smooth_softmax: int = 0,
    **rare: Any,
) -> tuple[Tensor, Tensor, Tensor]:
    for name, given in rare.items():
        # The epsilons are for operands that this function does not take.
        require(_UNUSED.get(name) == given or name.endswith("norm_epsilon"), f"it has the attribute '{name}'")
    if key is None or value is None:
        packed = _by_head(query, num_heads + 2 * kv_num_heads)
        query, (key, value) = packed[:, :num_heads], split(packed[:, num_heads:], 2, 1)
    else:
        query, key, value = (
            _by_head(query, num_heads),
            _by_head(key, kv_num_heads),
            _by_head(value, kv_num_heads),
        )
    batch, _, length, width = query.shape
    total = maximum(number(total_length), 0)
    ends = last_positions.reshape(batch, 1).to("si64") + 1
    # A first prompt starts at 0 in every row, and may end early.
    starts = op.Where(tensor(total == length), 0, ends - length)
    own = starts + arange(length)
    if do_rotary and cos is not None and sin is not None:
        turns = own if positions is None else _given_positions(positions, own, total == length)
        query, key = (_rotated(x, turns, cos, sin, rotary_interleaved, 2 * cos.size(1)) for x in (query, key))
    capacity = total if past_key is None else maximum(total, past_key.size(2))
    key, value = _appended(past_key, key, starts, capacity), _appended(past_value, value, starts, capacity)
    places, group = arange(capacity), num_heads // kv_num_heads
    scores = _scores(query.reshape(batch, kv_num_heads, group * length, width), key, scale)
    scores = scores.reshape(batch, num_heads, length, capacity)
    if softcap > 0:
        scores = op.Tanh(scores / softcap) * softcap
    if attention_bias is not None:
        scores = scores + resized(attention_bias.to("f32"), 3, capacity)
    is_visible = (places <= own[:, :, None]) & (places < ends[:, :, None])
    if local_window_size >= 0:
        is_visible = is_visible & (places > own[:, :, None] - local_window_size)
    scores = op.Where(is_visible[:, None], scores, np.finfo(np.float32).min)
    sink = None
    if head_sink is not None:
        sink = along(head_sink.to("f32"), 1, 4)
    elif smooth_softmax > 0:
        sink = tensor(0.0)
    weights = _softmax_with_sink(scores, sink).to(value.dtype)
    weights = weights.reshape(batch, kv_num_heads, group * length, capacity)
    return _merged((weights @ value).reshape(batch, num_heads, length, width)), key, value


def _given_positions(positions: Tensor, own: Tensor, is_prompt: Tensor | bool) -> Tensor:
    """For a first prompt, onnxruntime counts on from the first position that it is given."""
    counted = positions.flatten()[0] + own
    return op.Where(tensor(is_prompt), counted, resized(resized(positions, 0, own.size(0)), 1, own.size(1)))


def _appended(past: Tensor | None, new: Tensor, starts: Tensor, capacity: Size) -> Tensor:
    """A cache with the new positions at each row's start, and zeros behind them."""
    offsets = (arange(capacity) - starts)[:, None, :, None]
    picks = clamp(offsets, 0, new.size(2) - 1).expand(1, new.size(1), 1, new.size(3))
    result = op.Where(offsets < new.size(2), op.GatherElements(new, picks, axis=2), 0)
    if past is None:
        return result
    kept = pad(past, {2: (0, maximum(capacity - past.size(2), 0))})
    return op.Where(offsets < 0, kept.reshape(*result.shape), result)


def _softmax_with_sink(scores: Tensor, sink: Tensor | None) -> Tensor:
    if sink is None:
        return op.Softmax(scores, axis=-1)
    largest = op.Max(scores.max(-1, keepdims=True), sink)
    weights = op.Exp(scores - largest)
    return weights / (weights.sum(-1, keepdims=True) + op.Exp(sink - largest))
