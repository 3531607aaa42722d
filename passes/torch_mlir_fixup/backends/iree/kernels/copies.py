"""Kernels that only move elements."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from torch_mlir_fixup.backends.iree.kernels import tiles
from torch_mlir_fixup.backends.iree.kernels.buffers import (
    Buffer,
    coordinates,
    count_of,
    offset_of,
    strides_of,
)
from torch_mlir_fixup.backends.iree.kernels.code import (
    Code,
    Value,
    ceil_div,
    maximum,
    minimum,
    select,
)
from torch_mlir_fixup.backends.iree.kernels.kernel import Kernel, Plan, Shape

_ELEMENTS_IN_A_TASK = 2**14
_SQUARE = 8


@dataclass(frozen=True)
class Mover(Kernel):
    """Writes its result row by row."""

    def element_of(self, index: int, stored: str) -> str:
        return {"i1": "i8", "f16": "i16", "bf16": "i16"}.get(stored, stored)

    def in_rows(self, rows: Value, length: Value, **more: Value | list[Value]) -> Plan:
        share = maximum(_ELEMENTS_IN_A_TASK // maximum(length, 1), 1)
        return Plan(tasks=ceil_div(rows, share), rows=rows, length=length, share=share, **more)

    def rows(self, code: Code, task: Value, plan: Plan) -> Iterator[Value]:
        return code.range(task * plan.share, minimum((task + 1) * plan.share, plan.rows))

    def copy(self, source: Buffer, start: Value, result: Buffer, place: Value, count: Value) -> None:
        code, lanes = count.code, self.machine.width
        whole = count - count % lanes
        for at in code.range(0, whole, lanes):
            result[place + at] = source.load(start + at, lanes)
        for at in code.range(whole, count):
            result[place + at] = source[start + at]

    def fill(self, value: Value, result: Buffer, place: Value, count: Value) -> None:
        code, lanes = count.code, self.machine.width
        whole = count - count % lanes
        for at in code.range(0, whole, lanes):
            result[place + at] = value.spread(lanes)
        for at in code.range(whole, count):
            result[place + at] = value


@dataclass(frozen=True)
class Stretch(Mover):
    """To the result's shape, of the same rank. The sizes from axis `kept` on are equal."""

    kept: int

    def plan(self, code: Code, shapes: list[Shape]) -> Plan:
        source, result = shapes
        steps = [select(size.equals(1), 0, step) for size, step in zip(source, strides_of(source, code))]
        axis = min(self.kept, len(result) - 1)
        length = count_of(result[axis:], code)
        repeats = select(count_of(source[axis:], code).equals(length), 0, 1)
        rows = count_of(result[:axis], code)
        return self.in_rows(rows, length, sizes=result[1:axis], steps=steps[:axis], repeats=repeats)

    def run(self, code: Code, task: Value, plan: Plan, buffers: list[Buffer]) -> None:
        source, result = buffers
        with code.when(plan.length > 0):
            for row in self.rows(code, task, plan):
                start = offset_of(row, [row, *plan.sizes], plan.steps)
                with code.when(plan.repeats > 0):
                    self.fill(source[start], result, row * plan.length, plan.length)
                with code.otherwise():
                    self.copy(source, start, result, row * plan.length, plan.length)


@dataclass(frozen=True)
class Concatenate(Mover):
    axis: int

    def plan(self, code: Code, shapes: list[Shape]) -> Plan:
        *parts, result = shapes
        inner = count_of(result[self.axis + 1 :], code)
        lengths = [part[self.axis] * inner for part in parts]
        return self.in_rows(count_of(result[: self.axis], code), result[self.axis] * inner, lengths=lengths)

    def run(self, code: Code, task: Value, plan: Plan, buffers: list[Buffer]) -> None:
        for row in self.rows(code, task, plan):
            place = row * plan.length
            for part, length in zip(buffers, plan.lengths):
                self.copy(part, row * length, buffers[-1], place, length)
                place = place + length


@dataclass(frozen=True)
class PadAround(Mover):
    """With zeros, or with the number in a second operand. The axes behind those of `befores` keep their size.

    What is missing at the end follows from the result.
    """

    befores: tuple[int, ...]

    def plan(self, code: Code, shapes: list[Shape]) -> Plan:
        source, result, axis = shapes[0], shapes[-1], len(self.befores) - 1
        inner = count_of(result[axis + 1 :], code)
        return self.in_rows(
            count_of(result[:axis], code),
            result[axis] * inner,
            sizes=source[:axis],
            padded=result[:axis],
            before=inner * self.befores[-1],
            kept=source[axis] * inner,
        )

    def run(self, code: Code, task: Value, plan: Plan, buffers: list[Buffer]) -> None:
        source, *given, result = buffers
        filler = given[0][0] if given else code.constant(0, result.element)
        for row in self.rows(code, task, plan):
            own_row, kept = code.constant(0), plan.kept
            places = reversed(list(coordinates(row, plan.padded)))
            for place, before, size in zip(places, self.befores, plan.sizes):
                own_row = own_row * size + (place - before)
                kept = select((place >= before) & (place - before < size), kept, 0)
            start = row * plan.length
            self.fill(filler, result, start, plan.before)
            self.copy(source, own_row * plan.kept, result, start + plan.before, kept)
            self.fill(filler, result, start + plan.before + kept, plan.length - plan.before - kept)


@dataclass(frozen=True)
class MoveRows(Mover):
    """A Transpose that leaves the last axis in place."""

    order: tuple[int, ...]

    def plan(self, code: Code, shapes: list[Shape]) -> Plan:
        source, result = shapes
        steps = [strides_of(source, code)[axis] for axis in self.order[:-1]]
        return self.in_rows(count_of(result[:-1], code), result[-1], sizes=result[1:-1], steps=steps)

    def run(self, code: Code, task: Value, plan: Plan, buffers: list[Buffer]) -> None:
        for row in self.rows(code, task, plan):
            start = offset_of(row, [row, *plan.sizes], plan.steps)
            self.copy(buffers[0], start, buffers[1], row * plan.length, plan.length)


@dataclass(frozen=True)
class TurnMatrices(Mover):
    """A Transpose that moves the last axis. `groups` are runs of the source's axes, in the result's order."""

    groups: tuple[tuple[int, ...], ...]

    def plan(self, code: Code, shapes: list[Shape]) -> Plan:
        source = shapes[0]
        sizes = [count_of([source[axis] for axis in group], code) for group in self.groups]
        steps = [strides_of(source, code)[group[-1]] for group in self.groups]
        result_steps = strides_of(sizes, code)
        # The source's last axis gives the columns, and the result's last axis the rows.
        across = max(range(len(sizes)), key=lambda index: self.groups[index][-1])
        others = [index for index in range(len(sizes) - 1) if index != across]
        batch = [sizes[index] for index in others]
        return Plan(
            tasks=count_of(batch, code) * ceil_div(sizes[-1], 8 * _SQUARE),
            rows=sizes[-1],
            columns=sizes[across],
            row_step=steps[-1],
            column_step=result_steps[across],
            batch=batch[1:],
            steps=[steps[index] for index in others],
            result_steps=[result_steps[index] for index in others],
        )

    def run(self, code: Code, task: Value, plan: Plan, buffers: list[Buffer]) -> None:
        (source, result), band = buffers, 8 * _SQUARE
        bands = ceil_div(plan.rows, band)
        matrix, first = task // bands, task % bands * band
        start, place = (
            offset_of(matrix, [matrix, *plan.batch], steps) for steps in (plan.steps, plan.result_steps)
        )
        end = minimum(first + band, plan.rows)
        for column in code.range(0, plan.columns, _SQUARE):
            for row in code.range(first, end, _SQUARE):
                corner, target = start + row * plan.row_step + column, place + column * plan.column_step + row
                height, width = minimum(end - row, _SQUARE), minimum(plan.columns - column, _SQUARE)
                with code.when(minimum(height, width).equals(_SQUARE)):
                    square = [
                        source.load(corner + plan.row_step * index, _SQUARE) for index in range(_SQUARE)
                    ]
                    for index, turned in enumerate(tiles.transposed(square)):
                        result[target + plan.column_step * index] = turned
                with code.otherwise():
                    for across in code.range(0, width):
                        for down in code.range(0, height):
                            result[target + across * plan.column_step + down] = source[
                                corner + down * plan.row_step + across
                            ]


@dataclass(frozen=True)
class PanelColumns(Mover):
    """The columns at these indices of a matrix in panels, as rows. An index out of range is clamped."""

    columns: int

    def plan(self, code: Code, shapes: list[Shape]) -> Plan:
        return self.in_rows(count_of(shapes[1], code), shapes[2][-1])

    def run(self, code: Code, task: Value, plan: Plan, buffers: list[Buffer]) -> None:
        (panels, indices, result), width = buffers, self.machine.width
        for row in self.rows(code, task, plan):
            given = indices[row]
            column = maximum(minimum(select(given < 0, given + self.columns, given), self.columns - 1), 0)
            column = column.convert("index_cast", "index")
            start = column // width * width * plan.length + column % width
            for at in code.range(0, plan.length):
                result[row * plan.length + at] = panels[start + at * width]
