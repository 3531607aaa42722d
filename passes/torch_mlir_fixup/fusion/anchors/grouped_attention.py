"""The usual form of GroupQueryAttention, which copies its cache once and expands it for no head."""

from __future__ import annotations

import math
from typing import Any

from torch_mlir_fixup.build.conditions import decline
from torch_mlir_fixup.build.tensors import Size, Tensor
from torch_mlir_fixup.decompositions import decomposes, require
from torch_mlir_fixup.decompositions.foreign.microsoft.cache import step_of
from torch_mlir_fixup.decompositions.foreign.microsoft.grouped_attention import (
    check_rotary_tables,
    checked_past,
    require_usual_attributes,
    visible_places,
)
from torch_mlir_fixup.decompositions.foreign.microsoft.operands import MS
from torch_mlir_fixup.fusion.anchors.attention import fitting_machine
from torch_mlir_fixup.fusion.anchors.launching import launch, machine, require_floats
from torch_mlir_fixup.fusion.scalars import Scalar, where
from torch_mlir_fixup.ir.formulas import term
from torch_mlir_fixup.kernels.attention import Attention, Layout
from torch_mlir_fixup.kernels.heads import AppendHeads


@decomposes(
    MS + "GroupQueryAttention", because="IREE would gather its cache element by element", name="cache-kernel"
)
def grouped_attention(
    query: Tensor,
    key: Tensor | None,
    value: Tensor | None,
    past_key: Tensor | None,
    past_value: Tensor | None,
    last_positions: Tensor,
    total_length: Tensor,
    cos: Tensor | None,
    sin: Tensor | None,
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
    require((causal, softcap, local_window_size) == (1, 0, -1) and smooth_softmax != 1, "it has a rare form")
    require(kv_num_heads > 0 and num_heads % kv_num_heads == 0, "its heads do not divide into its groups")
    sources, width = _sources(query, key, value, num_heads, kv_num_heads)
    batch, length, _ = query.shape
    past_key, past_value = checked_past(past_key, past_value, batch, kv_num_heads, width)
    if past_key is None or past_value is None:
        decline("it has no past")
    step = step_of(batch, length, length, past_key, last_positions, total_length)
    tables = list(check_rotary_tables(cos, sin, width, step)) if do_rotary == 1 else []
    require_floats(query, *tables)
    require(past_key.dtype == past_value.dtype == "f32", "its past is not of float32")
    pairs = tables[0].static_size(1) if tables else 0
    if pairs is None:
        decline("the width of its rotary tables is dynamic")

    def heads(index: int, count: int, places: Size, past: list[Tensor], turns: bool) -> Tensor:
        source, first = sources[index]
        kernel = AppendHeads(machine(), first, width, bool(past), pairs * turns, rotary_interleaved == 1)
        return launch(kernel, [source, step.kept, *past, *tables * turns], [batch, count, places, width])

    queries = heads(0, num_heads, length, [], True).split_axis(1, kv_num_heads, num_heads // kv_num_heads)
    keys = heads(1, kv_num_heads, step.capacity, [past_key], True)
    values = heads(2, kv_num_heads, step.capacity, [past_value], False)
    is_visible = visible_places(step, True, -1, True)[:, None, None]
    score = Scalar(term("anchor", "f32")) * (scale or 1 / math.sqrt(width))
    order = tuple(range(5))
    of_a_group = Layout(order, frozenset([2]))
    kernel = Attention(
        fitting_machine(2 * width),
        Layout(order),
        of_a_group,
        of_a_group,
        result_order=(0, 2, 3, 1, 4),
        formula=where(Scalar(term("load", "i1", data=0)), score, -math.inf).term,
        masks=(Layout(order, frozenset([1, 2])),),
        depth=width,
        features=width,
        has_lengths=True,
    )
    operands = [queries, keys[:, :, None], values[:, :, None], is_visible, step.ends]
    result = launch(kernel, operands, [batch, length, kv_num_heads, num_heads // kv_num_heads, width])
    return result.flatten(2), keys, values


def _sources(
    query: Tensor, key: Tensor | None, value: Tensor | None, heads: int, groups: int
) -> tuple[list[tuple[Tensor, int]], int]:
    """The tensor and the first head of the queries, the keys and the values; and the width of a head."""
    require(query.rank == 3 and (key is None) == (value is None), "its operands do not fit")
    width, rest = divmod(query.static_size(2) or 0, heads + 2 * groups * (key is None))
    require(width and not rest and width % 8 == 0, "the width of its heads is dynamic, or does not fit")
    if key is None or value is None:
        return [(query, 0), (query, heads), (query, heads + groups)], width
    require(key.dims == value.dims == (*query.dims[:2], groups * width), "its keys may not fit its queries")
    require_floats(key, value)
    return [(query, 0), (key, 0), (value, 0)], width
