"""Writes MLIR text with Python's operators. A Python number takes the type of its partner."""

from __future__ import annotations

import itertools
import re
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeAlias

INDEX = "index"
Index: TypeAlias = "Value | int"
Number: TypeAlias = "Value | float"


def vector(lanes: int, element: str = "f32") -> str:
    return f"vector<{lanes}x{element}>"


def _binary(on_integers: str, on_floats: str, swapped: bool = False) -> Callable[[Value, Number], Value]:
    def apply(self: Value, other: Number) -> Value:
        name = on_floats if self.is_float else on_integers
        operands = [self, self.like(other)][:: -1 if swapped else 1]
        return self.code.op(f"arith.{name} {operands[0]}, {operands[1]} : {self.type}", self.type)

    return apply


def _comparison(on_integers: str, on_floats: str) -> Callable[[Value, Number], Value]:
    def apply(self: Value, other: Number) -> Value:
        name = f"cmpf {on_floats}" if self.is_float else f"cmpi {on_integers}"
        return self.code.op(f"arith.{name}, {self}, {self.like(other)} : {self.type}", self.of_element("i1"))

    return apply


class Value:
    """`//` and `%` are for indices that are not negative."""

    def __init__(self, code: Code, name: str, type: str) -> None:
        self.code, self.name, self.type = code, name, type
        found = re.fullmatch(r"vector<(\d+)x(\w+)>", type)
        self.lanes, self.element = (int(found[1]), found[2]) if found else (0, type)
        self.is_float = self.element.startswith(("f", "bf"))

    def __str__(self) -> str:
        return self.name

    __add__, __radd__ = _binary("addi", "addf"), _binary("addi", "addf", swapped=True)
    __sub__, __rsub__ = _binary("subi", "subf"), _binary("subi", "subf", swapped=True)
    __mul__, __rmul__ = _binary("muli", "mulf"), _binary("muli", "mulf", swapped=True)
    __truediv__, __rtruediv__ = _binary("", "divf"), _binary("", "divf", swapped=True)
    __floordiv__, __rfloordiv__ = _binary("divui", ""), _binary("divui", "", swapped=True)
    __mod__, __rmod__ = _binary("remui", ""), _binary("remui", "", swapped=True)
    __and__, __or__, __xor__ = _binary("andi", ""), _binary("ori", ""), _binary("xori", "")
    __lshift__, __rshift__ = _binary("shli", ""), _binary("shrsi", "")
    __lt__, __le__ = _comparison("slt", "olt"), _comparison("sle", "ole")
    __gt__, __ge__ = _comparison("sgt", "ogt"), _comparison("sge", "oge")
    # For an index: whether it lies from 0 up to a size.
    is_below = _comparison("ult", "")
    equals, differs = _comparison("eq", "oeq"), _comparison("ne", "une")

    def like(self, number: Number) -> Value:
        """`number` in this value's type."""
        if not isinstance(number, Value):
            return self.code.constant(number, self.type)
        return number.spread(self.lanes) if self.lanes and not number.lanes else number

    def of_element(self, element: str) -> str:
        return vector(self.lanes, element) if self.lanes else element

    def spread(self, lanes: int) -> Value:
        type = vector(lanes, self.type)
        return self.code.op(f"vector.broadcast {self} : {self.type} to {type}", type)

    def convert(self, how: str, element: str) -> Value:
        """`how` is an op of `arith`, such as `extsi`."""
        type = self.of_element(element)
        return (
            self if type == self.type else self.code.op(f"arith.{how} {self} : {self.type} to {type}", type)
        )

    def reinterpreted(self, type: str) -> Value:
        return self.code.op(f"vector.bitcast {self} : {self.type} to {type}", type)

    def lanes_at(self, picks: Sequence[int], other: Value | None = None) -> Value:
        """The lanes of `other` are numbered on from this value's."""
        text = f"vector.shuffle {self}, {other or self} {list(picks)} : {self.type}, {self.type}"
        return self.code.op(text, vector(len(picks), self.element))

    def folded(self, combine: Callable[[Value, Value], Value]) -> Value:
        """All lanes as one scalar, by halves."""
        value = self
        while value.lanes > 1:
            half = value.lanes // 2
            value = combine(value.lanes_at(range(half)), value.lanes_at(range(half, 2 * half)))
        return self.code.op(f"vector.extract {value}[0] : {self.element} from {value.type}", self.element)

    def any(self) -> Value:
        return self.code.op(f"vector.reduction <or>, {self} : {self.type} into i1", "i1")

    def apply(self, function: str) -> Value:
        return self.code.op(f"math.{function} {self} : {self.type}", self.type)

    def plus_product(self, a: Value, b: Value) -> Value:
        name = "vector.fma" if self.lanes else "math.fma"
        return self.code.op(f"{name} {self.like(a)}, {self.like(b)}, {self} : {self.type}", self.type)

    def rounded(self) -> Value:
        """IREE lets LLVM merge any product with the sum that follows, which would leave out its rounding."""
        return self.intrinsic("arithmetic.fence")

    def opaque(self) -> Value:
        """An index that LLVM computes right here, and of which it knows nothing afterwards."""
        word = self.convert("index_cast", "i64")
        hidden = self.code.op(f'llvm.inline_asm has_side_effects "", "=r,0" {word} : (i64) -> i64', "i64")
        return hidden.convert("index_cast", INDEX)

    def intrinsic(self, name: str) -> Value:
        call = f'llvm.call_intrinsic "llvm.{name}"({self})'
        return self.code.op(f"{call} : ({self.type}) -> {self.type}", self.type)


def select(condition: Value, chosen: Number, other: Number) -> Value:
    arms = [arm for arm in (chosen, other) if isinstance(arm, Value)]
    typed = max(arms, key=lambda arm: arm.lanes) if arms else condition.code.constant(0)
    types = f"{condition.type}, {typed.type}" if condition.lanes else typed.type
    text = f"arith.select {condition}, {typed.like(chosen)}, {typed.like(other)} : {types}"
    return condition.code.op(text, typed.type)


def minimum(a: Value, b: Number) -> Value:
    """A NaN of `a` stays."""
    return select(a > b, b, a)


def maximum(a: Value, b: Number) -> Value:
    """A NaN of `a` stays."""
    return select(a < b, b, a)


def ceil_div(a: Value, b: Index) -> Value:
    return (a + (b - 1)) // b


class Code:
    """The body of one function. It `may_round` if the processor has instructions for that."""

    def __init__(self, may_round: bool = False) -> None:
        self.may_round = may_round
        self._serials = itertools.count()
        self._constants: dict[tuple[str, str], Value] = {}
        # Constants and buffers on the stack come first, so that every region sees them.
        self._head: list[str] = []
        self._lines: list[str] = []

    def text(self) -> str:
        return "\n".join(self._head + self._lines)

    def fresh(self, type: str) -> Value:
        return Value(self, f"%v{next(self._serials)}", type)

    def line(self, text: str) -> None:
        self._lines.append(text)

    def op(self, text: str, type: str) -> Value:
        self.line(f"{(value := self.fresh(type))} = {text}")
        return value

    def first(self, text: str, type: str) -> Value:
        self._head.append(f"{(value := self.fresh(type))} = {text}")
        return value

    def constant(self, number: float, type: str = INDEX) -> Value:
        form = Value(self, "", type)
        literal = str(int(number)) if not form.is_float else _float_literal(number, form.element)
        literal = ("false", "true")[int(number)] if form.lanes and form.element == "i1" else literal
        if (literal, type) not in self._constants:
            text = f"dense<{literal}>" if form.lanes else literal
            self._constants[literal, type] = self.first(f"arith.constant {text} : {type}", type)
        return self._constants[literal, type]

    def index(self, number: Index) -> Value:
        return number if isinstance(number, Value) else self.constant(number)

    def lane_numbers(self, lanes: int) -> Value:
        return self.first(
            f"arith.constant dense<{list(range(lanes))}> : {vector(lanes, 'i64')}", vector(lanes, "i64")
        )

    def first_lanes(self, count: Value, lanes: int) -> Value:
        """A mask."""
        return self.op(f"vector.create_mask {count} : {vector(lanes, 'i1')}", vector(lanes, "i1"))

    def range(self, start: Index, end: Index, step: Index = 1) -> Iterator[Value]:
        """For a `for` statement, whose body is traced once."""
        index, bounds = self.fresh(INDEX), list(map(self.index, (start, end, step)))
        self.line(f"scf.for {index} = {bounds[0]} to {bounds[1]} step {bounds[2]} {{")
        yield index
        self.line("}")

    def fold(
        self,
        start: Index,
        end: Index,
        step: Index,
        initial: Sequence[Value],
        body: Callable[[Value, list[Value]], Sequence[Value]],
    ) -> list[Value]:
        """A loop that carries values from trip to trip."""
        index, bounds = self.fresh(INDEX), list(map(self.index, (start, end, step)))
        carried, results = ([self.fresh(value.type) for value in initial] for _ in range(2))
        types = ", ".join(value.type for value in initial)
        pairs = ", ".join(f"{arg} = {value}" for arg, value in zip(carried, initial))
        header = f"scf.for {index} = {bounds[0]} to {bounds[1]} step {bounds[2]} iter_args({pairs})"
        self.line(f"{joined(results)} = {header} -> ({types}) {{")
        self.line(f"scf.yield {joined(body(index, carried))} : {types}\n}}")
        return results

    def repeat(
        self,
        initial: Sequence[Value],
        goes_on: Callable[[list[Value]], Value],
        body: Callable[[list[Value]], Sequence[Value]],
    ) -> list[Value]:
        """A loop with a condition."""
        tested, carried, results = ([self.fresh(value.type) for value in initial] for _ in range(3))
        types = ", ".join(value.type for value in initial)
        pairs = ", ".join(f"{arg} = {value}" for arg, value in zip(tested, initial))
        self.line(f"{joined(results)} = scf.while ({pairs}) : ({types}) -> ({types}) {{")
        self.line(f"scf.condition({goes_on(tested)}) {joined(tested)} : {types}\n}} do {{")
        self.line(f"^body({joined([f'{arg}: {arg.type}' for arg in carried])}):")
        self.line(f"scf.yield {joined(body(carried))} : {types}\n}}")
        return results

    @contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        self.line(f"scf.if {condition} {{")
        yield
        self.line("}")

    @contextmanager
    def otherwise(self) -> Iterator[None]:
        """Directly after `when`."""
        self._lines[-1] = "} else {"
        yield
        self.line("}")

    def either(
        self, condition: Value, type: str, first: Callable[[], Value], second: Callable[[], Value]
    ) -> Value:
        """The value of one of two functions, of which only that one runs."""
        self.line(f"{(result := self.fresh(type))} = scf.if {condition} -> ({type}) {{")
        self.line(f"scf.yield {first()} : {type}\n}} else {{")
        self.line(f"scf.yield {second()} : {type}\n}}")
        return result


def joined(values: Sequence[object]) -> str:
    return ", ".join(map(str, values))


def _float_literal(number: float, element: str) -> str:
    """By its bits, since MLIR has no word for an infinity."""
    return "0x" + struct.pack({"f16": ">e", "f32": ">f", "f64": ">d"}[element], number).hex().upper()
