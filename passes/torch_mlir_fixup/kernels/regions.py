"""The templates that take any formula: by itself, as a running sum, and as the epilogue of an anchor."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from torch_mlir_fixup.ir.formulas import INDEX, ONE, Index, Piece, Term, product, walk
from torch_mlir_fixup.kernels.buffers import Buffer, coordinates, count_of
from torch_mlir_fixup.kernels.code import Code, Value, ceil_div, maximum, minimum, select, vector
from torch_mlir_fixup.kernels.evaluating import Lanes, Point, reduces_along_memory
from torch_mlir_fixup.kernels.kernel import Kernel, Plan, Shape
from torch_mlir_fixup.kernels.primitives import element_of

_ELEMENTS_IN_A_TASK = 2**15
_MOST_TASKS = 256
_NARROW = ("i1", "si8", "ui8", INDEX)
_TERMS_OF_A_SHORT_FORMULA = 24


@dataclass(frozen=True)
class Elementwise(Kernel):
    """Evaluates its pieces. Each task takes an equal share of every one."""

    pieces: tuple[Piece, ...]
    has_formula: ClassVar[bool] = True

    @property
    def formulas(self) -> list[Term]:
        return [piece.value for piece in self.pieces]

    def plan(self, code: Code, shapes: list[Shape]) -> Plan:
        sizes, work = shapes[-1], Index()
        for piece in self.pieces:
            for axes in [(), *(found.data[1] for found in _reductions(piece))]:
                own = [*range(piece.rank), *axes]
                own = (
                    own[: piece.rank - 1] + own[piece.rank :] if axes and _has_row_statistics(piece) else own
                )
                work += product(piece.extents[axis] for axis in own) * piece.condition
        elements = Point(code, [], sizes, [], 0).index(work)
        return Plan(tasks=minimum(elements // _ELEMENTS_IN_A_TASK + 1, _MOST_TASKS), sizes=sizes)

    def run(self, code: Code, task: Value, plan: Plan, buffers: list[Buffer]) -> None:
        for piece in self.pieces:
            origin = Point(code, buffers, plan.sizes, piece.extents, self.machine.lanes)
            axes = range(piece.rank)
            for point in _share(origin, piece, axes, self._width(piece), task, plan.tasks):
                _store(point, buffers[-1], piece.place, point.spread(piece.value))

    def _width(self, piece: Piece) -> int:
        """A reduction down columns reads several vectors of each row, since the next row is far away."""
        reductions = [found for found in _reductions(piece) if piece.rank - 1 in found.axes]
        if any(reduces_along_memory(found, piece.extents) for found in reductions):
            return 0
        terms = [found for found in walk(piece.value) if isinstance(found, Term)]
        is_picked = any(found.op == "position" and piece.rank - 1 in found.axes for found in terms)
        if is_picked or (piece.rank > 1 and not piece.least_length):
            return self.machine.lanes
        if piece.rank == 1 and all(found.dtype in _NARROW for found in terms if found.axes):
            return self.machine.lanes * 8
        return self.machine.lanes * (4 if reductions and len(terms) < _TERMS_OF_A_SHORT_FORMULA else 2)


@dataclass(frozen=True)
class RunningSum(Elementwise):
    """Its one piece is summed up along `axis`, an element at a time."""

    axis: int
    is_exclusive: bool
    runs_backwards: bool

    def run(self, code: Code, task: Value, plan: Plan, buffers: list[Buffer]) -> None:
        [piece] = self.pieces
        origin = Point(code, buffers, plan.sizes, piece.extents, self.machine.lanes)
        others = [axis for axis in range(piece.rank) if axis != self.axis]
        length, element = origin.index(piece.extents[self.axis]), element_of(piece.value.dtype)
        for line in _share(origin, piece, others, 4 * self.machine.lanes, task, plan.tasks):

            def step(at: Value, total: list[Value], line: Point = line) -> list[Value]:
                point = line.moved({self.axis: length - 1 - at if self.runs_backwards else at})
                following = total[0] + point.spread(piece.value)
                _store(point, buffers[-1], piece.place, total[0] if self.is_exclusive else following)
                return [following]

            # Only with this zero does a first term keep its sign.
            zero = -0.0 if element[0] == "f" and not self.is_exclusive else 0
            type = vector(line.lanes.width, element) if line.lanes else element
            code.fold(0, length, 1, [code.constant(zero, type)], step)


def _reductions(piece: Piece) -> list[Term]:
    return [found for found in walk(piece.value) if isinstance(found, Term) and found.op == "reduce"]


def _has_row_statistics(piece: Piece) -> bool:
    return bool(piece.rank) and any(piece.rank - 1 not in found.axes for found in _reductions(piece))


def _share(
    origin: Point, piece: Piece, axes: Sequence[int], width: int, task: Value, tasks: Value
) -> Iterator[Point]:
    """The points of one task: some rows, or a part of one row. For a `for` statement."""
    code = origin.code
    *outer, height, length = [code.constant(1)] * (2 - len(axes)) + [
        origin.index(piece.extents[axis]) for axis in axes
    ]
    if not axes or axes[-1] != piece.rank - 1 or piece.place.step_along(axes[-1]) != ONE:
        width = 0
    elif piece.least_length:
        width = min(width, 1 << (piece.least_length.bit_length() - 1))
    rows = count_of([*outer, height], code)
    parts = code.constant(1) if _has_row_statistics(piece) else maximum(tasks // maximum(rows, 1), 1)
    group, groups = task // parts, tasks // parts
    first_row, end_row = minimum(group * rows // groups, rows), minimum((group + 1) * rows // groups, rows)
    stretch = ceil_div(length, parts * (width or 1)) * (width or 1)
    first = task % parts * stretch
    end = minimum(first + stretch, length)
    with code.when(origin.index(piece.condition * product(piece.extents[: piece.rank])) > 0):
        for matrix in code.range(first_row // maximum(height, 1), ceil_div(end_row, maximum(height, 1))):
            known, top = dict(zip(reversed(axes[:-2]), coordinates(matrix, outer))), matrix * height
            for row in code.range(maximum(first_row - top, 0), minimum(end_row - top, height)):
                line = origin.moved(known | dict(zip(axes[-2:-1], [row])))
                if axes:
                    line.hoist(piece.value)
                yield from _along_a_row(line, axes[-1:], (first, end, length), width, piece.least_length)


def _along_a_row(
    line: Point, axes: Sequence[int], span: tuple[Value, Value, Value], width: int, least_length: int
) -> Iterator[Point]:
    """The last vector overlaps the one before it, so none needs a mask. A shorter row takes scalars."""
    code, (first, end, length) = line.code, span
    if width > 1:
        for column in code.range(first, select(length >= width, end, 0), width):
            yield line.moved({axes[0]: minimum(column, length - width)}, Lanes(axes[0], width, None))
    if width <= 1 or least_length < width:
        for column in code.range(first, select(length >= width, 0, end) if width > 1 else end):
            yield line.moved(dict.fromkeys(axes, column))


def _store(point: Point, result: Buffer, place: Index, value: Value) -> None:
    value = value.convert("extui", "i8") if value.element == "i1" else value
    if point.lanes:
        result.store_some(point.index(place), value, point.lanes.count)
    else:
        result[point.index(place)] = value


@dataclass(frozen=True)
class WithEpilogue(Kernel):
    """An anchor whose results pass through a formula while they are in registers.

    The anchor has the first `operands` tensors, and a result of the type `dtype`, whose `rank` sizes follow
    the integers of the formula. The piece's last axis is the anchor's columns, and the others count its rows.
    """

    anchor: Kernel
    operands: int
    rank: int
    dtype: str
    piece: Piece
    has_formula: ClassVar[bool] = True

    @property
    def name(self) -> str:
        return f"{self.anchor.name}WithEpilogue"

    @property
    def formulas(self) -> list[Term]:
        return [self.piece.value]

    @property
    def uses_scratch(self) -> bool:
        return self.anchor.uses_scratch

    def element_of(self, index: int, stored: str) -> str:
        return (
            self.anchor.element_of(index, stored)
            if index < self.operands
            else super().element_of(index, stored)
        )

    def plan(self, code: Code, shapes: list[Shape]) -> Plan:
        sizes, result = shapes[-1][: -self.rank], shapes[-1][-self.rank :]
        return Plan(**vars(self.anchor.plan(code, [*shapes[: self.operands], result])), formula_sizes=sizes)

    def run(self, code: Code, task: Value, plan: Plan, buffers: list[Buffer]) -> None:
        origin = Point(
            code, buffers[self.operands :], plan.formula_sizes, self.piece.extents, self.machine.lanes
        )
        result = _ThroughAFormula(buffers[-1], element_of(self.dtype), origin, self.piece)
        self.anchor.run(
            code, task, plan, [*buffers[: self.operands], *buffers[-2:-1] * self.uses_scratch, result]
        )


class _ThroughAFormula(Buffer):
    def __init__(self, result: Buffer, element: str, origin: Point, piece: Piece) -> None:
        self._result, self.element, self._origin, self._piece = result, element, origin, piece

    def put(self, row: Value, column: Value, columns: Value, value: Value, count: Value | None) -> None:
        origin, piece = self._origin, self._piece
        *axes, last = range(piece.rank)
        known = dict(
            zip(reversed(axes), coordinates(row, [origin.index(piece.extents[axis]) for axis in axes]))
        )
        point = replace(origin.moved(known | {last: column}, Lanes(last, value.lanes, count)), anchor=value)
        _store(point, self._result, piece.place, point.spread(piece.value))
