"""The support vector machines of `ai.onnx.ml`."""

from __future__ import annotations

from itertools import combinations

import numpy as np

from torch_mlir_fixup.build.arrays import concat, full
from torch_mlir_fixup.build.conditions import require
from torch_mlir_fixup.build.tensors import Tensor, op, tensor
from torch_mlir_fixup.decompositions import decomposes
from torch_mlir_fixup.decompositions.foreign.ml.coupling import coupled
from torch_mlir_fixup.decompositions.foreign.ml.linear import dot_products, rows_and_vectors
from torch_mlir_fixup.decompositions.foreign.ml.operands import (
    LACKING,
    NUMBERS,
    Floats,
    Integers,
    Strings,
    class_labels,
    floats,
    integers,
    require_type,
    without_string_labels,
)
from torch_mlir_fixup.decompositions.foreign.ml.scores import both_classes, first_largest, transformed
from torch_mlir_fixup.facts.values import Array

_LEAST_CHANCE = 1e-7


@decomposes("ai.onnx.ml.SVMRegressor", because=LACKING)
def svm_regressor(
    x: Tensor,
    *,
    coefficients: Floats,
    rho: Floats,
    kernel_params: Floats,
    kernel_type: str = "LINEAR",
    n_supports: int = 0,
    support_vectors: Floats = (),
    one_class: int = 0,
    post_transform: str = "NONE",
) -> Tensor:
    """onnxruntime ignores `post_transform`."""
    require_type(x, "f32")
    require(rho, "it has no rho")
    if n_supports:
        x = _kernel(x, support_vectors, n_supports, kernel_type, kernel_params)
    scores = dot_products(x, coefficients, 1) + rho[0]
    return op.Where(scores > 0, tensor(1.0), -1) if one_class else scores


@decomposes("ai.onnx.ml.SVMClassifier", because=LACKING)
@without_string_labels
def svm_classifier(
    x: Tensor,
    *,
    coefficients: Floats,
    rho: Floats,
    kernel_params: Floats,
    kernel_type: str = "LINEAR",
    vectors_per_class: Integers = (),
    support_vectors: Floats = (),
    prob_a: Floats = (),
    prob_b: Floats = (),
    classlabels_ints: Integers = (),
    classlabels_strings: Strings = (),
    post_transform: str = "NONE",
) -> tuple[Tensor, Tensor]:
    classlabels_ints = class_labels(classlabels_ints, classlabels_strings)
    require_type(x, *NUMBERS)
    count, labels = len(classlabels_ints), integers(classlabels_ints)
    require(count > 1, "it needs two classes or more")
    require(rho and len(prob_a) == len(prob_b), "it needs a rho, and as many prob_a as prob_b")
    if not any(vectors_per_class):
        scores = dot_products(x, coefficients, count) + rho[0]
        chosen = first_largest(scores)
        if count == 2 and not prob_a:
            # onnxruntime takes a high score of either class for a vote for the second.
            best = op.GatherElements(scores, chosen[:, None], axis=1)[:, 0]
            chosen = op.Where(best >= 0.5 if min(coefficients) >= 0 else best > 0, 1, chosen)
        return labels.take(chosen, 0), transformed(scores, post_transform)

    pairs = np.array(list(combinations(range(count), 2)))
    require(
        len(vectors_per_class) == count and min(vectors_per_class) >= 0,
        "it needs a number of vectors for each class",
    )
    require(
        len(rho) == len(pairs) and len(prob_a) in (0, len(pairs)), "it needs numbers for each pair of classes"
    )
    kernels = _kernel(x, support_vectors, sum(vectors_per_class), kernel_type, kernel_params)
    margins = _margins(kernels, coefficients, vectors_per_class, pairs) + floats(rho)
    chosen = labels.take(first_largest(_votes(margins, pairs, count)), 0)
    if prob_a:
        chances = _platt_scaled(margins, prob_a, prob_b)
        return chosen, transformed(coupled(chances, pairs, count), post_transform)
    if count == 2:
        return chosen, both_classes(margins, post_transform, is_probability=post_transform != "NONE")
    return chosen, transformed(margins, post_transform)


def _kernel(x: Tensor, vectors: Floats, count: int, kind: str, parameters: Floats) -> Tensor:
    """A column for each support vector."""
    require(kind in ("LINEAR", "POLY", "RBF", "SIGMOID"), f"there is no kernel '{kind}'")
    require(len(parameters) in (0, 3), "a kernel has three parameters")
    gamma, constant, degree = parameters or (0.0, 0.0, 0.0)
    if kind == "RBF":
        # A product of matrices would be faster, but loses the digits of a small distance.
        rows, matrix = rows_and_vectors(x, vectors, count)
        differences = rows[:, None] - tensor(matrix)
        return op.Exp((differences * differences).sum(2) * -gamma)
    products = dot_products(x, vectors, count)
    if kind == "LINEAR":
        return products
    shifted = products * gamma + constant
    return op.Tanh(shifted) if kind == "SIGMOID" else shifted**degree


def _margins(kernels: Tensor, coefficients: Floats, vectors_per_class: Integers, pairs: Array) -> Tensor:
    """A column for each pair of classes. A vector has a coefficient against each class but its own."""
    count, total = len(vectors_per_class), sum(vectors_per_class)
    require(
        len(coefficients) == (count - 1) * total, "it needs a coefficient for each vector and other class"
    )
    table = np.array(coefficients, np.float32).reshape(count - 1, total)
    ends = np.cumsum(vectors_per_class)
    # Class by class, so that an infinite kernel reaches only the pairs that its vector takes part in.
    parts = [
        kernels[:, int(end - size) : int(end)] @ tensor(table[:, end - size : end].T.copy())
        if size
        else full([kernels.size(0), count - 1], 0, "f32")
        for size, end in zip(vectors_per_class, ends)
    ]
    against, (first, second) = concat(parts, 1), pairs.T
    return against.take(first * (count - 1) + second - 1, 1) + against.take(second * (count - 1) + first, 1)


def _votes(margins: Tensor, pairs: Array, count: int) -> Tensor:
    """A positive margin is a vote for the first class of its pair, and any other for the second."""
    firsts, seconds = np.eye(count, dtype=np.float32)[pairs.T]
    return (margins > 0).to("f32") @ tensor(firsts - seconds) + tensor(seconds.sum(0))


def _platt_scaled(margins: Tensor, slopes: Floats, offsets: Floats) -> Tensor:
    chances = op.Sigmoid(-(margins * floats(slopes) + floats(offsets)))
    chances = op.Where(chances < _LEAST_CHANCE, _LEAST_CHANCE, chances)
    return op.Where(chances > 1 - _LEAST_CHANCE, 1 - _LEAST_CHANCE, chances)
