"""The element types of fewer than 8 bits, and the floats of 8, and the numbers that their bits stand for."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from torch_mlir_fixup.facts.values import Array


@dataclass(frozen=True)
class FloatFormat:
    """A sign, an exponent and a mantissa, with subnormal numbers. Codes beyond `largest` are not finite."""

    bits: int
    mantissa_bits: int
    bias: int
    largest: float
    has_infinity: bool = False
    # Without one, its code stands for NaN.
    has_negative_zero: bool = True
    has_nan: bool = True

    @property
    def least_normal(self) -> float:
        return 2.0 ** (1 - self.bias)

    def numbers(self) -> Array:
        """What each code stands for."""
        exponents, mantissas = np.divmod(np.arange(2 ** (self.bits - 1)), 2**self.mantissa_bits)
        fractions = mantissas / 2**self.mantissa_bits + (exponents > 0)
        positive = fractions * 2.0 ** (np.maximum(exponents, 1) - self.bias)
        beyond = np.where(self.has_infinity & (mantissas == 0), np.inf, np.nan)
        positive = np.where(positive > self.largest, beyond, positive)
        negative = -positive
        if not self.has_negative_zero:
            negative[0] = np.nan
        return np.concatenate([positive, negative]).astype(np.float32)


FLOAT_FORMATS = {
    "f8E4M3FN": FloatFormat(8, 3, 7, 448),
    "f8E4M3FNUZ": FloatFormat(8, 3, 8, 240, has_negative_zero=False),
    "f8E5M2": FloatFormat(8, 2, 15, 57344, has_infinity=True),
    "f8E5M2FNUZ": FloatFormat(8, 2, 16, 57344, has_negative_zero=False),
    "f4E2M1FN": FloatFormat(4, 1, 1, 6, has_nan=False),
}
# It holds only an exponent, and serves as a scale.
POWER_OF_TWO = "f8E8M0FNU"
NARROW_RANGES = {"si4": (-8, 7), "ui4": (0, 15), "si2": (-2, 1), "ui2": (0, 3)}
# For each narrow type, an ordinary one that holds all its numbers.
WIDER: dict[str | None, str] = {
    **dict.fromkeys([*FLOAT_FORMATS, POWER_OF_TWO], "f32"),
    **{dtype: f"{dtype[:2]}8" for dtype in NARROW_RANGES},
}


def numbers_by_code(dtype: str) -> Array:
    if dtype == POWER_OF_TWO:
        return np.append(2.0 ** np.arange(-127, 128), np.nan).astype(np.float32)
    return FLOAT_FORMATS[dtype].numbers()


def unpack(raw: bytes | memoryview, dtype: str, shape: tuple[int, ...]) -> Array:
    """A byte for each element: the number of an integer, or the code of a float."""
    bits = int(dtype[2] if dtype in NARROW_RANGES else dtype[1])
    # Shifting a field to the top and back down extends its sign.
    fields = np.frombuffer(raw, np.uint8)[:, None] << np.arange(8 - bits, -1, -bits, dtype=np.uint8)
    values = fields.view(np.int8 if dtype[0] == "s" else np.uint8) >> (8 - bits)
    return values.ravel()[: math.prod(shape)].reshape(shape)
