"""Functions of floats. The exporters' formulas overflow, cancel, or lose a NaN."""

from __future__ import annotations

import math
from typing import Any

import torch

from torch_mlir_fixup.frontends.pytorch.translations.values import Value, floating, known, promoted, where

_NO_REDUCTION, _MEAN = 0, 1


def log1p(x: Value) -> Value:
    """The last factor undoes the rounding of 1 + x."""
    x = floating(x)
    rounded = x + 1
    corrected = rounded.op("Log") * (x / (rounded - 1))
    return where(rounded.equals(1) | x.equals(math.inf), x, corrected)


def expm1(x: Value) -> Value:
    """Near 0, by e^x - 1 = 2t / (1 - t) with t = tanh(x / 2)."""
    x = floating(x)
    t = (x * 0.5).op("Tanh")
    return where(abs(x) < 0.5, (t + t) / (-t + 1), x.op("Exp") - 1)


def log_sigmoid(x: Value) -> Value:
    return x.op("Min", 0) - log1p((-abs(x)).op("Exp"))


def softplus(x: Value, beta: Value, threshold: Value) -> Value:
    scaled = x * known(beta)
    return where(scaled > known(threshold), x, scaled.op("Softplus") / known(beta))


def logaddexp(a: Value, b: Value, log_of_base: float = 1.0) -> Value:
    a, b = promoted(a, b)
    # Two equal infinities have no difference.
    distance = where(a.equals(b), 0, abs(a - b))
    return a.op("Max", b) + log1p((distance * -log_of_base).op("Exp")) / log_of_base


def logaddexp2(a: Value, b: Value) -> Value:
    return logaddexp(a, b, math.log(2))


def logit(x: Value, eps: Any = None) -> Value:
    x = floating(x)
    if (low := known(eps)) is not None and low >= 0:
        x = where(x < low, low, where(x > 1 - low, 1 - low, x))
    return (x / (-x + 1)).op("Log")


def atan2(y: Value, x: Value) -> Value:
    y, x = map(floating, promoted(y, x))
    # Two zeros or two infinities have no quotient.
    slope = where(y.equals(0) & x.equals(0), 0, where(abs(y).equals(abs(x)), 1, abs(y / x)))
    angle = slope.op("Atan")
    angle = where(_has_sign_bit(x), -angle + math.pi, angle)
    return where(_has_sign_bit(y), -angle, angle)


def _has_sign_bit(x: Value) -> Value:
    return (x < 0) | (x.like(1) / x < 0)


def xlogy(x: Value, y: Value) -> Value:
    x, y = map(floating, promoted(x, y))
    return where(x.equals(0) & ~y.is_nan(), 0, x * y.op("Log"))


def heaviside(x: Value, at_zero: Value) -> Value:
    return where(x.equals(0), at_zero, (x > 0).to(x.dtype))


def hardshrink(x: Value, bound: Value) -> Value:
    return where((abs(x) > known(bound)) | x.is_nan(), x, 0)


def softshrink(x: Value, bound: Value) -> Value:
    return x - x.op("Clip", -known(bound), known(bound))


def cosine_similarity(a: Value, b: Value, dim: Value, eps: Value) -> Value:
    """`eps` bounds each norm, and not their product."""
    a, b = map(floating, promoted(a, b))
    axes = [known(dim)]

    def unit(x: Value, other: Value) -> Value:
        x = x.op("Expand", other.shape())
        return x / (x * x).sum(axes, keepdim=True).op("Sqrt").op("Max", known(eps))

    return (unit(a, b) * unit(b, a)).sum(axes)


def binary_cross_entropy_with_logits(
    x: Value, target: Value, weight: Value | None, pos_weight: Value | None, reduction: Value
) -> Value:
    log_probability = log_sigmoid(x)
    if pos_weight:
        log_probability = log_probability * ((pos_weight - 1) * target + 1)
    loss = (-target + 1) * x - log_probability
    return _reduced(loss * weight if weight else loss, reduction)


def kl_div(x: Value, target: Value, reduction: Value, log_target: Value) -> Value:
    loss = target.op("Exp") * (target - x) if known(log_target) else xlogy(target, target) - target * x
    return _reduced(loss, reduction)


def _reduced(loss: Value, reduction: Value) -> Value:
    if known(reduction) == _NO_REDUCTION:
        return loss
    return loss.op("ReduceMean", keepdims=0) if known(reduction) == _MEAN else loss.sum([])


def add_product(addend: Value, a: Value, b: Value, beta: Value, alpha: Value) -> Value:
    """With a `beta` of 0 the addend is not read, and is often uninitialised."""
    if beta.known != 0:
        return a.graph.stock(addend, a, b, beta, alpha)
    factor: float = known(alpha)
    return a.op("MatMul", b) * factor


def linspace(start: Value, end: Value, steps: Value, *options: Any) -> Value:
    """The exporter divides by `steps - 1`."""
    points = start.graph.stock(start, end, steps, *options)
    return where(steps.equals(1), start.op("CastLike", points).untyped(), points)


def bucketize(x: Value, boundaries: Value, *options: Any) -> Value:
    """A NaN lies above all boundaries."""
    if floating(x) is x:
        buckets = x.graph.stock(x, boundaries, *options)
        return where(x.is_nan(), boundaries.size(0).to(buckets.dtype or torch.int64), buckets)
    return x.graph.stock(x, boundaries, *options)
