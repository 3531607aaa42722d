"""Elementary functions of float32, for a scalar or a vector. A NaN stays one."""

from __future__ import annotations

import math
from collections.abc import Sequence

from torch_mlir_fixup.kernels.code import Value, maximum, minimum, select

# A float has no fraction once this is added, and the sum's low bits are the whole number.
_NO_FRACTION = 1.5 * 2**23
# Of the exponent of a float32.
_BIAS = 127
# Fitted by least squares at the Chebyshev nodes within ln(2) / 2 of 0, with a relative error below 4e-9.
_EXP_FACTORS = (1.0, 1.0, 0.499999885, 0.166665179, 0.0416695443, 0.00836898723, 0.00137511503)
# erf(x) / x as a quotient of polynomials in x^2, fitted in the same way up to where erf rounds to 1.
_ERF_END = 3.925
_ERF_ABOVE = (1.12837917, 0.192603169, 0.0556743999, 0.00421025519, 0.000409249184, 6.71806502e-06)
_ERF_BELOW = (1, 0.504023548, 0.117347354, 0.0162558303, 0.00141531239, 7.20505407e-05, 2.56168274e-07)
# The same for tanh.
_TANH_END = 9.02
_TANH_ABOVE = (1, 0.133850048, 0.00350013667, 2.06767718e-05, 1.34349799e-08)
_TANH_BELOW = (1, 0.46718328, 0.0258947465, 0.000329276483, 7.81228017e-07)
# asin(x) / x in x^2, up to x = 1/2.
_ASIN_FACTORS = (1, 0.166667529, 0.0749529794, 0.0454691882, 0.0241886496, 0.042147365)


def _polynomial(x: Value, factors: Sequence[float]) -> Value:
    total = x.like(factors[-1])
    for factor in reversed(factors[:-1]):
        total = x.like(factor).plus_product(total, x)
    return total


def _mantissa_and_exponent(x: Value, bias: int = _BIAS) -> tuple[Value, Value]:
    """e^x as a polynomial, and bits whose low ones are the power of 2 that is missing, plus `bias`."""
    shifted = x.like(_NO_FRACTION + bias).plus_product(x, x.like(math.log2(math.e)))
    whole = shifted - (_NO_FRACTION + bias)
    # The first part of ln 2 is short, so its product is exact.
    rest = x.plus_product(whole, x.like(-0.693359375)).plus_product(whole, x.like(0.693359375 - math.log(2)))
    return _polynomial(rest, _EXP_FACTORS), shifted.convert("bitcast", "i32")


def _power_of_two(biased_exponent: Value) -> Value:
    return (biased_exponent << 23).convert("bitcast", "f32")


def exp_up_to_zero(x: Value) -> Value:
    """Below the normal floats it is 0."""
    mantissa, exponent = _mantissa_and_exponent(maximum(x, -88.0))
    return mantissa * _power_of_two(exponent)


def exp(x: Value) -> Value:
    """Two factors reach what one power of 2 cannot: subnormal floats, and the last before infinity."""
    mantissa, exponent = _mantissa_and_exponent(minimum(maximum(x, -104.0), 89.0), 2 * _BIAS)
    half = exponent >> 1
    return (mantissa * _power_of_two(half) * _power_of_two(exponent - half)).rounded()


def sigmoid(x: Value) -> Value:
    """At the upper bound the power is infinite."""
    mantissa, exponent = _mantissa_and_exponent(minimum(maximum(0 - x, -88.0), 89.0))
    return 1 / x.like(1).plus_product(mantissa, _power_of_two(exponent))


def tanh(x: Value) -> Value:
    return _odd_quotient(x, _TANH_END, _TANH_ABOVE, _TANH_BELOW)


def erf(x: Value) -> Value:
    return _odd_quotient(x, _ERF_END, _ERF_ABOVE, _ERF_BELOW)


def _odd_quotient(x: Value, end: float, above: Sequence[float], below: Sequence[float]) -> Value:
    """It is exactly 1 from the end on, and never more."""
    size = x.apply("absf")
    square = size * size
    quotient = size * _polynomial(square, above) / _polynomial(square, below)
    bounded = select(size >= end, 1, minimum(quotient, 1))
    return x.code.op(f"math.copysign {bounded}, {x} : {x.type}", x.type)


def asin(x: Value) -> Value:
    is_steep, angle = _arc(x)
    size = select(is_steep, x.like(math.pi / 2).plus_product(angle, x.like(-2)), angle)
    return x.code.op(f"math.copysign {size}, {x} : {x.type}", x.type)


def acos(x: Value) -> Value:
    is_steep, angle = _arc(x)
    steep = select(x < 0, x.like(math.pi).plus_product(angle, x.like(-2)), angle + angle)
    return select(is_steep, steep, math.pi / 2 - select(x < 0, 0 - angle, angle))


def _arc(x: Value) -> tuple[Value, Value]:
    """asin |x| up to 1/2. Beyond that, where it is steep, half of what it lacks to a right angle."""
    size = x.apply("absf")
    is_steep = size > 0.5
    square = select(is_steep, (1 - size) * 0.5, size * size)
    sine = select(is_steep, square.apply("sqrt"), size)
    return is_steep, (sine * _polynomial(square, _ASIN_FACTORS)).rounded()


def nearest_whole(x: Value) -> Value:
    """Of two, the even one. A processor without an instruction for it would call a library."""
    if x.code.may_round:
        return x.intrinsic("roundeven")
    size = x.apply("absf")
    whole = select(size < 2.0**23, (size + 2.0**23) - 2.0**23, size)
    return x.code.op(f"math.copysign {whole}, {x} : {x.type}", x.type)


def floor(x: Value) -> Value:
    if x.code.may_round:
        return x.intrinsic("floor")
    whole = nearest_whole(x)
    return select(whole > x, whole - 1, whole)
