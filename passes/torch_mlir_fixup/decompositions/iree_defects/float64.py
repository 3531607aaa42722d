"""Functions of float64. IREE leaves them to a C library, which its modules do not have."""

from __future__ import annotations

import math

import numpy as np

from torch_mlir_fixup.build.floats import (
    bounded,
    leading_half,
    log1p,
    nearest_integer,
    normalized,
    polynomial,
    times_power_of_two,
    with_sign_of,
)
from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.build.tracing import op_name
from torch_mlir_fixup.decompositions import decomposes, op, require

_BECAUSE = "IREE cannot link this function of float64"
_NAME = "float64-functions"
# The logarithm of 2 in two parts. The first has so few bits that its multiples are exact.
_LOG_2_HIGH = 2977044471 / 2**32
_LOG_2_LOW = 1.9082149292705877e-10
# Exp is 0 or infinite beyond it.
_EXP_LIMIT = 800


def _require_float64(x: Tensor) -> None:
    require(x.dtype == "f64", "it is not of float64")


@decomposes("Floor", "Ceil", "Round", because=_BECAUSE, name=_NAME)
def rounding(x: Tensor) -> Tensor:
    _require_float64(x)
    has_fraction = abs(x) < 2.0**52
    integer = op.Where(has_fraction, x, 0).to("si64")
    whole = integer.to("f64")
    if op_name() == "Round":
        gap = abs(x - whole)
        goes_outwards = (gap > 0.5) | ((gap == 0.5) & (integer / 2 * 2 != integer))
    else:
        goes_outwards = x < whole if op_name() == "Floor" else x > whole
    result = op.Where(goes_outwards, abs(whole) + 1, abs(whole))
    return op.Where(has_fraction, with_sign_of(x, result), x)


@decomposes("Exp", because=_BECAUSE, name=_NAME)
def exp(x: Tensor) -> Tensor:
    _require_float64(x)
    return op.Where(op.IsNaN(x), x, _exp_of_sum(x, 0))


def _exp_of_sum(x: Tensor, small: Tensor | float) -> Tensor:
    excess, exponent = _exp_in_parts(x, small)
    return times_power_of_two(1 + excess, exponent)


def _exp_in_parts(x: Tensor, small: Tensor | float) -> tuple[Tensor, Tensor]:
    """`exp(x + small)` is `(1 + excess) * 2**exponent`."""
    x = bounded(x, _EXP_LIMIT)
    exponent = nearest_integer(x * (1 / math.log(2)))
    count = exponent.to("f64")
    rest = (x - count * _LOG_2_HIGH) + (small - count * _LOG_2_LOW)
    terms = [1 / math.factorial(index) for index in range(2, 14)]
    return rest + rest * rest * polynomial(rest, terms), exponent


@decomposes("Log", because=_BECAUSE, name=_NAME)
def log(x: Tensor) -> Tensor:
    _require_float64(x)
    high, low = _log_in_parts(x)
    return _with_edges_of_log(x, high + low)


def _with_edges_of_log(x: Tensor, result: Tensor) -> Tensor:
    result = op.Where(x == 0, -np.inf, op.Where(x < 0, np.nan, result))
    return op.Where(x < np.inf, result, x)


def _log_in_parts(x: Tensor) -> tuple[Tensor, Tensor]:
    """The leading half of the logarithm, and the rest. The factor's is twice the Atanh of `ratio`."""
    factor, exponent = normalized(x)
    count, excess = exponent.to("f64"), factor - 1
    ratio = excess / (factor + 1)
    ratio_high, excess_high = leading_half(ratio), leading_half(excess)
    missing = excess - 2 * ratio_high - ratio_high * excess_high - ratio_high * (excess - excess_high)
    square = ratio * ratio
    tail = ratio * square * polynomial(square, [2 / index for index in range(3, 27, 2)])
    small = 2 * missing / (factor + 1) + tail + count * _LOG_2_LOW
    high = leading_half(count * _LOG_2_HIGH + 2 * ratio_high + small)
    return high, count * _LOG_2_HIGH - high + 2 * ratio_high + small


def power_of_magnitude(size: Tensor, exponent: Tensor) -> Tensor:
    """Exp magnifies the error of its argument, so the product with the logarithm is kept in two parts."""
    high, low = _log_in_parts(size)
    # A larger exponent takes every base but 1 out of range as well.
    finite = bounded(exponent, 2.0**70)
    leading = leading_half(finite)
    small = (finite - leading) * high + finite * low
    product = op.Where((size > 0) & (size < np.inf), leading * high, finite * _with_edges_of_log(size, high))
    result = _exp_of_sum(product, bounded(small, 0.01))
    return op.Where(op.IsNaN(product) | op.IsNaN(exponent), np.nan, result)


@decomposes("Tanh", because=_BECAUSE, name=_NAME)
def tanh(x: Tensor) -> Tensor:
    _require_float64(x)
    excess, exponent = _exp_in_parts(bounded(2 * abs(x), 50), 0)
    grown = times_power_of_two(1 + excess, exponent)
    less_one = op.Where(exponent == 0, excess, grown - 1)
    return op.Where(op.IsNaN(x), x, with_sign_of(x, less_one / (less_one + 2)))


@decomposes("Sigmoid", because=_BECAUSE, name=_NAME)
def sigmoid(x: Tensor) -> Tensor:
    _require_float64(x)
    decay = exp(-abs(x))
    return op.Where(x < 0, decay, 1) / (1 + decay)


@decomposes("Softplus", "Mish", because=_BECAUSE, name=_NAME)
def softplus(x: Tensor) -> Tensor:
    _require_float64(x)
    result = op.Where(x > 0, x, 0) + log1p(exp(-abs(x)))
    return result if op_name() == "Softplus" else x * tanh(result)


@decomposes("Gelu", because=_BECAUSE, name=_NAME)
def gelu(x: Tensor, *, approximate: str) -> Tensor:
    _require_float64(x)
    require(approximate == "tanh", "onnxruntime has no Erf of float64")
    # ONNX's function body has these two constants in float32.
    factor, cubic = math.sqrt(np.float32(2 / math.pi)), float(np.float32(0.044715))
    return 0.5 * x * (1 + tanh(factor * (x + cubic * x * x * x)))


@decomposes("Elu", "Selu", "Celu", because=_BECAUSE, name=_NAME)
def exponential_unit(x: Tensor, *, alpha: float, gamma: float = 1.0507009873554805) -> Tensor:
    _require_float64(x)
    result = op.Where(x < 0, alpha * (exp(x / alpha if op_name() == "Celu" else x) - 1), x)
    return result * float(np.float32(gamma)) if op_name() == "Selu" else result


@decomposes("Softmax", "LogSoftmax", because=_BECAUSE, name=_NAME)
def softmax(x: Tensor, *, axis: int) -> Tensor:
    _require_float64(x)
    return spelt_out_softmax(x, axis)


def spelt_out_softmax(x: Tensor, axis: int) -> Tensor:
    shifted = x - x.max(axis, keepdims=True)
    weights = op.Exp(shifted)
    total = weights.sum(axis, keepdims=True)
    return weights / total if op_name() == "Softmax" else shifted - op.Log(total)
