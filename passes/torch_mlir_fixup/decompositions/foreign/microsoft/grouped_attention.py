"""GroupQueryAttention, the attention of onnxruntime's model builder."""

from __future__ import annotations

import math
from typing import Any

from torch_mlir_fixup.build.arrays import along, arange, resized, split, where
from torch_mlir_fixup.build.conditions import check_data, check_operands, decline
from torch_mlir_fixup.build.tensors import Size, Tensor, tensor
from torch_mlir_fixup.decompositions import decomposes, op, require
from torch_mlir_fixup.decompositions.foreign.microsoft.cache import Step, appended, step_of
from torch_mlir_fixup.decompositions.foreign.microsoft.heads import (
    BECAUSE,
    LOWEST,
    by_head,
    check_attention_bias,
    merged,
    scores_of,
)
from torch_mlir_fixup.decompositions.foreign.microsoft.operands import (
    MS,
    all_of,
    has_same_dims,
    require_rank,
    with_shape,
)
from torch_mlir_fixup.decompositions.foreign.microsoft.rotary import angles_at, rotated

# The values at which the rare attributes do nothing.
_UNUSED = {
    "qk_output": 0,
    "k_quant_type": "NONE",
    "v_quant_type": "NONE",
    "kv_cache_bit_width": 0,
    "sliding_window_cache": 0,
}


@decomposes(MS + "GroupQueryAttention", because=BECAUSE)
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
    causal: int = 1,
    scale: float = 0.0,
    softcap: float = 0.0,
    do_rotary: int = 0,
    rotary_interleaved: int = 0,
    local_window_size: int = -1,
    smooth_softmax: int = 0,
    **rare: Any,
) -> tuple[Tensor, Tensor, Tensor]:
    require_usual_attributes(rare)
    require(causal == 1 or (causal, local_window_size) == (0, -1), "it has a window, and is not causal")
    require(local_window_size != 0, "its window is empty")
    query, key, value = grouped_heads(query, key, value, num_heads, kv_num_heads)
    past_key, past_value = checked_past(past_key, past_value, key.size(0), kv_num_heads, key.size(3))
    step = step_of(query.size(0), query.size(2), key.size(2), past_key, last_positions, total_length)
    if do_rotary == 1:
        query, key = rotated_in_step(query, key, cos, sin, positions, step, rotary_interleaved == 1)
    key, value = appended(past_key, key, step), appended(past_value, value, step)
    scores = _grouped_scores(query, key, scale)
    if softcap > 0:
        scores = op.Tanh(scores / softcap) * softcap
    if attention_bias is not None:
        check_attention_bias(attention_bias, query, step.total)
        check_operands(step.ends <= step.total, "its lengths must lie within its attention bias")
        scores = scores + resized(attention_bias.to("f32"), 3, step.capacity)
    sink = _sink(head_sink, smooth_softmax, num_heads)
    # onnxruntime has two kernels. They differ only on a query that is padding, or whose keys are all hidden.
    is_tiled = softcap <= 0 and sink is None
    is_visible = visible_places(step, causal == 1, local_window_size, window_leaves_keys=is_tiled)
    scores = op.Where(is_visible[:, None], scores, -math.inf)
    weights = _softmax_with_sink(scores, sink)
    if is_tiled and (attention_bias is not None or local_window_size > 0):
        weights = op.Where((scores <= LOWEST) & (step.total > 1), 0.0, weights)
    return _weighted(weights.to(value.dtype), without_padding(value, step)), key, value


def without_padding(values: Tensor, step: Step) -> Tensor:
    """onnxruntime reads no value behind the end of a row, so a NaN there must not meet a weight of 0."""
    if step.own.dims[1] == 1:
        return values
    return op.Where((arange(step.capacity) < step.ends)[:, None, :, None], values, 0)


def require_usual_attributes(rare: dict[str, Any]) -> None:
    for name, given in rare.items():
        # The epsilons are for operands that no decomposition takes.
        require(_UNUSED.get(name) == given or name.endswith("norm_epsilon"), f"it has the attribute '{name}'")


def grouped_heads(
    query: Tensor, key: Tensor | None, value: Tensor | None, heads: int, groups: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Without a key and a value, the query holds all three."""
    require(groups > 0 and heads % groups == 0, "its heads do not divide into its groups")
    require((key is None) == (value is None), "it has only one of a key and a value")
    if key is None or value is None:
        packed = by_head(query, heads + 2 * groups)
        query, (key, value) = packed[:, :heads], split(packed[:, heads:], 2, 1)
    else:
        query = by_head(query, heads)
        require_rank(key, "key", 3)
        sizes = query.size(0), key.size(1), groups * query.size(3)
        key = by_head(with_shape(key, "key", *sizes), groups)
        value = by_head(with_shape(value, "value", *sizes), groups)
    check_operands(query.size(3) % 8 == 0, "the width of its heads must be a multiple of 8")
    return query, key, value


def checked_past(
    key: Tensor | None, value: Tensor | None, batch: Size, groups: int, width: Size
) -> tuple[Tensor | None, Tensor | None]:
    if key is None or value is None:
        require(key is value, "it has only one half of a past")
        return None, None
    require_rank(key, "past", 4)
    sizes = batch, groups, key.size(2), width
    return with_shape(key, "past keys", *sizes), with_shape(value, "past values", *sizes)


def check_rotary_tables(
    cos: Tensor | None, sin: Tensor | None, width: Size, step: Step
) -> tuple[Tensor, Tensor]:
    if cos is None or sin is None:
        decline("it has do_rotary, and no tables")
    require_rank(cos, "table of cosines", 2)
    rows, pairs = cos.shape
    sin = with_shape(sin, "table of sines", rows, pairs)
    check_operands(
        all_of(width % 16 == 0, pairs % 8 == 0, 2 * pairs <= width),
        "its heads and rotary tables must have a multiple of 8 pairs, and the tables no more than the heads",
    )
    check_operands(step.total <= rows, "its lengths must lie within its rotary tables")
    check_data(step.ends <= rows, "its lengths must lie within its rotary tables")
    return cos, sin


def rotated_in_step(
    query: Tensor,
    key: Tensor,
    cos: Tensor | None,
    sin: Tensor | None,
    positions: Tensor | None,
    step: Step,
    is_interleaved: bool,
) -> tuple[Tensor, Tensor]:
    cos, sin = check_rotary_tables(cos, sin, query.size(3), step)
    cos, sin = angles_at(step.own if positions is None else _given_positions(positions, step), cos, sin)
    query = rotated(query, cos, sin, is_interleaved)
    if key.dims[2] == 0:
        return query, key
    if key.dims[2] != query.dims[2]:
        cos, sin = (resized(angles, 2, key.size(2)) for angles in (cos, sin))
    return query, rotated(key, cos, sin, is_interleaved)


def _given_positions(positions: Tensor, step: Step) -> Tensor:
    """onnxruntime reads them as one vector, and for a first prompt counts on from the first."""
    batch, length = step.own.shape
    require_rank(positions, "positions", 2)
    if not has_same_dims(positions, [batch, length]):
        fits = all_of(positions.size(0) == batch, positions.size(1) >= length)
        check_operands(fits, "it must have a position for each query")
        positions = resized(positions.flatten(), 0, batch * length).reshape(batch, length)
    chosen: Tensor = where(step.is_prompt, positions[:1, :1] + step.own, positions)
    return chosen


def visible_places(step: Step, is_causal: bool, window: int, window_leaves_keys: bool) -> Tensor:
    """[batch, queries or 1, capacity]. In the padding, a window slides on or stays on the last keys."""
    places, own, ends = arange(step.capacity), step.own[:, :, None], step.ends[:, :, None]
    is_visible = places < ends
    if is_causal:
        is_visible = is_visible & (places <= own)
    if window > 0:
        last = own if window_leaves_keys else op.Min(own, ends - 1)
        is_visible = is_visible & (places > last - window)
    return is_visible


def _grouped_scores(query: Tensor, key: Tensor, scale: float) -> Tensor:
    """The heads of a group become more queries, so that no key is copied."""
    batch, heads, length, width = query.shape
    groups = key.size(1)
    scores = scores_of(query.reshape(batch, groups, heads // groups * length, width), key, scale)
    return scores.reshape(batch, heads, length, key.size(2))


def _weighted(weights: Tensor, value: Tensor) -> Tensor:
    batch, heads, length, _ = weights.shape
    _, groups, capacity, width = value.shape
    result = weights.reshape(batch, groups, heads // groups * length, capacity) @ value
    return merged(result.reshape(batch, heads, length, width))


def _sink(head_sink: Tensor | None, smooth_softmax: int, heads: int) -> Tensor | None:
    """The score of one more key, whose value is 0."""
    if head_sink is not None:
        return along(with_shape(head_sink, "head sink", heads).to("f32"), 1, 4)
    return tensor(0.0) if smooth_softmax == 1 else None


def _softmax_with_sink(scores: Tensor, sink: Tensor | None) -> Tensor:
    if sink is None:
        return op.Softmax(scores, axis=-1)
    largest = op.Max(scores.max(-1, keepdims=True), sink)
    weights = op.Exp(scores - largest)
    return weights / (weights.sum(-1, keepdims=True) + op.Exp(sink - largest))
