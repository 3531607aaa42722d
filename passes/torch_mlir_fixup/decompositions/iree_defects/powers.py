"""Pow of floats. IREE takes the logarithm of any base, unless the exponent is one whole constant."""

from __future__ import annotations

import numpy as np

from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.decompositions import decomposes, op, require
from torch_mlir_fixup.decompositions.iree_defects.float64 import power_of_magnitude
from torch_mlir_fixup.decompositions.standard.integers import only_number, power_by_squaring, repeated_product
from torch_mlir_fixup.facts.dtypes import TO_NUMPY

# Whole exponents of so many bits are multiplied out, which is exact wherever the type holds the result.
# Rounding errors grow with the exponent, so larger ones go by the logarithm.
_MULTIPLIED_BITS = {"f32": 7, "f64": 5}


@decomposes("Pow", because="IREE makes NaN of a negative base and of 0 to the 0, and misses whole results")
def float_pow(x: Tensor, exponent: Tensor) -> Tensor:
    require(x.dtype in _MULTIPLIED_BITS, "it raises neither float32 nor float64")
    number = only_number(exponent, x)
    is_plain = x.dtype == exponent.dtype == "f32" and number in (2, 3)
    require(not is_plain, "it is a square or a cube")
    if number in (0.5, -0.5):
        root = op.Where(x == -np.inf, np.inf, abs(op.Sqrt(x)))
        return root if number > 0 else 1 / root
    if number and number % 1 == 0 and abs(number) < 2 ** _MULTIPLIED_BITS[x.dtype]:
        result = repeated_product(x, int(abs(number)))
        return result if number > 0 else 1 / result
    wide = x.to("f64") if exponent.dtype == "f64" else x
    return _any_power(wide, exponent).to(x.dtype)


def _any_power(x: Tensor, given: Tensor) -> Tensor:
    size, exponent, known = abs(x), given.to(x.dtype), given.constant
    result = op.Exp(exponent * op.Log(size)) if x.dtype == "f32" else power_of_magnitude(size, exponent)
    is_negative = (x < 0) & (size < np.inf)
    if known is not None and np.isfinite(known).all() and (known != np.floor(known)).all():
        return op.Where(is_negative, np.nan, result)
    # LLVM would turn `Floor(e) == e` into a call of `truncf`, which IREE cannot link.
    is_whole = ~((exponent - op.Floor(exponent) > 0) | op.IsNaN(exponent))
    result = op.Where(is_whole, _multiplied_if_small(size, exponent, result), result)
    result = op.Where((size == 1) | (exponent == 0), 1, result)
    is_odd = given / 2 * 2 != given if given.is_integer else exponent - 2 * op.Floor(exponent * 0.5) == 1
    # Only its reciprocal shows the sign of a zero.
    has_sign = (x < 0) | (1 / x < 0)
    result = op.Where(has_sign & is_odd, -result, result)
    return op.Where(is_negative & ~is_whole, np.nan, result)


def _multiplied_if_small(size: Tensor, exponent: Tensor, otherwise: Tensor) -> Tensor:
    bits, count = _MULTIPLIED_BITS[size.dtype], abs(exponent)
    product = power_by_squaring(size, count, bits)
    # The reciprocal of a flushed product may still be finite.
    is_of_use = (count < 2**bits) & (product >= float(np.finfo(TO_NUMPY[size.dtype]).tiny))
    return op.Where(is_of_use, op.Where(exponent < 0, 1 / product, product), otherwise)
