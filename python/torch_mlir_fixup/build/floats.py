"""Pieces of elementary functions. Each stays right if a compiler fuses a product with a sum."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from torch_mlir_fixup.build.tensors import Tensor, op, tensor

_LARGEST_HALF_EXPONENT = 600
# To add 1 changes no float32 or float64 above this.
SWALLOWS_ONE = 2.0**100


def polynomial(x: Tensor, coefficients: Sequence[float]) -> Tensor:
    """The constant term comes first."""
    result = x * coefficients[-1] + coefficients[-2]
    for coefficient in reversed(coefficients[:-2]):
        result = result * x + coefficient
    return result


def unfused(product: Tensor) -> Tensor:
    """The same product, which is rounded before a sum takes it. A compiler would fuse the two."""
    return op.Where(product > SWALLOWS_ONE, product + 1, product)


def bounded(x: Tensor, limit: float) -> Tensor:
    """`x` clamped to `limit` on both sides. NaN becomes `limit`, so a cast to integers is safe."""
    return op.Where(x < limit, op.Where(x > -limit, x, -limit), limit)


def with_sign_of(x: Tensor, magnitude: Tensor) -> Tensor:
    """An odd function of `x`, from its value at `abs(x)`. A zero keeps its sign."""
    return op.Where(x == 0, x, op.Where(x < 0, -magnitude, magnitude))


def log1p(x: Tensor) -> Tensor:
    """The quotient makes up for the digits of `x` that the sum loses."""
    total = 1 + x
    correction = op.Where(total < np.inf, x / (total - 1), 1)
    return op.Where(total == 1, x, op.Log(total) * correction)


def nearest_integer(x: Tensor) -> Tensor:
    """As int64, for a finite `x`. A tie may go either way."""
    return op.Where(x < 0, x - 0.5, x + 0.5).to("si64")


def times_power_of_two(x: Tensor, exponent: Tensor) -> Tensor:
    """For float64, and an int64 exponent within 1,200 of zero. Two factors reach further than one."""
    powers = tensor(np.exp2(np.arange(-_LARGEST_HALF_EXPONENT, _LARGEST_HALF_EXPONENT + 1.0)))
    half = exponent / 2
    first = powers.take(half + _LARGEST_HALF_EXPONENT, 0)
    return x * first * powers.take(exponent - half + _LARGEST_HALF_EXPONENT, 0)


def normalized(x: Tensor) -> tuple[Tensor, Tensor]:
    """A positive, finite float64 as a factor between 0.7 and 1.42, and an exponent of two."""
    # The sixteenth root of every float64 is a float32, whose logarithm is good enough.
    root = op.Sqrt(op.Sqrt(op.Sqrt(op.Sqrt(x)))).to("f32")
    exponent = nearest_integer(bounded(op.Log(root) * (16 / math.log(2)), 1100))
    return times_power_of_two(x, 0 - exponent), exponent


def leading_half(x: Tensor) -> Tensor:
    """A float64 rounded to 26 bits. The product of two such numbers is exact."""
    shifted = x * 2.0**27
    return (shifted + x) - shifted
