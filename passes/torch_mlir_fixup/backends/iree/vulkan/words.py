"""Writes SPIR-V on words of 32 bits with Python's operators, at the current insertion point."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from iree.compiler import ir

ONES = 2**32 - 1


def emit(name: str, type: Any, *operands: Any, **attributes: Any) -> Any:
    """The result of the op `spirv.NAME`. `type` may be text, or None for an op without a result."""
    types = [ir.Type.parse(type) if isinstance(type, str) else type] if type is not None else []
    op = ir.Operation.create(f"spirv.{name}", types, list(operands), attributes)
    return op.result if types else None


def part(composite: Any, index: int, type: Any = "i32") -> Any:
    return emit("CompositeExtract", type, composite, indices=ir.Attribute.parse(f"[{index} : i32]"))


@dataclass(frozen=True)
class Flag:
    value: Any

    def __and__(self, other: Flag) -> Flag:
        return Flag(emit("LogicalAnd", "i1", self.value, other.value))

    def __or__(self, other: Flag) -> Flag:
        return Flag(emit("LogicalOr", "i1", self.value, other.value))

    def __invert__(self) -> Flag:
        return Flag(emit("LogicalNot", "i1", self.value))

    def pick(self, yes: Word | int, no: Word | int) -> Word:
        return Word(emit("Select", "i32", self.value, word(yes).value, word(no).value))

    def pick_each(self, yes: Sequence[Word], no: Sequence[Word]) -> Bits:
        return tuple(map(self.pick, yes, no))


@dataclass(frozen=True)
class Word:
    """Unsigned, unless a method says otherwise. A shift by 32 or more has no defined result."""

    value: Any

    def apply(self, name: str, *others: Word | int) -> Word:
        return Word(emit(name, "i32", self.value, *(word(other).value for other in others)))

    def test(self, name: str, other: Word | int) -> Flag:
        return Flag(emit(name, "i1", self.value, word(other).value))

    def __add__(self, other: Word | int) -> Word:
        return self.apply("IAdd", other)

    def __sub__(self, other: Word | int) -> Word:
        return self.apply("ISub", other)

    def __mul__(self, other: Word | int) -> Word:
        return self.apply("IMul", other)

    def __and__(self, other: Word | int) -> Word:
        return self.apply("BitwiseAnd", other)

    def __or__(self, other: Word | int) -> Word:
        return self.apply("BitwiseOr", other)

    def __xor__(self, other: Word | int) -> Word:
        return self.apply("BitwiseXor", other)

    def __lshift__(self, other: Word | int) -> Word:
        return self.apply("ShiftLeftLogical", other)

    def __rshift__(self, other: Word | int) -> Word:
        return self.apply("ShiftRightLogical", other)

    def __lt__(self, other: Word | int) -> Flag:
        return self.test("ULessThan", other)

    def equals(self, other: Word | int) -> Flag:
        return self.test("IEqual", other)

    def signed_shift(self, other: Word | int) -> Word:
        return self.apply("ShiftRightArithmetic", other)

    def low_bits(self, width: int) -> Word:
        return self & (2**width - 1) if width < 32 else self

    def sign_extended(self, width: int) -> Word:
        return (self << (32 - width)).signed_shift(32 - width) if width < 32 else self

    def as_float(self) -> Any:
        return emit("Bitcast", "f32", self.value)


# One number, with its low word first. The bits above its width are 0.
Bits = tuple[Word, ...]


def word(number: Word | int) -> Word:
    if isinstance(number, Word):
        return number
    return Word(emit("Constant", "i32", value=ir.Attribute.parse(f"{number & ONES} : i32")))


def bits_of_float(value: Any) -> Word:
    return Word(emit("Bitcast", "i32", value))


def packed(numbers: Sequence[Bits], width: int) -> list[Word]:
    """As they lie in memory."""
    if width >= 32:
        return [each for number in numbers for each in number]
    words: list[Word] = []
    for index, (number,) in enumerate(numbers):
        if shift := index * width % 32:
            words[-1] |= number << shift
        else:
            words.append(number)
    return words


def unpacked(words: Sequence[Word], width: int, count: int) -> list[Bits]:
    if width >= 32:
        size = width // 32
        return [tuple(words[index * size : (index + 1) * size]) for index in range(count)]
    return [((words[bit // 32] >> bit % 32).low_bits(width),) for bit in range(0, count * width, width)]
