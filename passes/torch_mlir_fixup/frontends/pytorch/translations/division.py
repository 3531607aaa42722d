"""Division that rounds. The exporters round towards 0, or take integers through float32."""

from __future__ import annotations

from typing import Any

import torch

from torch_mlir_fixup.frontends.pytorch.translations.values import Value, floating, promoted, where


def divide(a: Value, b: Value, rounding_mode: Any = None) -> Value:
    if rounding_mode == "floor":
        return floor_divide(a, b)
    a, b = promoted(a, b)
    if rounding_mode is None:
        return floating(a) / floating(b)
    quotient = a / b
    if not a.dtype.is_floating_point:
        return quotient
    return where(quotient < 0, quotient.op("Ceil"), quotient.op("Floor"))


def floor_divide(a: Value, b: Value) -> Value:
    a, b = promoted(a, b)
    if a.dtype.is_floating_point:
        return _floor_divide_floats(a, b)
    if not a.dtype.is_signed:
        return a / b
    quotient = a / b
    return quotient - _has_other_sign(a - quotient * b, b).to(a.dtype)


def floor_divide_numbers(a: Value, b: Value) -> Value:
    """Python's `//`. If the signs differ, the dividend first moves away from 0. For sizes, that folds."""
    a, b = promoted(a, b)
    if a.dtype.is_floating_point:
        return _floor_divide_floats(a, b)
    return (a - where(a < 0, (b - 1).op("Max", 0), (b + 1).op("Min", 0))) / b


def _floor_divide_floats(a: Value, b: Value) -> Value:
    """The floor of the exact quotient: 1 // 0.1 is 9, although 1 / 0.1 rounds to 10."""
    rest = a.op("Mod", b, fmod=1)
    nearly_whole = (a - rest) / b - _has_other_sign(rest, b).to(a.dtype)
    floor = nearly_whole.op("Floor")
    return where(b.equals(0), a / b, where(nearly_whole - floor > 0.5, floor + 1, floor))


def remainder(a: Value, b: Value) -> Value:
    a, b = promoted(a, b)
    if not a.dtype.is_floating_point:
        return a.op("Mod", b)
    rest = a.op("Mod", b, fmod=1)
    return where(_has_other_sign(rest, b), rest + b, rest)


def _has_other_sign(rest: Value, divisor: Value) -> Value:
    return ~rest.equals(0) & ((rest < 0) ^ (divisor < 0))


def shift_right(a: Value, count: Value) -> Value:
    """A negative number is the complement of one that is not, and so is its result."""
    a, count = promoted(a, count)
    wide, count = a.to(torch.int64), count.to(torch.int64)
    powers = wide.integers([2**exponent for exponent in range(63)])
    is_negative = wide < 0
    bits = where(is_negative, wide.like(-1) - wide, wide)
    shifted = where((count < 0) | (count > 62), 0, bits / powers.op("Gather", count.op("Clip", 0, 62)))
    return where(is_negative, wide.like(-1) - shifted, shifted).to(a.dtype)
