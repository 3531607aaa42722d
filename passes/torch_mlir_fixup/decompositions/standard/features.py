"""Classical feature extraction."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from torch_mlir_fixup.build.arrays import arange, concat, full, maximum, pad
from torch_mlir_fixup.build.tensors import Tensor, tensor
from torch_mlir_fixup.decompositions import decomposes, op


@decomposes("TfIdfVectorizer", because="torch-mlir takes a dynamic size for -1")
def tf_idf_vectorizer(
    x: Tensor,
    *,
    mode: str,
    min_gram_length: int,
    max_gram_length: int,
    max_skip_count: int,
    ngram_counts: Sequence[int],
    ngram_indexes: Sequence[int],
    pool_int64s: Sequence[int],
    weights: Sequence[float] = (),
) -> Tensor:
    texts = x.to("si64")[None] if x.rank == 1 else x.to("si64")
    ends, columns = [*ngram_counts[1:], len(pool_int64s)], []
    for length, (start, end) in enumerate(zip(ngram_counts, ends), 1):
        grams = np.array(pool_int64s[start:end], np.int64).reshape(-1, length)
        counts = full([texts.size(0), len(grams)], 0, "f32")
        if len(grams) and min_gram_length <= length <= max_gram_length:
            for gap in range(1, 2 if length == 1 else max_skip_count + 2):
                counts = counts + _occurrences(texts, tensor(grams), gap)
        columns += [counts] if len(grams) else []
    result = concat(columns, 1)
    if mode == "IDF":
        result = op.Min(result, 1)
    if weights and mode != "TF":
        result = result * np.array(weights, np.float32)
    sources = np.full(max(ngram_indexes) + 1, len(ngram_indexes))
    sources[list(ngram_indexes)] = np.arange(len(ngram_indexes))
    result = pad(result, {1: (0, 1)}).take(sources, 1)
    return result[0] if x.rank == 1 else result


def _occurrences(texts: Tensor, grams: Tensor, gap: int) -> Tensor:
    length = grams.size(1)
    starts = arange(maximum(texts.size(1) - (length - 1) * gap, 0))
    seen = texts.take(starts[:, None] + arange(length) * gap, 1)
    return ((seen[:, :, None] != grams).to("si32").sum(3) == 0).to("f32").sum(1)
