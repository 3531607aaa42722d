"""Sin, Cos and Tan of any argument. IREE takes whole turns off in floats, and lacks all three in float64.

An argument is an integer times a power of two. Its share of a turn is that integer times the share of that
power, and an int64 that wraps drops the whole turns. So an angle here is an int64, in which 2**64 is a turn.
"""

from __future__ import annotations

import math
from functools import cache

import numpy as np

from torch_mlir_fixup.build.floats import normalized, polynomial
from torch_mlir_fixup.build.tensors import Tensor, tensor
from torch_mlir_fixup.build.tracing import current, op_name
from torch_mlir_fixup.decompositions import decomposes, op, require

_QUARTER_TURN = 2**62
_BITS_OF_PI = 1280
# How many terms of the sine's series reach the type's precision within a quarter turn.
_TERMS = {"f32": 7, "f64": 11}
_FINER_BITS = 32
# The first three have 12 bits, so their products with up to 2**12 quarter turns are exact.
_PARTS_OF_PI = (3.1416015625, -8.907169103622437e-06, -1.7412276065442711e-09, 1.2446743939339977e-13)
_LARGEST_QUICK = 6000


@decomposes("Sin", "Cos", "Tan", because="IREE loses the angle of a large argument")
def trigonometry(x: Tensor) -> Tensor:
    require(x.dtype in _TERMS, "it is of neither float32 nor float64")
    size = abs(x)
    is_small, is_finite = size < 1, size < np.inf
    large = op.Where(is_finite & ~is_small, size, 1)
    name = op_name()
    if name == "Cos":
        result = _cosine(x, is_small, large)
    else:
        radians = _reduced(large, quarter_turns=0)
        result = _series(op.Where(is_small, x, op.Where(x < 0, -radians, radians)))
    if name == "Tan":
        result = result / _cosine(x, is_small, large)
    return op.Where(is_finite, result, np.nan)


def _cosine(x: Tensor, is_small: Tensor, large: Tensor) -> Tensor:
    terms = [(-1) ** index / math.factorial(2 * index) for index in range(_TERMS[x.dtype] - 1)]
    return op.Where(is_small, polynomial(x * x, terms), _series(_reduced(large, quarter_turns=1)))


def _reduced(x: Tensor, quarter_turns: int) -> Tensor:
    """The radians within a quarter turn of 0 whose sine is that of `x` plus so many quarter turns."""
    angle, rest = (_angle_of_float32(x), None) if x.dtype == "f32" else _angle_of_float64(x)
    radians = _folded(angle + _QUARTER_TURN if quarter_turns else angle, rest)
    # Only a kernel of ours skips the arm that no element takes.
    if x.dtype != "f32" or not current().context.has_kernels:
        return radians
    half_turns = op.Floor(x * (1 / math.pi) + (1 + quarter_turns) / 2)
    quick, steps = x, half_turns - quarter_turns / 2
    for part in _PARTS_OF_PI:
        quick = quick - steps * part
    is_odd = op.Floor(half_turns * 0.5) < half_turns * 0.5
    return op.Where(x < _LARGEST_QUICK, op.Where(is_odd, -quick, quick), radians)


def _series(x: Tensor) -> Tensor:
    terms = [(-1) ** index / math.factorial(2 * index + 1) for index in range(_TERMS[x.dtype])]
    sine = x * polynomial(x * x, terms)
    # Rounding must not lead past 1, where an Asin or a Sqrt behind it gives NaN.
    return op.Max(op.Min(sine, 1), -1)


def _folded(angle: Tensor, rest: Tensor | None) -> Tensor:
    """The radians within a quarter turn of 0 that have the same sine. Only float64 has a `rest`."""
    doubled = angle + angle
    units = doubled.to("f32") if rest is None else doubled.to("f64") + 2 * rest
    radians = units * (math.pi / 2**64)
    return op.Where(angle + _QUARTER_TURN < 0, -radians, radians)


def _angle_of_float32(x: Tensor) -> Tensor:
    """Four ranges of 32 octaves need no table, which would keep the kernel from using vectors."""
    scale, whole, fraction = (
        tensor(2.0**23, "f32"),
        tensor(_angle_of_power(-23)[0]),
        tensor(_angle_of_power(-23)[1], "f32"),
    )
    for octave in (32, 64, 96):
        is_reached = x >= 2.0**octave
        own_whole, own_fraction = _angle_of_power(octave - 23)
        scale = op.Where(is_reached, 2.0 ** (23 - octave), scale)
        whole = op.Where(is_reached, own_whole, whole)
        fraction = op.Where(is_reached, own_fraction, fraction)
    return _multiple(x * scale, whole, fraction)


def _angle_of_float64(x: Tensor) -> tuple[Tensor, Tensor]:
    """The angle, and what it lacks in the same unit, which matters near the function's zeros."""
    factor, exponent = normalized(x)
    count = factor * 2.0**53
    rows = [_angle_of_power(octave - 53) for octave in range(1025 + _FINER_BITS)]
    wholes, fractions = (tensor(np.array(column)) for column in zip(*rows))
    angle, finer = (
        _multiple(count, wholes.take(row, 0), fractions.take(row, 0))
        for row in (exponent, exponent + _FINER_BITS)
    )
    return angle, (finer - angle * 2**_FINER_BITS).to("f64") * 2.0**-_FINER_BITS


def _multiple(count: Tensor, whole: Tensor, fraction: Tensor) -> Tensor:
    return count.to("si64") * whole + (count * fraction).to("si64")


@cache
def _angle_of_power(exponent: int) -> tuple[int, float]:
    """The angle of `2**exponent` radians, as an int64 and the fraction that is left."""
    whole, rest = divmod(2 ** (_BITS_OF_PI + 63 + exponent), _scaled_pi())
    return (whole + 2**63) % 2**64 - 2**63, rest / _scaled_pi()


@cache
def _scaled_pi() -> int:
    """Machin's formula, in integers."""
    total = 0
    for weight, inverse in ((16, 5), (-4, 239)):
        power, index = (1 << _BITS_OF_PI) // inverse, 0
        while power:
            total += weight * (-1) ** index * (power // (2 * index + 1))
            power, index = power // inverse**2, index + 1
    return total
