"""Any value of a kernel as the bits of its numbers, whether the device has their type or not."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Sequence
from functools import cache
from typing import Any, NamedTuple

from torch_mlir_fixup.backends.iree.vulkan.words import Bits, Flag, Word, bits_of_float, emit, part, word

_PAIR = "vector<2xi32>"


class Form(NamedTuple):
    """Of a scalar, a vector, nested arrays of them, or a pointer to such. A size of 0 is dynamic."""

    number: str
    sizes: tuple[int, ...]

    @property
    def width(self) -> int:
        return int(self.number[1:])

    @property
    def count(self) -> int:  # type: ignore[override]
        return math.prod(self.sizes)

    @property
    def words(self) -> int:
        """Of one number."""
        return math.ceil(self.width / 32)

    def __str__(self) -> str:
        return f"vector<{self.count}x{self.number}>" if self.sizes else self.number


def form_of(value: Any) -> Form:
    return parse_form(str(value.type))


@cache
def parse_form(type: str) -> Form:
    number = re.search(r"(?<![a-wyz])[su]?([if]\d+)\b", type)
    sizes = re.findall(r"(?:array|vector)<(\d*)", type)
    return Form(number[1] if number else "", tuple(int(size or 0) for size in sizes))


class Values:
    """A value of a type that the device `lacks` exists only in here."""

    def __init__(self, lacks: Collection[str]) -> None:
        self.lacks = lacks
        self._numbers: dict[Any, list[Bits]] = {}

    def read(self, value: Any) -> list[Bits]:
        form = form_of(value)
        if form.number in self.lacks:
            return self._numbers[value]
        return take_apart(value, form)

    def define(self, value: Any, numbers: Sequence[Bits]) -> None:
        form = form_of(value)
        if form.number in self.lacks:
            self._numbers[value] = list(numbers)
        else:
            value.replace_all_uses_with(put_together(numbers, form))


def take_apart(value: Any, form: Form) -> list[Bits]:
    scalars = [part(value, index, form.number) for index in range(form.count)] if form.sizes else [value]
    return [_bits(scalar, form) for scalar in scalars]


def put_together(numbers: Sequence[Bits], form: Form) -> Any:
    scalars = [_scalar(bits, form) for bits in numbers]
    return emit("CompositeConstruct", str(form), *scalars) if form.sizes else scalars[0]


def _bits(scalar: Any, form: Form) -> Bits:
    if form.width == 64:
        pair = emit("Bitcast", _PAIR, scalar)
        return Word(part(pair, 0)), Word(part(pair, 1))
    if form.number == "i1":
        return (Flag(scalar).pick(1, 0),)
    if form.number == "f16":
        return (bits_of_float(emit("CompositeConstruct", "vector<2xf16>", scalar, scalar)).low_bits(16),)
    if form.number == "f32":
        return (bits_of_float(scalar),)
    return (Word(scalar if form.width == 32 else emit("UConvert", "i32", scalar)),)


def _scalar(bits: Bits, form: Form) -> Any:
    if form.width == 64:
        return emit("Bitcast", form.number, emit("CompositeConstruct", _PAIR, bits[0].value, bits[1].value))
    if form.number == "i1":
        return bits[0].test("INotEqual", 0).value
    if form.number == "f16":
        return part(emit("Bitcast", "vector<2xf16>", bits[0].value), 0, "f16")
    if form.number == "f32":
        return bits[0].as_float()
    return bits[0].value if form.width == 32 else emit("UConvert", form.number, bits[0].value)


def constant(number: int, form: Form) -> Bits:
    number &= 2**form.width - 1
    return tuple(word(number >> 32 * index) for index in range(form.words))
