"""The linear models of `ai.onnx.ml`."""

from __future__ import annotations

import numpy as np

from torch_mlir_fixup.build.conditions import require
from torch_mlir_fixup.build.tensors import Tensor, op, tensor
from torch_mlir_fixup.decompositions import decomposes
from torch_mlir_fixup.decompositions.foreign.ml.operands import (
    LACKING,
    NUMBERS,
    Floats,
    Integers,
    Strings,
    as_rows,
    class_labels,
    floats,
    integers,
    require_type,
    with_features,
    without_string_labels,
)
from torch_mlir_fixup.decompositions.foreign.ml.scores import both_classes, first_largest, transformed
from torch_mlir_fixup.facts.values import Array


@decomposes("ai.onnx.ml.LinearRegressor", because=LACKING)
def linear_regressor(
    x: Tensor,
    *,
    coefficients: Floats,
    intercepts: Floats = (),
    targets: int = 1,
    post_transform: str = "NONE",
) -> Tensor:
    require_type(x, "f32")
    scores = dot_products(x, coefficients, targets)
    # onnxruntime ignores any other number of them.
    if len(intercepts) == targets:
        scores = scores + floats(intercepts)
    return transformed(scores, post_transform)


@decomposes("ai.onnx.ml.LinearClassifier", because=LACKING)
@without_string_labels
def linear_classifier(
    x: Tensor,
    *,
    coefficients: Floats,
    intercepts: Floats = (),
    classlabels_ints: Integers = (),
    classlabels_strings: Strings = (),
    multi_class: int = 0,
    post_transform: str = "NONE",
) -> tuple[Tensor, Tensor]:
    """onnxruntime ignores `multi_class`."""
    classlabels_ints = class_labels(classlabels_ints, classlabels_strings)
    require_type(x, *NUMBERS)
    count, labels = len(intercepts), integers(classlabels_ints)
    require(count > 0, "it has no intercepts")
    require(len(classlabels_ints) == max(count, 2), "it needs one label for each class")
    scores = dot_products(x, coefficients, count) + floats(intercepts)
    if count == 1:
        chosen = op.Where(scores[:, 0] > 0, labels[1], labels[0])
        return chosen, both_classes(scores, post_transform, is_probability=True)
    return labels.take(first_largest(scores), 0), transformed(scores, post_transform)


def dot_products(x: Tensor, vectors: Floats, count: int) -> Tensor:
    """Of each row with each of `count` vectors, which lie end to end."""
    rows, matrix = rows_and_vectors(x, vectors, count)
    return rows @ tensor(matrix.T.copy())


def rows_and_vectors(x: Tensor, vectors: Floats, count: int) -> tuple[Tensor, Array]:
    """Both as float32 matrices of one width."""
    require(
        0 < count <= len(vectors) and not len(vectors) % count, f"its numbers do not make {count} vectors"
    )
    matrix = np.array(vectors, np.float32).reshape(count, -1)
    return with_features(as_rows(x), matrix.shape[1]).to("f32"), matrix
