"""Attention, QAttention and MultiHeadAttention, which differ in how they get queries, keys and values."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from torch_mlir_fixup.build.arrays import arange, concat, resized, split, stack, where
from torch_mlir_fixup.build.conditions import check_operands, decline
from torch_mlir_fixup.build.tensors import Size, Tensor, tensor
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.decompositions import decomposes, op, require
from torch_mlir_fixup.decompositions.foreign.microsoft.heads import (
    BECAUSE,
    LOWEST,
    by_head,
    check_attention_bias,
    merged,
    scores_of,
)
from torch_mlir_fixup.decompositions.foreign.microsoft.integer_products import mat_mul_integer_to_float
from torch_mlir_fixup.decompositions.foreign.microsoft.operands import (
    MS,
    has_same_dims,
    has_shape,
    keep_shape,
    plus,
    require_rank,
    single,
    with_shape,
)


def _visible_keys(mask: Tensor | None, query: Tensor, total: Size) -> Tensor | None:
    """From a length for each row, or from a flag for each key or each pair."""
    if mask is None:
        return None
    batch, _, length, _ = query.shape
    require_rank(mask, "mask", 1, 2, 3)
    if mask.rank == 3:
        return (with_shape(mask, "mask", batch, length, total) > 0)[:, None]
    if mask.rank == 2:
        return (with_shape(mask, "mask", batch, total) > 0)[:, None, None]
    # In the long form, offsets that only GPUs read follow the lengths.
    keep_shape(mask, "mask", [batch], [3 * batch + 2])
    return arange(total) < _limits(mask, 0, batch)


def _limits(mask: Tensor, first: Size, batch: Size) -> Tensor:
    """A number of the mask for each row, and 0 beyond its end."""
    return resized(mask, 0, first + batch)[first:].reshape(batch, 1, 1, 1).to("si64")


def _visible_own_keys(mask: Tensor | None, query: Tensor, total: Size) -> Tensor | None:
    """Self-attention has two more forms: starts behind the lengths, and one column that hides nothing."""
    batch = query.size(0)
    if mask is None or mask.rank > 2 or has_same_dims(mask, [batch, total]):
        return _visible_keys(mask, query, total)
    if mask.rank == 2:
        keep_shape(mask, "mask", [batch, total], [batch, 1], [1, 1])
        flags = resized(resized(mask, 0, batch), 1, total).reshape(batch, 1, 1, total)
        return (flags > 0) | ~tensor(has_shape(mask, [batch, total]))
    keep_shape(mask, "mask", [batch], [2 * batch], [3 * batch + 2])
    places, ends = arange(total), _limits(mask, 0, batch)
    check_operands(ends >= 0, "the lengths in its mask must not be negative")
    if has_same_dims(mask, [batch]):
        return places < ends
    starts: Size = where(mask.size(0) == 2 * batch, _limits(mask, batch, batch), 0)
    return (places < ends) & (places >= starts)


def _attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    is_visible: Tensor | None,
    bias: Tensor | None,
    past_length: Size,
    *,
    scale: float = 0.0,
    mask_filter_value: float = -10000.0,
    unidirectional: int = 0,
) -> Tensor:
    length, total = query.size(2), key.size(2)
    penalty = None if is_visible is None else op.Where(is_visible, 0.0, mask_filter_value)
    if unidirectional == 1:
        # The last query sees every key, also where there are more new keys than queries.
        own = arange(length)[:, None]
        is_past = (arange(total) <= own + past_length) | (own == length - 1)
        penalty = op.Where(is_past, 0.0 if penalty is None else penalty, LOWEST)
    if bias is not None:
        check_attention_bias(bias, query, total)
        penalty = plus(bias.to("f32"), penalty)
    scores = plus(scores_of(query, key, scale), penalty)
    return merged(op.Softmax(scores, axis=-1).to(value.dtype) @ value)


def _after(past: Tensor, new: Tensor, past_length: Size) -> Tensor:
    batch, heads, _, width = new.shape
    return concat([with_shape(past, "past", batch, heads, past_length, width), new], 2)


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
) -> tuple[Tensor, Tensor | None]:
    require(not do_rotary and not past_present_share_buffer, "onnxruntime has this form only on GPUs")
    has_present = len(current().node.results) > 1
    query, key, value = (by_head(part, num_heads) for part in _three_parts(projected, qkv_hidden_sizes))
    past_length: Size = 0
    if past is not None:
        require(has_present and bias is None, "a past needs a present, and excludes an attention bias")
        require_rank(past, "past", 5)
        check_operands(past.size(0) == 2, "its past must hold keys and values")
        past_length = past.size(3)
        key, value = _after(past[0], key, past_length), _after(past[1], value, past_length)
    is_visible = _visible_own_keys(mask, query, key.size(2))
    result = _attend(query, key, value, is_visible, bias, past_length, **attrs)
    return result, stack([key, value], 0) if has_present else None


def _three_parts(projected: Tensor, widths: Sequence[int]) -> list[Tensor]:
    if not widths:
        check_operands(projected.size(-1) % 3 == 0, "its weights must have three parts of one width")
        return split(projected, 3)
    require(len(widths) == 3 and widths[0] == widths[1], "its queries and keys differ in width")
    check_operands(projected.size(-1) == sum(widths), "its weights must be as wide as qkv_hidden_sizes")
    ends = [0, *itertools.accumulate(widths)]
    return [projected[..., start:end] for start, end in itertools.pairwise(ends)]


def _check_projection(x: Tensor, weights: Tensor, bias: Tensor | None) -> None:
    require_rank(x, "input", 3)
    keep_shape(weights, "weights", [x.size(2), weights.size(-1)])
    keep_shape(bias, "bias", [weights.size(1)])


@decomposes(MS + "Attention", because=BECAUSE)
def fused_attention(
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None,
    mask: Tensor | None,
    past: Tensor | None,
    attention_bias: Tensor | None,
    **attrs: Any,
) -> tuple[Tensor, Tensor | None]:
    _check_projection(x, weights, bias)
    return _self_attention(plus(x @ weights, bias), mask, past, attention_bias, **attrs)


@decomposes(MS + "QAttention", because=BECAUSE)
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
) -> tuple[Tensor, Tensor | None]:
    _check_projection(x, weights, bias)
    keep_shape(weight_scale, "weights' scale", [], [1], [weights.size(1)])
    x_scale = single(x_scale, "input's scale")
    projected = mat_mul_integer_to_float(x, weights, x_scale, weight_scale, x_zero, weight_zero, bias)
    return _self_attention(projected, mask, past, None, **attrs)


def _biased_heads(
    query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None, heads: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Keys and values that already come by head get no bias."""
    batch, _, width = query.shape
    if key.rank == 4:
        key = with_shape(key, "key", batch, heads, key.size(2), width // heads)
        value = with_shape(value, "value", *key.shape)
        keep_shape(bias, "bias", [3 * width])
        return by_head(query if bias is None else query + bias[:width], heads), key, value
    require_rank(key, "key", 3)
    key = with_shape(key, "key", batch, key.size(1), width)
    value = with_shape(value, "value", batch, key.size(1), value.size(-1))
    if bias is not None:
        bias = with_shape(bias, "bias", 2 * width + value.size(2))
        query, key, value = query + bias[:width], key + bias[width : 2 * width], value + bias[2 * width :]
    return by_head(query, heads), by_head(key, heads), by_head(value, heads)


@decomposes(MS + "MultiHeadAttention", because=BECAUSE)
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
    require_rank(query, "query", 3)
    require((past_key is None) == (past_value is None), "it has only one half of a past")
    query, key, value = _biased_heads(query, key, value, bias, num_heads)
    past_length: Size = 0
    if past_key is not None and past_value is not None:
        require(len(current().node.results) > 2, "onnxruntime misreads a past that has no present")
        require_rank(past_key, "past", 4)
        past_length = past_key.size(2)
        key, value = _after(past_key, key, past_length), _after(past_value, value, past_length)
    is_visible = _visible_keys(mask, query, key.size(2))
    return _attend(query, key, value, is_visible, attention_bias, past_length, **attrs), key, value
