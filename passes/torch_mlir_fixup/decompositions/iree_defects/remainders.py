"""The exact remainder of floats. A rounded quotient, times the divisor, may miss by the whole divisor."""

from __future__ import annotations

import numpy as np

from torch_mlir_fixup.build.floats import normalized, times_power_of_two, with_sign_of
from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.decompositions import decomposes, op, require

# The exponents of two float64 differ by less than 2**11.
_BITS_OF_A_GAP = 11


@decomposes("Mod", because="torch-mlir rounds the quotient, and IREE cannot link a remainder of float64")
def exact_remainder(a: Tensor, b: Tensor, *, fmod: int) -> Tensor:
    require(a.dtype == "f64" or (a.dtype == "f32" and fmod), "it is of integers, or exact as it is")
    # Without `fmod`, torch-mlir takes the C library's remainder, which IREE has for float32.
    size = op.Mod(abs(a), abs(b)) if a.dtype == "f32" else _remainder_of_float64(abs(a), abs(b))
    result = op.Where(op.IsNaN(size), size, with_sign_of(a, size))
    if fmod:
        return result
    return op.Where((size > 0) & ((a < 0) ^ (b < 0)), result + b, result)


def _remainder_of_float64(a: Tensor, b: Tensor) -> Tensor:
    """Both are integers times powers of two, and the gap between those powers is bridged by squaring."""
    is_defined = (a < np.inf) & (b > 0)
    is_reduced = is_defined & (a >= b)
    (dividend, high), (divisor, low) = (_as_integer(op.Where(is_reduced, x, 1)) for x in (a, b))
    gap = op.Max(high - low, 0)
    power = op.Min(divisor, 1)
    for bit in reversed(range(_BITS_OF_A_GAP)):
        is_set = gap >= 2**bit
        gap = op.Where(is_set, gap - 2**bit, gap)
        power = _product_modulo(power, op.Where(is_set, power + power, power), divisor)
    rest = _product_modulo(dividend, power, divisor).to("f64") * 2.0**-53
    return op.Where(is_reduced, times_power_of_two(rest, low), op.Where(is_defined, a, np.nan))


def _as_integer(x: Tensor) -> tuple[Tensor, Tensor]:
    """The digits, from 2**53 up to 2**54, and the exponent of the leading one."""
    factor, exponent = normalized(x)
    is_short = factor < 1
    digits = op.Where(is_short, factor + factor, factor) * 2.0**53
    return digits.to("si64"), op.Where(is_short, exponent - 1, exponent)


def _product_modulo(a: Tensor, b: Tensor, modulus: Tensor) -> Tensor:
    """The quotient in floats is off by a few units, so the wrapped difference is small, and exact."""
    quotient = (a.to("f64") * b.to("f64") / modulus.to("f64")).to("si64")
    rest = a * b - quotient * modulus
    rest = rest - (rest.to("f64") / modulus.to("f64")).to("si64") * modulus
    rest = op.Where(rest < 0, rest + modulus, rest)
    rest = op.Where(rest < 0, rest + modulus, rest)
    return op.Where(rest < modulus, rest, rest - modulus)
