"""Batches of matrices that both come at run time, as in attention. Each is read in place, however it lies."""

from __future__ import annotations

import operator
from dataclasses import dataclass

from torch_mlir_fixup.kernels import tiles
from torch_mlir_fixup.kernels.buffers import Buffer, count_of, offset_of, strides_of
from torch_mlir_fixup.kernels.code import (
    Code,
    Value,
    ceil_div,
    maximum,
    minimum,
    select,
)
from torch_mlir_fixup.kernels.kernel import Plan, Shape
from torch_mlir_fixup.kernels.softmax import Softmax
from torch_mlir_fixup.kernels.staged_product import Corner, StagedProduct
from torch_mlir_fixup.kernels.weight_product import TERMS_OF_A_PARTIAL_SUM

_TILES_IN_A_TASK = 32
_TILES_OF_WHOLE_ROWS = 12
_PANELS_IN_A_TASK = 8
# For fewer rows, a panel is not worth staging.
_FEWEST_STAGED_ROWS = 4
_PANELS_OF_ONE_ROW = 4
# One row reads whole pages of so many rows of the right operand before it goes on to the next.
_DEPTH_AT_ONCE, _FLOATS_IN_A_PAGE = 16, 1024


@dataclass(frozen=True)
class MatrixProduct(StagedProduct):
    """Each order is the Transpose that would make its buffer a batch of matrices.

    The columns of the result lie together, and so do the columns or the depth of the right operand. If only
    that depth does, so does the left one's. A batch size of 1 is stretched.
    """

    left_order: tuple[int, ...]
    right_order: tuple[int, ...]
    result_order: tuple[int, ...]
    # A task then takes whole rows, and turns them into their softmax while they are in the cache.
    ends_in_softmax: bool = False

    @property
    def _has_rows_of_columns(self) -> bool:
        return self.right_order[-1] == len(self.right_order) - 1

    def _block(self, rows: Value, columns: Value) -> tuple[int, Value]:
        """The rows and the columns of one task."""
        if self.ends_in_softmax:
            return self.machine.rows * _TILES_OF_WHOLE_ROWS, maximum(columns, 1)
        width = select(rows < _FEWEST_STAGED_ROWS, _FLOATS_IN_A_PAGE, self.machine.width * _PANELS_IN_A_TASK)
        return self.machine.rows * _TILES_IN_A_TASK, width

    def plan(self, code: Code, shapes: list[Shape]) -> Plan:
        orders = self.left_order, self.right_order, self.result_order
        left, right, result = ([shape[axis] for axis in order] for shape, order in zip(shapes, orders))
        left_steps, right_steps, result_steps = (
            [select(shape[axis].equals(1), 0, strides_of(shape, code)[axis]) for axis in order]
            for shape, order in zip(shapes, orders)
        )
        *batch, rows, columns = result
        block_rows, block_columns = self._block(rows, columns)
        return Plan(
            tasks=count_of(batch, code) * ceil_div(rows, block_rows) * ceil_div(columns, block_columns),
            rows=rows,
            columns=columns,
            depth=minimum(left[-1], right[-2]),
            row_step=left_steps[-2],
            depth_step=code.constant(1) if self.left_order[-1] == len(left) - 1 else left_steps[-1],
            right_step=right_steps[-2 if self._has_rows_of_columns else -1],
            result_step=result_steps[-2],
            batch=batch[1:],
            left_steps=left_steps[:-2],
            right_steps=right_steps[:-2],
            result_steps=result_steps[:-2],
        )

    def run(self, code: Code, task: Value, plan: Plan, buffers: list[Buffer]) -> None:
        machine = self.machine
        block_rows, block_columns = self._block(plan.rows, plan.columns)
        blocks, shares = ceil_div(plan.rows, block_rows), ceil_div(plan.columns, block_columns)
        first_column, first_row = task % shares * block_columns, task // shares % blocks * block_rows
        end_column = minimum(first_column + block_columns, plan.columns)
        end_row = minimum(first_row + block_rows, plan.rows)
        matrix = task // shares // blocks
        all_steps = plan.left_steps, plan.right_steps, plan.result_steps
        corner = Corner(*(offset_of(matrix, [matrix, *plan.batch], steps) for steps in all_steps))
        with code.when(end_row - first_row >= _FEWEST_STAGED_ROWS):
            for column in code.range(first_column, end_column, machine.width):
                self.multiply(code, plan, buffers, corner, (first_row, end_row), column)
        with code.otherwise():
            for row in code.range(first_row, end_row):
                left, result = corner.left + row * plan.row_step, corner.result + row * plan.result_step
                one_row = self._by_rows if self._has_rows_of_columns else self._by_columns
                one_row(code, plan, buffers, Corner(left, corner.right, result), first_column, end_column)
        if self.ends_in_softmax:
            for row in code.range(first_row, end_row):
                start = corner.result + row * plan.result_step
                Softmax(machine).one_row(code, [buffers[-1], buffers[-1]], start, plan.columns)

    def stage(
        self,
        code: Code,
        plan: Plan,
        buffers: list[Buffer],
        panel: Buffer,
        at: tuple[Value, Value, Value],
        length: Value,
    ) -> None:
        (corner, first, column), right, width = at, buffers[1], self.machine.width
        if self._has_rows_of_columns:
            for depth in code.range(0, length):
                place = corner + (first + depth) * plan.right_step + column
                panel[depth * width] = right.load_some(place, width, plan.columns - column)
            return
        lanes = min(self.machine.lanes, 8)
        for group in code.range(0, width, lanes):
            # A column past the end repeats the last one, and is never stored.
            columns = [minimum(column + group + offset, plan.columns - 1) for offset in range(lanes)]
            starts = [corner + own * plan.right_step + first for own in columns]
            whole = length - length % lanes
            for depth in code.range(0, whole, lanes):
                for offset, row in enumerate(
                    tiles.transposed([right.load(start + depth, lanes) for start in starts])
                ):
                    panel[(depth + offset) * width + group] = row
            for depth in code.range(whole, length):
                for offset, start in enumerate(starts):
                    panel[depth * width + group + offset] = right[start + depth]

    def _by_rows(
        self, code: Code, plan: Plan, buffers: list[Buffer], corner: Corner, first: Value, end: Value
    ) -> None:
        """The rows of the right operand, each times one element."""
        (left, right, result), width = buffers, self.machine.width

        def add_up(column: Value, top: Value, bottom: Value, panels: int, is_whole: bool) -> None:
            def step(depth: Value, sums: list[Value]) -> list[Value]:
                item, place = (
                    left[corner.left + depth * plan.depth_step],
                    corner.right + depth * plan.right_step + column,
                )
                if not is_whole:
                    return [sums[0].plus_product(item, right.load_some(place, width, end - column))]
                return [
                    total.plus_product(item, right.load(place + index * width, width))
                    for index, total in enumerate(sums)
                ]

            sums = code.fold(top, bottom, 1, tiles.zeros(code, self.machine, panels), step)
            for index, total in enumerate(sums):
                place = corner.result + column + index * width
                earlier = result.load_some(place, width, select(top > 0, end - column, 0))
                result.store_some(place, earlier + total, end - column)

        wide = width * _PANELS_OF_ONE_ROW
        rest = end - (end - first) % wide
        # A depth of 0 still writes its zeros.
        piece = select(end - first > wide, _DEPTH_AT_ONCE, TERMS_OF_A_PARTIAL_SUM)
        for top in code.range(0, maximum(plan.depth, 1), piece):
            bottom = minimum(top + piece, plan.depth)
            for column in code.range(first, rest, wide):
                add_up(column, top, bottom, _PANELS_OF_ONE_ROW, True)
            for column in code.range(rest, end, width):
                add_up(column, top, bottom, 1, False)

    def _by_columns(
        self, code: Code, plan: Plan, buffers: list[Buffer], corner: Corner, first: Value, end: Value
    ) -> None:
        """A dot product for each column."""
        (left, right, result), width = buffers, self.machine.width
        for column in code.range(first, end):
            start = corner.right + column * plan.right_step

            def step(depth: Value, sums: list[Value], start: Value = start) -> list[Value]:
                a, b = (
                    buffer.load_some(place + depth, width, plan.depth - depth)
                    for buffer, place in ((left, corner.left), (right, start))
                )
                return [sums[0].plus_product(a, b)]

            [total] = code.fold(0, plan.depth, width, tiles.zeros(code, self.machine, 1), step)
            result[corner.result + column] = total.folded(operator.add)
