"""Rounds to float8, float4, int4 and int2 in ordinary types.

The Cast that is left changes no number, so the pass `widen-narrow-types` can drop it.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from torch_mlir_fixup.build.arrays import clamp
from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.decompositions import decomposes, op, require
from torch_mlir_fixup.facts.dtypes import FROM_ONNX
from torch_mlir_fixup.facts.narrow_types import FLOAT_FORMATS, NARROW_RANGES, WIDER, FloatFormat

NAME = "narrow-cast"
_BECAUSE = "torch-mlir has no cast to a float of 8 bits, or to a type of fewer"
_LARGEST_POWER, _LEAST_NORMAL = 2.0**127, 2.0**-126


@decomposes("Cast", because=_BECAUSE, name=NAME)
def narrow_cast(x: Tensor, *, to: int, saturate: int = 1, round_mode: str = "up") -> Tensor:
    dtype = FROM_ONNX.get(to)
    require(dtype in WIDER, "it casts to an ordinary type")
    if dtype in NARROW_RANGES:
        exact = _wrapped(x, *NARROW_RANGES[dtype])
    elif dtype in FLOAT_FORMATS:
        exact = _rounded(x.to("f32"), FLOAT_FORMATS[dtype], bool(saturate))
    else:
        exact = _power_of_two(x.to("f32"), round_mode, bool(saturate))
    return op.Cast(exact.to(WIDER[dtype]), to=to)


def _wrapped(x: Tensor, low: int, high: int) -> Tensor:
    """onnxruntime rounds a float, with ties away from zero, and keeps the low bits."""
    if not x.is_integer:
        x = x if x.dtype == "f64" else x.to("f32")
        whole = op.Floor(abs(x))
        nearest = op.Where(abs(x) - whole >= 0.5, whole + 1, whole)
        # Beyond the range of int32, and for NaN, the spec allows any result.
        x = op.Where(nearest < 2**31, op.Where(x < 0, 0 - nearest, nearest), 0)
    return (x.to("si32") - low) % (high - low + 1) + low


def _power_below(size: Tensor, least: float, most: float) -> Tensor:
    """The largest power of two up to `size`, from `least` to at least `most`. It is a binary search."""
    span = round(math.log2(most / least))
    steps = [2**bit for bit in reversed(range(span.bit_length()))]
    # No float32 holds 2 ** 128.
    steps = [64, 64, *steps[1:]] if steps[0] == 128 else steps
    power: Any = least
    for step in steps:
        higher = power * 2.0**step
        power = op.Where(size >= higher, higher, power)
    found: Tensor = power
    return found


def _rounded(x: Tensor, format: FloatFormat, saturates: bool) -> Tensor:
    spacing = _power_below(abs(x), format.least_normal, format.largest) * 2.0**-format.mantissa_bits
    nearest = op.Round(x / spacing) * spacing
    if not format.has_negative_zero:
        nearest = op.Where(nearest == 0, 0, nearest)
    if not format.has_nan:
        return op.Where(op.IsNaN(x), format.largest, clamp(nearest, -format.largest, format.largest))
    beyond = format.largest if saturates else np.inf if format.has_infinity else np.nan
    return op.Where(nearest > format.largest, beyond, op.Where(nearest < -format.largest, -beyond, nearest))


def _power_of_two(x: Tensor, round_mode: str, saturates: bool) -> Tensor:
    require(round_mode in ("up", "down", "nearest"), f"it has the unknown rounding mode '{round_mode}'")
    power = _power_below(x, _LEAST_NORMAL, _LARGEST_POWER)
    if round_mode != "down":
        power = op.Where(x > power if round_mode == "up" else x >= power * 1.5, power * 2, power)
    power = op.Where(x > _LARGEST_POWER, _LARGEST_POWER if saturates else np.nan, power)
    power = op.Where(x < _LEAST_NORMAL, _LEAST_NORMAL / 2 if saturates else np.nan, power)
    return op.Where(op.IsNaN(x), np.nan, power)
