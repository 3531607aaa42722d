"""Hyperbolic functions and their inverses, in forms that neither cancel nor overflow on the way."""

from __future__ import annotations

import math

from torch_mlir_fixup.build.floats import log1p, with_sign_of
from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.decompositions import decomposes, op

_BECAUSE = "torch-mlir's formula cancels or overflows"
# From here on, 1 is lost beside the square.
_LARGE = 2.0**27


@decomposes("Cosh", because=_BECAUSE, name="hyperbolic")
def cosh(x: Tensor) -> Tensor:
    root = op.Exp(abs(x) * 0.5)
    return root * 0.5 * root + 0.5 / (root * root)


@decomposes("Sinh", because=_BECAUSE, name="hyperbolic")
def sinh(x: Tensor) -> Tensor:
    return op.Tanh(x) * cosh(x)


@decomposes("Asinh", because=_BECAUSE, name="hyperbolic")
def asinh(x: Tensor) -> Tensor:
    size, square = abs(x), x * x
    moderate = log1p(size + square / (1 + op.Sqrt(1 + square)))
    return with_sign_of(x, op.Where(size > _LARGE, op.Log(size) + math.log(2), moderate))


@decomposes("Acosh", because=_BECAUSE, name="hyperbolic")
def acosh(x: Tensor) -> Tensor:
    excess = x - 1
    moderate = log1p(excess + op.Sqrt(excess) * op.Sqrt(x + 1))
    return op.Where(x > _LARGE, op.Log(x) + math.log(2), moderate)


@decomposes("Atanh", because=_BECAUSE, name="hyperbolic")
def atanh(x: Tensor) -> Tensor:
    size = abs(x)
    return with_sign_of(x, 0.5 * log1p(2 * size / (1 - size)))
