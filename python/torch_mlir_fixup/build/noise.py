"""Random numbers as a hash of a key and of each element's position. It needs only arithmetic on int32."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from torch_mlir_fixup.build.arrays import arange
from torch_mlir_fixup.build.tensors import Size, Tensor, op, product

# As many as a float32 holds.
STEPS = 2**24
# The fractions of the roots of 2, 3 and 5, as odd int32s.
_FACTORS = (0x6A09E667, 0xBB67AE85 - 2**32, 0x3C6EF373)


class Key(NamedTuple):
    """Two int32 scalars. With one, the draws of two keys would too often be shifted copies of each other."""

    first: Tensor
    second: Tensor

    def forked(self, number: Tensor | int) -> Key:
        first = _stirred(self.first + number)
        return Key(_stirred(self.second + first), first)


def _stirred(x: Tensor) -> Tensor:
    """A square carries each bit upwards, and a quotient brings it down again."""
    for factor in _FACTORS:
        x = x * (x + x + factor) + factor
        x = x + x / 2**15
    return x


def uniform(key: Key, sizes: Sequence[Size]) -> Tensor:
    """float32 from 0, and below 1."""
    bits = _stirred(_stirred(arange(product(sizes), "si32") + key.first) + key.second)
    return ((bits % STEPS).to("f32") * (1 / STEPS)).reshape(*sizes)


def normal(key: Key, sizes: Sequence[Size]) -> Tensor:
    """float32, by the transform of Box and Muller."""
    radius = op.Sqrt(-2 * op.Log(1 - uniform(key.forked(0), sizes)))
    return radius * op.Cos(uniform(key.forked(1), sizes) * (2 * math.pi))
