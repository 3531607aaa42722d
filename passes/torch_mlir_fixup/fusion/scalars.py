"""Builds the terms of a formula with Python's operators. A Python number takes the type of its partner."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from torch_mlir_fixup.ir.formulas import INDEX, Index, Term, constant, term

Number: TypeAlias = "Scalar | float"


def _binary(op: str, swapped: bool = False, dtype: str = "") -> Callable[[Scalar, Number], Scalar]:
    def apply(self: Scalar, other: Number) -> Scalar:
        operands = [self.term, self.like(other).term][:: -1 if swapped else 1]
        return Scalar(term(op, dtype or self.dtype, *operands))

    return apply


@dataclass(frozen=True)
class Scalar:
    """`/` rounds a quotient of integers towards zero, and `%` gives what that leaves."""

    term: Term

    @staticmethod
    def of_index(index: Index, dtype: str = "si64") -> Scalar:
        is_static = index.number is not None
        return Scalar(constant(index.number or 0, dtype) if is_static else term("number", dtype, index))

    @property
    def dtype(self) -> str:
        return self.term.dtype

    @property
    def is_float(self) -> bool:
        return self.dtype[0] == "f"

    @property
    def number(self) -> float | None:
        """Its value, if it is a constant."""
        if self.term.op != "constant":
            return None
        return float.fromhex(self.term.data) if self.is_float else int(self.term.data)

    __add__, __radd__ = _binary("add"), _binary("add", swapped=True)
    __sub__, __rsub__ = _binary("sub"), _binary("sub", swapped=True)
    __mul__, __rmul__ = _binary("mul"), _binary("mul", swapped=True)
    __truediv__, __rtruediv__ = _binary("div"), _binary("div", swapped=True)
    __and__, __or__, __xor__ = _binary("and"), _binary("or"), _binary("xor")
    __lt__, __gt__ = _binary("less", dtype="i1"), _binary("less", swapped=True, dtype="i1")
    __le__, __ge__ = _binary("at_most", dtype="i1"), _binary("at_most", swapped=True, dtype="i1")
    equals, differs = _binary("equal", dtype="i1"), _binary("differs", dtype="i1")

    def __mod__(self, divisor: Number) -> Scalar:
        return self - self / divisor * divisor

    def __neg__(self) -> Scalar:
        return self.apply("neg") if self.is_float else 0 - self

    def __abs__(self) -> Scalar:
        return self.apply("absf") if self.is_float else where(self < 0, -self, self)

    def __invert__(self) -> Scalar:
        return self ^ (1 if self.dtype == "i1" else -1)

    def like(self, number: Number) -> Scalar:
        return number if isinstance(number, Scalar) else Scalar(constant(number, self.dtype))

    def apply(self, function: str) -> Scalar:
        return Scalar(term(function, self.dtype, self.term))

    def to(self, dtype: str) -> Scalar:
        return self if dtype == self.dtype else Scalar(term("cast", dtype, self.term))

    def as_position(self, size: Index) -> Index:
        """Among so many elements. A negative one counts from the end, and any other is clamped."""
        number, length = self.number, size.number
        if number is not None and length is not None and -length <= number < length:
            return Index.of(int(number) % length)
        return Index.of(term("position", INDEX, self.term, size))


def where(condition: Scalar, chosen: Number, other: Number) -> Scalar:
    typed = chosen if isinstance(chosen, Scalar) else other
    assert isinstance(typed, Scalar)
    return Scalar(
        term("select", typed.dtype, condition.term, typed.like(chosen).term, typed.like(other).term)
    )


def clamped(x: Scalar, low: Number, high: Number) -> Scalar:
    """A NaN stays one."""
    above = where(x < low, low, x)
    return where(above > high, high, above)
