"""The tree ensembles of `ai.onnx.ml`."""

from __future__ import annotations

from typing import Any

import numpy as np

from torch_mlir_fixup.build.arrays import concat, full, where
from torch_mlir_fixup.build.conditions import check_operands, require
from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.decompositions import decomposes
from torch_mlir_fixup.decompositions.foreign.ml.operands import (
    LACKING,
    NUMBERS,
    Integers,
    Strings,
    class_labels,
    integers,
    require_type,
    without_string_labels,
)
from torch_mlir_fixup.decompositions.foreign.ml.scores import (
    TRANSFORMS,
    both_classes,
    first_largest,
    transformed,
)
from torch_mlir_fixup.decompositions.foreign.ml.tree_formats import (
    Attributes,
    forest_by_ids,
    forest_by_places,
    real_numbers,
)
from torch_mlir_fixup.decompositions.foreign.ml.tree_walk import Walk
from torch_mlir_fixup.facts.values import Array

_AGGREGATES = ("AVERAGE", "SUM", "MIN", "MAX")


@decomposes("ai.onnx.ml.TreeEnsemble", because=LACKING)
def tree_ensemble(x: Tensor, *, aggregate_function: int = 1, post_transform: int = 0, **attrs: Any) -> Tensor:
    require_type(x, "f32", "f64")
    require(
        aggregate_function in range(len(_AGGREGATES)), f"there is no aggregate_function {aggregate_function}"
    )
    require(post_transform in range(len(TRANSFORMS)), f"there is no post_transform {post_transform}")
    walk = Walk(forest_by_places(attrs, _precision(x)), x)
    return transformed(walk.scores(_AGGREGATES[aggregate_function]), TRANSFORMS[post_transform])


@decomposes("ai.onnx.ml.TreeEnsembleRegressor", because=LACKING)
def tree_ensemble_regressor(
    x: Tensor, *, n_targets: int, aggregate_function: str = "SUM", post_transform: str = "NONE", **attrs: Any
) -> Tensor:
    require_type(x, "f32", "f64")
    walk = Walk(forest_by_ids(attrs, "target", n_targets, _precision(x)), x)
    scores, bases = walk.scores(aggregate_function), real_numbers(attrs, "base_values", _precision(x))
    require(len(bases) in (0, n_targets), "it needs a base value for each target")
    if len(bases):
        scores = walk.where_scored(scores + bases)
    return transformed(scores, post_transform).to("f32")


@decomposes("ai.onnx.ml.TreeEnsembleClassifier", because=LACKING)
@without_string_labels
def tree_ensemble_classifier(
    x: Tensor,
    *,
    classlabels_int64s: Integers = (),
    classlabels_strings: Strings = (),
    post_transform: str = "NONE",
    **attrs: Any,
) -> tuple[Tensor, Tensor]:
    classlabels_int64s = class_labels(classlabels_int64s, classlabels_strings)
    require_type(x, *NUMBERS)
    count = len(classlabels_int64s)
    walk = Walk(forest_by_ids(attrs, "class", count, _precision(x)), x)
    bases = real_numbers(attrs, "base_values", _precision(x))
    if count == 2:
        return _two_classes(walk, bases, classlabels_int64s, post_transform, attrs)
    require(len(bases) in (0, count), "it needs a base value for each class")
    scores = walk.scores() + bases if len(bases) else walk.scores()
    if count == 1:
        # onnxruntime gives 0 or 1 here, whatever the label is.
        labels = (scores[:, 0] > 0).to("si64")
    else:
        # A class without a weight cannot win, unless it has a base value.
        among = None if len(bases) or walk.scores_all else walk.has_score
        if among is not None:
            check_operands(among.to("f32").sum(1) > 0, "a leaf must give a weight to some class")
        labels = integers(classlabels_int64s).take(first_largest(scores, among), 0)
    return labels, transformed(scores, post_transform).to("f32")


def _two_classes(
    walk: Walk, bases: Array, labels: Integers, transform: str, attrs: Attributes
) -> tuple[Tensor, Tensor]:
    """onnxruntime guesses from the weights whether they are probabilities or margins, and of which class."""
    require(len(bases) <= 2, "it has more base values than classes")
    scores, has_first, has_second = walk.scores(), walk.has_score_for(0), walk.has_score_for(1)
    first, second, zeros = scores[:, :1], scores[:, 1:], full([scores.size(0), 1], 0, scores.dtype)
    if len(bases) == 2:
        second = first + bases[1]
        first = where(has_second, -second, first + bases[0])
    elif len(bases) == 1:
        first = first + bases[0]
    first, second = where(has_first, first, zeros), where(has_second, second, zeros)

    weighs_one_class = len(set(attrs["class_ids"])) == 1
    is_probability = weighs_one_class and real_numbers(attrs, "class_weights", bases.dtype).min() >= 0
    is_second = where(has_second, second, first)[:, 0] > (0.5 if is_probability else 0)
    # With weights for both classes, onnxruntime gives 0 or 1, whatever the labels are.
    chosen = integers(labels if weighs_one_class else (0, 1)).take(is_second.to("si64"), 0)

    pair = transformed(concat([first, second], 1), transform).to("f32")
    if len(bases) == 2 or has_second is True:
        return chosen, pair
    require(
        weighs_one_class or not len(bases), "onnxruntime may leave the score of its second class unwritten"
    )
    return chosen, where(has_second, pair, both_classes(first, transform, is_probability))


def _precision(x: Tensor) -> Any:
    return np.float64 if x.dtype == "f64" else np.float32
