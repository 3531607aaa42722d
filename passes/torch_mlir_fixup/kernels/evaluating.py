"""Writes the code of a formula. One axis may lie along the lanes of a vector."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce

from torch_mlir_fixup.facts.dtypes import INTEGER_RANGES
from torch_mlir_fixup.ir.formulas import ONE, Index, Term, walk
from torch_mlir_fixup.kernels import primitives
from torch_mlir_fixup.kernels.buffers import WIDEST_SHUFFLED_STRIDE, Buffer
from torch_mlir_fixup.kernels.code import INDEX, Code, Value, maximum, minimum, select, vector

# So short a reduction is written out.
MOST_UNROLLED_TERMS = 8
# Partial sums keep a long one from drifting.
_TERMS_OF_A_PARTIAL_SUM = 256
_TERMS_OF_A_LONG_FORMULA = 32


@dataclass(frozen=True)
class Lanes:
    """They hold neighbours along `axis`. Only the first `count` exist, unless that is None."""

    axis: int
    width: int
    count: Value | None


@dataclass(frozen=True)
class Point:
    """Where a formula is evaluated. A term that does not vary along the lanes stays a scalar."""

    code: Code
    buffers: Sequence[Buffer]
    sizes: Sequence[Value]
    extents: Sequence[Index]
    # The floats in a register.
    register: int
    coordinates: Mapping[int, Value] = field(default_factory=dict)
    lanes: Lanes | None = None
    anchor: Value | None = None
    known: dict[Term, Value] = field(default_factory=dict)

    def moved(self, coordinates: Mapping[int, Value], lanes: Lanes | None = None) -> Point:
        """A point in a loop or a branch that lies inside this one's code."""
        lanes = lanes or self.lanes
        known = {term: value for term, value in self.known.items() if term.axes.isdisjoint(coordinates)}
        return replace(self, coordinates={**self.coordinates, **coordinates}, lanes=lanes, known=known)

    def hoist(self, term: Term) -> None:
        """Computes what it can of a term, before the loops that the rest needs."""
        seen, unvisited = {term}, [term]
        while unvisited:
            for arg in unvisited.pop().args:
                for inner in [arg] if isinstance(arg, Term) else arg.atoms:
                    if inner.axes <= self.coordinates.keys():
                        self.value(inner)
                    elif inner not in seen:
                        seen.add(inner)
                        unvisited.append(inner)

    def spread(self, term: Term) -> Value:
        """Its value in every lane."""
        value = self.value(term)
        return value.spread(self.lanes.width) if self.lanes and not value.lanes else value

    def value(self, term: Term) -> Value:
        if term not in self.known:
            self.known[term] = self._compute(term)
        return self.known[term]

    def index(self, index: Index) -> Value:
        """For the first lane, unless a position varies along the lanes. It is then a vector of `i64`."""
        if self.lanes and not index.is_regular_along(self.lanes.axis):
            return self._in_each_lane(index)
        total = self.code.constant(0)
        for monomial, factor in index.parts:
            part = self.code.constant(factor)
            for atom in monomial:
                part = part * self.value(atom)
            total = total + part
        return total

    def _in_each_lane(self, index: Index) -> Value:
        assert self.lanes
        total = self.code.constant(0, vector(self.lanes.width, "i64"))
        for monomial, factor in index.parts:
            part = self.code.constant(factor, "i64")
            for atom in monomial:
                value = self.value(atom)
                value = value if value.lanes else value.convert("index_cast", "i64")
                if atom.op == "axis" and atom.data == self.lanes.axis:
                    value = self.code.lane_numbers(self.lanes.width) + value
                part = value * part if value.lanes else part * value
            total = total + part
        return total

    def _varies(self, argument: Term | Index) -> bool:
        return bool(self.lanes and self.lanes.axis in argument.axes)

    def _counts_lanes(self, index: Index) -> bool:
        lanes = self.lanes
        return bool(lanes and index.is_regular_along(lanes.axis) and index.step_along(lanes.axis) == ONE)

    def _compute(self, term: Term) -> Value:
        element, first = primitives.element_of(term.dtype), term.args[0] if term.args else ONE
        match term.op, first:
            case "axis", _:
                return self.coordinates[term.data]
            case "size" | "flag", _:
                return self.sizes[int(term.data)]
            case "bits", _:
                word = self.sizes[int(term.data)].convert("index_cast", "i32")
                return word.convert("bitcast" if element == "f32" else "trunci", element)
            case "constant", _:
                return self.code.constant(
                    float.fromhex(term.data) if element[0] == "f" else term.data, element
                )
            case "anchor", _:
                assert self.anchor
                return self.anchor
            case "load", Index():
                loaded = self._load(self.buffers[term.data], first)
                return loaded.differs(0) if term.dtype == "i1" else loaded
            case "number", Index() if self._counts_lanes(first) and term.dtype == "si32":
                assert self.lanes
                steps = self.code.lane_numbers(self.lanes.width).convert("trunci", "i32")
                return steps + self.index(first).convert("index_cast", "i32")
            case "number", Index():
                whole = self._in_each_lane(first) if self._varies(first) else self.index(first)
                return primitives.cast(whole.convert("index_cast", "i64"), "si64", term.dtype)
            case "position", Term():
                return self._position(first, Index.of(term.args[1]))
            case "reduce", Term():
                return _Reduction(term).at(self)
            case "branch", Term():
                return self._branch(term)
        operands = list(map(self.value, term.operands))
        if width := max(operand.lanes for operand in operands):
            operands = [operand if operand.lanes else operand.spread(width) for operand in operands]
        return primitives.apply(term, operands)

    def _branch(self, term: Term) -> Value:
        condition, chosen, other, *shared = term.operands
        rare, usual = (chosen, other) if term.data == 1 else (other, chosen)
        read = self.spread if self._varies(term) else self.value
        is_rare, otherwise = read(condition) ^ int(term.data == 2), read(usual)
        for operand in shared:
            self.value(operand)

        def with_the_rare_arm() -> Value:
            return select(is_rare, self.moved({}).value(rare), otherwise)

        is_needed = is_rare.any() if is_rare.lanes else is_rare
        return self.code.either(is_needed, otherwise.type, with_the_rare_arm, lambda: otherwise)

    def _position(self, given: Term, size: Index) -> Value:
        """The check of the indices may come later, so any number must be safe here."""
        value = primitives.cast(self.value(given), given.dtype, "si64")
        length = self.index(size).convert("index_cast", "i64")
        position = maximum(minimum(select(value < 0, value + length, value), length - 1), 0)
        return position if position.lanes else position.convert("index_cast", INDEX)

    def _load(self, buffer: Buffer, offset: Index) -> Value:
        if not (self.lanes and self._varies(offset)):
            return buffer[self.index(offset)]
        code, width, count = self.code, self.lanes.width, self.lanes.count
        type = vector(width, buffer.element)
        if not offset.is_regular_along(self.lanes.axis):
            return buffer.load_at(self.index(offset), count)
        start, step = self.index(offset), offset.step_along(self.lanes.axis)
        in_a_row = partial(buffer.load_some, start, width, count)
        if step == ONE:
            return in_a_row()
        if 1 < (step.number or 0) <= WIDEST_SHUFFLED_STRIDE and count is None and width > 1:
            return buffer.load_spaced(start, step.number or 0, width)
        stride = self.index(step)
        if is_a_flag(step):
            return code.either(stride.equals(1), type, in_a_row, lambda: buffer[start].spread(width))
        return buffer.load_every(start, stride, width, count)


def is_a_flag(step: Index) -> bool:
    return len(step.atoms) == 1 and step.atoms[0].op == "flag" and step == Index.of(step.atoms[0])


def reduces_along_memory(reduction: Term, extents: Sequence[Index]) -> bool:
    """Whether it reads neighbours, so that the lanes serve it better than they serve its results."""
    axis = reduction.data[1][-1]
    length = extents[axis].number
    if length is not None and length <= MOST_UNROLLED_TERMS:
        return False
    loads = [found for found in walk(reduction) if isinstance(found, Term) and found.op == "load"]
    # What is the same for all results, such as a vector of weights, suits either way.
    loads = [load for load in loads if not load.axes.isdisjoint(reduction.axes)] or loads
    steps = [Index.of(load.args[0]).step_along(axis) for load in loads]
    return not loads or any(step == ONE or is_a_flag(step) for step in steps)


def summed(code: Code, end: Value, step: int, zero: Value, term: Callable[[Value], Value]) -> Value:
    """The sum of `term` over a range, lane by lane."""
    piece = step * _TERMS_OF_A_PARTIAL_SUM

    def add_a_piece(first: Value, total: list[Value]) -> list[Value]:
        last = minimum(first + piece, end)
        return [total[0] + code.fold(first, last, step, [zero], lambda at, sums: [sums[0] + term(at)])[0]]

    return code.fold(0, end, piece, [zero], add_a_piece)[0]


class _Reduction:
    def __init__(self, term: Term) -> None:
        self._term, self._body, (self._kind, self._axes) = term, term.operands[0], term.data

    def at(self, point: Point) -> Value:
        point.hoist(self._term)
        if point.lanes and point.lanes.axis in self._term.axes:
            return self._along(point, self._axes, point.lanes.width, lambda inner: inner.spread(self._body))
        point = replace(point, lanes=None)
        if not reduces_along_memory(self._term, point.extents):
            return self._along(point, self._axes, 0, lambda inner: inner.value(self._body))
        return self._along(point, self._axes[:-1], point.register, self._row).folded(self._combine)

    def _along(
        self, point: Point, axes: Sequence[int], width: int, innermost: Callable[[Point], Value]
    ) -> Value:
        if not axes:
            return innermost(point)
        code, extent = point.code, point.extents[axes[0]]

        def one(at: Value) -> Value:
            return self._along(point.moved({axes[0]: at}), axes[1:], width, innermost)

        if extent.number and extent.number <= MOST_UNROLLED_TERMS and len(axes) == 1:
            return reduce(self._combine, (one(code.constant(at)) for at in range(extent.number)))
        return self._loop(point.index(extent), 1, self._neutral(code, width), one)

    def _row(self, point: Point) -> Value:
        """Several vectors at once, so that no step waits for the last. Then the rest, one by one."""
        code, axis, lanes = point.code, self._axes[-1], point.register
        wide = lanes * (4 if len(list(walk(self._body))) < _TERMS_OF_A_LONG_FORMULA else 2)
        length, neutral = point.index(point.extents[axis]), self._neutral(code, lanes)
        whole = length - length % wide

        def several(at: Value) -> Value:
            return point.moved({axis: at}, Lanes(axis, wide, None)).spread(self._body)

        def some(at: Value, so_far: list[Value]) -> list[Value]:
            items = point.moved({axis: at}, Lanes(axis, lanes, length - at)).spread(self._body)
            return [self._combine(so_far[0], select(code.first_lanes(length - at, lanes), items, neutral))]

        total = self._loop(whole, wide, self._neutral(code, wide), several)
        parts = [total.lanes_at(range(first, first + lanes)) for first in range(0, wide, lanes)]
        return code.fold(whole, length, lanes, [reduce(self._combine, parts)], some)[0]

    def _loop(self, end: Value, step: int, neutral: Value, one: Callable[[Value], Value]) -> Value:
        if self._kind == "add":
            return summed(end.code, end, step, neutral, one)
        return end.code.fold(0, end, step, [neutral], lambda at, best: [self._combine(best[0], one(at))])[0]

    def _neutral(self, code: Code, width: int) -> Value:
        lowest, highest = INTEGER_RANGES.get(self._term.dtype, (-math.inf, math.inf))
        element = primitives.element_of(self._term.dtype)
        number = {"add": 0, "mul": 1, "max": lowest, "min": highest}[self._kind]
        return code.constant(number, vector(width, element) if width else element)

    def _combine(self, a: Value, b: Value) -> Value:
        if self._kind in ("add", "mul"):
            return a + b if self._kind == "add" else a * b
        is_better = primitives.compare("less", self._term.dtype, *((a, b) if self._kind == "max" else (b, a)))
        best = select(is_better, b, a)
        # Apart, the two selects become an instruction each, and the next step waits less.
        return select(b.differs(b), b, best.rounded()) if b.is_float else best
