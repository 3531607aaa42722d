"""From the raw scores of a model, a row for each input, to labels and probabilities."""

from __future__ import annotations

import math

import numpy as np

from torch_mlir_fixup.build.arrays import concat
from torch_mlir_fixup.build.conditions import require
from torch_mlir_fixup.build.tensors import Tensor, op, tensor

# In the order in which onnxruntime numbers them. ONNX's text has the second and the third swapped.
TRANSFORMS = ("NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO", "PROBIT")
_NEARLY_ZERO = 1e-7
_WINITZKI = 0.147


def transformed(scores: Tensor, transform: str) -> Tensor:
    """onnxruntime applies only PROBIT to a single column, and computes every transform in float32."""
    _require_known(transform)
    if transform == "NONE" or (scores.static_size(1) == 1 and transform != "PROBIT"):
        return scores
    narrow = scores.to("f32")
    if transform == "PROBIT":
        result = _probit(narrow)
    elif transform == "LOGISTIC":
        result = op.Sigmoid(narrow)
    elif transform == "SOFTMAX":
        result = op.Softmax(narrow, axis=1)
    else:
        result = _softmax_without_zeros(narrow)
    return result.to(scores.dtype)


def both_classes(score: Tensor, transform: str, is_probability: bool) -> Tensor:
    """Two columns from one, which holds the probability or the margin of the second class."""
    _require_known(transform)
    require(transform != "PROBIT", "with PROBIT, onnxruntime leaves the scores of one class unwritten")
    if transform == "LOGISTIC":
        return op.Sigmoid(concat([-score, score], 1).to("f32"))
    return concat([1 - score if is_probability else -score, score], 1).to("f32")


def first_largest(scores: Tensor, among: Tensor | None = None) -> Tensor:
    """The first column with the largest score. As in onnxruntime, a NaN wins only in column 0."""
    count = scores.static_size(1)
    assert count
    takes_part = ~op.IsNaN(scores) if among is None else among
    largest = op.Where(takes_part, scores, -math.inf).max(1, keepdims=True)
    wins = takes_part & (scores == largest)
    if among is None:
        wins = wins | op.IsNaN(scores[:, :1])
    return op.Where(wins, tensor(np.arange(count)), count - 1).min(1)


def _require_known(transform: str) -> None:
    require(transform in TRANSFORMS, f"there is no post_transform '{transform}'")


def _softmax_without_zeros(scores: Tensor) -> Tensor:
    largest = op.Where(op.IsNaN(scores), -math.inf, scores).max(1, keepdims=True)
    counts = abs(scores) > _NEARLY_ZERO
    powers = op.Exp(scores - largest)
    total = op.Where(counts, powers, 0).sum(1, keepdims=True)
    return op.Where(counts, powers, scores * op.Exp(-largest)) / total


def _probit(chance: Tensor) -> Tensor:
    """By Winitzki's approximation of the inverse error function, which onnxruntime uses."""
    centred = 2 * chance - 1
    logarithm = op.Log((1 - centred) * (1 + centred))
    middle = 2 / (3.14159 * _WINITZKI) + logarithm / 2
    size = op.Sqrt(op.Sqrt(middle * middle - logarithm / _WINITZKI) - middle) * math.sqrt(2)
    return op.Where(centred < 0, -size, size)
