"""Rotary position embeddings."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from torch_mlir_fixup.build.arrays import along, arange, concat, maximum
from torch_mlir_fixup.build.conditions import check_operands
from torch_mlir_fixup.build.indices import checked_indices
from torch_mlir_fixup.build.tensors import Size, Tensor, op, tensor
from torch_mlir_fixup.decompositions import decomposes, require
from torch_mlir_fixup.decompositions.foreign.microsoft.heads import BECAUSE, by_head, merged
from torch_mlir_fixup.decompositions.foreign.microsoft.operands import (
    MS,
    all_of,
    any_of,
    has_same_dims,
    require_rank,
    single,
    with_shape,
)
from torch_mlir_fixup.facts.values import Array

_WITHIN_TABLES = "its positions must lie within its rotary tables"


def angles_at(positions: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor]:
    """The tables' rows for [batch, positions], with an axis for the heads."""
    rows = checked_indices(positions, cos.size(0), _WITHIN_TABLES)
    return cos.take(rows, 0)[:, None], sin.take(rows, 0)[:, None]


def rotated(x: Tensor, cos: Tensor, sin: Tensor, is_interleaved: bool) -> Tensor:
    """The first features turn, a pair for each angle."""
    count = cos.size(3)
    width, axis = 2 * count, 4 if is_interleaved else 3
    turning = x if has_same_dims(x, [*x.shape[:3], width]) else x[..., :width]
    pairs = turning.split_axis(3, count, 2) if is_interleaved else turning.split_axis(3, 2, count)
    cos, sin = (op.Unsqueeze(angles, [axis]) for angles in (cos, sin))
    # One formula for both members of a pair makes one kernel, and no copy.
    signed = sin * along(tensor([-1, 1], x.dtype), axis, 5)
    turned = (pairs * cos + pairs.take([1, 0], axis) * signed).flatten(3)
    if turned.dims[3] == x.dims[3]:
        return turned
    return concat([turned, x[..., width:]], 3).reshape(*x.shape)


def _with_row_length(table: Tensor, length: int) -> Tensor:
    """onnxruntime steps through a wider table as if its rows had this length."""
    if table.dims[1] == length:
        return table
    return table.flatten()[: table.size(0) * length].reshape(table.size(0), length)


def _heads_and_tables(
    x: Tensor, cos: Tensor, sin: Tensor, count: int, turning: int, is_packed: int
) -> tuple[Tensor, Tensor, Tensor]:
    """`turning` is how many features of a head turn, and 0 for all."""
    require_rank(cos, "table of cosines", 2)
    require(turning % 2 == 0, "it turns an odd number of features")
    require(count or not turning, "it has rotary_embedding_dim without num_heads")
    rows, pairs = cos.shape
    sin = with_shape(sin, "table of sines", rows, pairs)
    heads = x if x.rank == 4 else by_head(x, count or maximum(x.size(-1) // maximum(2 * pairs, 1), 1))
    length, width = heads.shape[2:]
    if not is_packed:
        check_operands(length <= rows, "it must not be longer than its rotary tables")
    fits = 2 * pairs == width
    if turning:
        fits = all_of(turning <= width, any_of(2 * pairs == turning, pairs == width // 2))
    check_operands(fits, "its rotary tables must have a column for each pair of features")
    if turning:
        cos, sin = (_with_row_length(table, turning // 2) for table in (cos, sin))
    return heads, cos, sin


def _each_position(positions: Tensor, heads: Tensor, rows: Size) -> Tensor:
    batch, _, length, _ = heads.shape
    if positions.rank > 1:
        return with_shape(positions, "positions", batch, length)
    first = single(positions, "first position")
    check_operands((first >= 0) & (first <= rows - length), _WITHIN_TABLES)
    return (first + arange(length))[None]


@decomposes(MS + "RotaryEmbedding", because=BECAUSE)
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
    """onnxruntime does not use `scale`."""
    heads, cos, sin = _heads_and_tables(x, cos, sin, num_heads, rotary_embedding_dim, is_packed_batching)
    cos, sin = angles_at(_each_position(positions, heads, cos.size(0)), cos, sin)
    result = rotated(heads, cos, sin, interleaved == 1)
    return result if x.rank == 4 else merged(result)


def _stream_of_each_pair(sections: Sequence[int], layout: int) -> Array:
    """0 for time, 1 for height and 2 for width: in three runs, or by turns while each has pairs left."""
    require(len(sections) == 3 and min(sections) >= 0, "its mrope_section is not three lengths")
    require(layout in (0, 1), f"its mrope_layout is {layout}")
    if layout == 0:
        return np.repeat(np.arange(3), sections)
    turns, streams = np.divmod(np.arange(sum(sections)), 3)
    return np.where(turns < np.take(sections, streams), streams, 0)


@decomposes(MS + "MRotaryEmbedding", because=BECAUSE)
def multimodal_rotary_embedding(
    x: Tensor,
    positions: Tensor,
    cos: Tensor,
    sin: Tensor,
    *,
    mrope_section: Sequence[int],
    mrope_layout: int = 0,
    interleaved: int = 0,
    is_packed_batching: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
    scale: float = 1.0,
) -> Tensor:
    """A token has three positions, and each pair of features turns by one of them."""
    streams = _stream_of_each_pair(mrope_section, mrope_layout)
    require(num_heads or x.rank == 4, "it lacks num_heads")
    check_operands(cos.size(-1) == len(streams), "its sections must add up to the width of its rotary tables")
    require(rotary_embedding_dim in (0, 2 * len(streams)), "its sections do not fit rotary_embedding_dim")
    heads, cos, sin = _heads_and_tables(x, cos, sin, num_heads, rotary_embedding_dim, is_packed_batching)
    positions = with_shape(positions, "positions", 3, heads.size(0), heads.size(2))
    rows = checked_indices(positions, cos.size(0), _WITHIN_TABLES).move_axis(0, -1).take(streams, 2)
    places = rows[:, None] * len(streams) + np.arange(len(streams))
    cos, sin = (table.flatten().take(places, 0) * scale for table in (cos, sin))
    result = rotated(heads, cos, sin, interleaved == 1)
    return result if x.rank == 4 else merged(result)
