"""Elementary functions of vectors of float32. A NaN stays one."""

from __future__ import annotations

import math

from torch_mlir_fixup.backends.iree.kernels.code import Value, maximum, select

# Below this, the difference from 1 in tanh's quotient would lose digits.
_SERIES_BOUND = 0.1
# Fitted by least squares at the Chebyshev nodes within ln(2) / 2 of 0, with a relative error below 4e-9.
_EXP_FACTORS = (1.0, 1.0, 0.499999885, 0.166665179, 0.0416695443, 0.00836898723, 0.00137511503)


def exp_up_to_zero(x: Value) -> Value:
    """e^x as 2^n times a polynomial. Below the normal floats it is 0, and NaN stays."""
    magic = 1.5 * 2**23
    bounded = maximum(x, -88.0)
    shifted = x.like(magic).plus_product(bounded, x.like(math.log2(math.e)))
    whole = shifted - magic
    # The first part of ln 2 is short, so its product is exact.
    rest = bounded.plus_product(whole, x.like(-0.693359375)).plus_product(
        whole, x.like(0.693359375 - math.log(2))
    )
    power = x.like(_EXP_FACTORS[-1])
    for factor in reversed(_EXP_FACTORS[:-1]):
        power = x.like(factor).plus_product(power, rest)
    return power * ((shifted.convert("bitcast", "i32") + 127) << 23).convert("bitcast", "f32")


def sigmoid(x: Value) -> Value:
    power = exp_up_to_zero(0 - x.apply("absf"))
    return select(x > 0, 1, power) / (1 + power)


def tanh(x: Value) -> Value:
    size, square = x.apply("absf"), x * x
    power = exp_up_to_zero(size * -2)
    quotient = select(x > 0, 1 - power, power - 1) / (1 + power)
    return select(size < _SERIES_BOUND, x + x * square * (square * (2 / 15) - 1 / 3), quotient)
