"""BERT's first layer: the sum of three embeddings, and a layer norm."""

from __future__ import annotations

from torch_mlir_fixup.build.arrays import arange, full
from torch_mlir_fixup.build.indices import checked_indices
from torch_mlir_fixup.build.tensors import Size, Tensor, tensor
from torch_mlir_fixup.decompositions import decomposes, require
from torch_mlir_fixup.decompositions.foreign.microsoft.fused import BECAUSE
from torch_mlir_fixup.decompositions.foreign.microsoft.normalization import scaled_and_shifted
from torch_mlir_fixup.decompositions.foreign.microsoft.operands import (
    MS,
    keep_shape,
    require_rank,
    with_shape,
)
from torch_mlir_fixup.decompositions.foreign.microsoft.quantized import dequantized
from torch_mlir_fixup.decompositions.standard.normalization import standardized


def _rows(table: Tensor, ids: Tensor, kind: str, width: Size) -> Tensor:
    require_rank(table, f"table of {kind}s", 2)
    table = with_shape(table, f"table of {kind}s", table.size(0), width)
    return table[checked_indices(ids, table.size(0), f"each {kind} id must lie within its table")]


def _embeddings(
    tokens: Tensor,
    positions: Tensor | None,
    segments: Tensor | None,
    word_table: Tensor,
    position_table: Tensor,
    segment_table: Tensor | None,
) -> list[Tensor]:
    """Those of the words, of the positions and, if they have a table, of the segments."""
    require_rank(tokens, "tokens", 2)
    require(segments is None or segment_table is not None, "its segments have no table")
    length, width = tokens.size(1), word_table.size(-1)
    keep_shape(positions, "positions", tokens.shape, [1, length])
    found = [
        _rows(word_table, tokens, "token", width),
        _rows(position_table, arange(length) if positions is None else positions, "position", width),
    ]
    if segment_table is not None:
        ids = tensor(0) if segments is None else with_shape(segments, "segments", *tokens.shape)
        found.append(_rows(segment_table, ids, "segment", width))
    return found


def _lengths(mask: Tensor | None, tokens: Tensor) -> Tensor:
    if mask is None:
        return full([tokens.size(0)], 0, "si32")
    return (with_shape(mask, "mask", *tokens.shape) == 1).to("si32").sum(1)


@decomposes(MS + "EmbedLayerNormalization", because=BECAUSE)
def embed_layer_normalization(
    tokens: Tensor,
    segments: Tensor | None,
    word_table: Tensor,
    position_table: Tensor,
    segment_table: Tensor | None,
    scale: Tensor,
    shift: Tensor,
    mask: Tensor | None,
    positions: Tensor | None,
    *,
    epsilon: float = 1e-12,
    mask_index_type: int = 1,
) -> tuple[Tensor, Tensor, Tensor]:
    words, *others = _embeddings(tokens, positions, segments, word_table, position_table, segment_table)
    total = sum(others, words)
    result = scaled_and_shifted(standardized(total, [-1], epsilon)[0], scale, shift)
    return result, _lengths(mask, tokens), total


@decomposes(MS + "QEmbedLayerNormalization", because=BECAUSE)
def q_embed_layer_normalization(
    tokens: Tensor,
    segments: Tensor | None,
    word_table: Tensor,
    position_table: Tensor,
    segment_table: Tensor | None,
    scale: Tensor,
    shift: Tensor,
    mask: Tensor | None,
    *parameters: Tensor,
    epsilon: float = 1e-12,
) -> tuple[Tensor, Tensor]:
    """`parameters` are the scales of the three tables, of `scale` and of `shift`, then their zero points."""
    require(len(parameters) == 10, "it lacks scales or zero points")
    require(segments is not None or segment_table is None, "it has a table of segments, and no segments")
    steps, zeros = parameters[:5], parameters[5:]
    rows = _embeddings(tokens, None, segments, word_table, position_table, segment_table)
    words, *others = map(dequantized, rows, steps, zeros)
    scale, shift = map(dequantized, (scale, shift), steps[3:], zeros[3:])
    result = scaled_and_shifted(standardized(sum(others, words), [-1], epsilon)[0], scale, shift)
    return result, _lengths(mask, tokens)
