"""Kernels that only move elements."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from torch_mlir_fixup.kernels import tiles
from torch_mlir_fixup.kernels.buffers import (
    Buffer,
    count_of,
    offset_of,
    strides_of,
)
from torch_mlir_fixup.kernels.code import (
    Code,
    Value,
    ceil_div,
    maximum,
    minimum,
    select,
)
from torch_mlir_fixup.kernels.kernel import Kernel, Plan, Shape

_ELEMENTS_IN_A_TASK = 2**14
_ROWS_IN_A_BAND = 64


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
class Transpose(Mover):
    """A Transpose that moves the last axis. `groups` are runs of the source's axes, in the result's order.

    It turns squares with this `side` in registers. The last one overlaps the one before it.
    """

    groups: tuple[tuple[int, ...], ...]
    side: int

    def plan(self, code: Code, shapes: list[Shape]) -> Plan:
        source = shapes[0]
        sizes = [count_of([source[axis] for axis in group], code) for group in self.groups]
        steps = [strides_of(source, code)[group[-1]] for group in self.groups]
        result_steps = strides_of(sizes, code)
        # The source's last axis gives the columns, and the result's last axis the rows.
        across = max(range(len(sizes)), key=lambda index: self.groups[index][-1])
        others = [index for index in range(len(sizes) - 1) if index != across]
        batch = [sizes[index] for index in others]
        band = select(sizes[across].equals(1), _ELEMENTS_IN_A_TASK, _ROWS_IN_A_BAND)
        return Plan(
            tasks=count_of(batch, code) * ceil_div(sizes[-1], band),
            band=band,
            rows=sizes[-1],
            columns=sizes[across],
            row_step=steps[-1],
            column_step=result_steps[across],
            batch=batch[1:],
            steps=[steps[index] for index in others],
            result_steps=[result_steps[index] for index in others],
        )

    def run(self, code: Code, task: Value, plan: Plan, buffers: list[Buffer]) -> None:
        (source, result), band, side = buffers, plan.band, self.side
        bands = ceil_div(plan.rows, band)
        matrix, first = task // bands, task % bands * band
        start, place = (
            offset_of(matrix, [matrix, *plan.batch], steps) for steps in (plan.steps, plan.result_steps)
        )
        end = minimum(first + band, plan.rows)
        with code.when(minimum(plan.rows, plan.columns) >= side):
            for left in code.range(0, plan.columns, side):
                for top in code.range(first, end, side):
                    row, column = minimum(top, plan.rows - side), minimum(left, plan.columns - side)
                    corner = start + row * plan.row_step + column
                    square = [source.load(corner + plan.row_step * index, side) for index in range(side)]
                    for index, turned in enumerate(tiles.transposed(square)):
                        result[place + (column + index) * plan.column_step + row] = turned
        with code.otherwise():
            # A dynamic size of 1, as in one step of a stream, moves nothing.
            is_a_column = plan.columns.equals(1) & plan.row_step.equals(1)
            is_a_copy = is_a_column | (plan.rows.equals(1) & plan.column_step.equals(1))
            count = select(is_a_copy, (end - first) * plan.columns, 0)
            self.copy(source, start + first, result, place + first, count)
            for row in code.range(first, select(is_a_copy, 0, end)):
                for column in code.range(0, plan.columns):
                    item = source[start + row * plan.row_step + column]
                    result[place + column * plan.column_step + row] = item


@dataclass(frozen=True)
class PanelColumns(Mover):
    """The columns at these indices of a matrix in panels, as rows. An index out of range is clamped."""

    columns: int
    width: int

    def plan(self, code: Code, shapes: list[Shape]) -> Plan:
        return self.in_rows(count_of(shapes[1], code), shapes[2][-1])

    def run(self, code: Code, task: Value, plan: Plan, buffers: list[Buffer]) -> None:
        (panels, indices, result), width = buffers, self.width
        for row in self.rows(code, task, plan):
            given = indices[row]
            column = maximum(minimum(select(given < 0, given + self.columns, given), self.columns - 1), 0)
            column = column.convert("index_cast", "index")
            start = column // width * width * plan.length + column % width
            for at in code.range(0, plan.length):
                result[row * plan.length + at] = panels[start + at * width]
