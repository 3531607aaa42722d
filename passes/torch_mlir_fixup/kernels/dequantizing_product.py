"""Rows times weights of 2, 4 or 8 bits, which stay packed in memory."""

from __future__ import annotations

from dataclasses import dataclass

from torch_mlir_fixup.kernels import tiles
from torch_mlir_fixup.kernels.buffers import Buffer, count_of
from torch_mlir_fixup.kernels.code import Code, Value, ceil_div, minimum
from torch_mlir_fixup.kernels.kernel import Plan, Shape
from torch_mlir_fixup.kernels.staged_product import Corner, StagedProduct

_TILES_IN_A_TASK = 32
_PANELS_IN_A_TASK = 4
_FEWEST_STAGED_ROWS = 3
_PREFETCHED_WORDS = 256


@dataclass(frozen=True)
class DequantizingProduct(StagedProduct):
    """[..., depth] times [panels, words, width, 4] is [..., columns].

    A word holds the next weights of one column.

    The scales, and the zero points if there are any, are [panels, blocks, width]. The depth is a whole number
    of blocks.
    """

    bits: int
    block_size: int
    has_zeros: bool

    @property
    def _fields(self) -> int:
        return 32 // self.bits

    def element_of(self, index: int, stored: str) -> str:
        return "i32" if index == 1 else stored

    def plan(self, code: Code, shapes: list[Shape]) -> Plan:
        (*leading, depth), columns = shapes[0], shapes[-1][-1]
        rows = count_of(leading, code)
        blocks = ceil_div(rows, self.machine.rows * _TILES_IN_A_TASK)
        return Plan(
            tasks=blocks * ceil_div(columns, self.machine.width * _PANELS_IN_A_TASK),
            rows=rows,
            columns=columns,
            depth=depth,
        )

    def run(self, code: Code, task: Value, plan: Plan, buffers: list[Buffer]) -> None:
        machine, zero = self.machine, code.constant(0)
        plan = Plan(**vars(plan), row_step=plan.depth, depth_step=1, result_step=plan.columns)
        block_rows, block_columns = machine.rows * _TILES_IN_A_TASK, machine.width * _PANELS_IN_A_TASK
        blocks = ceil_div(plan.rows, block_rows)
        first_row, first_column = task % blocks * block_rows, task // blocks * block_columns
        end_row = minimum(first_row + block_rows, plan.rows)
        for column in code.range(
            first_column, minimum(first_column + block_columns, plan.columns), machine.width
        ):
            with code.when(end_row - first_row >= _FEWEST_STAGED_ROWS):
                self.multiply(code, plan, buffers, Corner(zero, zero, zero), (first_row, end_row), column)
            with code.otherwise():
                for row in code.range(first_row, end_row):
                    total = self._one_row(code, plan, buffers, row * plan.depth, column)
                    buffers[-1].store_some(row * plan.columns + column, total, plan.columns - column)

    def stage(
        self,
        code: Code,
        plan: Plan,
        buffers: list[Buffer],
        panel: Buffer,
        at: tuple[Value, Value, Value],
        length: Value,
    ) -> None:
        _, first, column = at
        for depth in code.range(0, length, self._fields):
            scales = self._of_block(buffers[2], plan, first + depth, column)
            for offset, steps in enumerate(self._steps(plan, buffers, first + depth, column)):
                panel[(depth + offset) * self.machine.width] = steps * scales

    def _one_row(self, code: Code, plan: Plan, buffers: list[Buffer], start: Value, column: Value) -> Value:
        def word(depth: Value, sums: list[Value]) -> list[Value]:
            # Two sums, so that one addition need not wait for the last.
            for offset, steps in enumerate(self._steps(plan, buffers, depth, column)):
                sums[offset % 2] = sums[offset % 2].plus_product(buffers[0][start + depth + offset], steps)
            return sums

        def block(depth: Value, total: list[Value]) -> list[Value]:
            even, odd = code.fold(
                depth, depth + self.block_size, self._fields, tiles.zeros(code, self.machine, 2), word
            )
            return [total[0].plus_product(even + odd, self._of_block(buffers[2], plan, depth, column))]

        return code.fold(0, plan.depth, self.block_size, tiles.zeros(code, self.machine, 1), block)[0]

    def _of_block(self, buffer: Buffer, plan: Plan, depth: Value, column: Value) -> Value:
        width = self.machine.width
        return buffer.load(column * (plan.depth // self.block_size) + depth // self.block_size * width, width)

    def _steps(self, plan: Plan, buffers: list[Buffer], depth: Value, column: Value) -> list[Value]:
        """The weights of one word less their zero point, as floats."""
        width, bits = self.machine.width, self.bits
        place = column * (plan.depth // self._fields) + depth // self._fields * width
        buffers[1].prefetch(place + _PREFETCHED_WORDS)
        words = buffers[1].load(place, width)
        if self.has_zeros:
            zeros = self._of_block(buffers[3], plan, depth, column)
            fields = [(words >> shift) & (2**bits - 1) for shift in range(0, 32, bits)]
            return [field.convert("sitofp", "f32") - zeros for field in fields]
        # With its top bit flipped, a field is its distance from the middle, with a sign.
        words = words ^ (sum(1 << top for top in range(bits - 1, 31, bits)) - 2**31)
        fields = [(words << (32 - bits - shift)) >> (32 - bits) for shift in range(0, 32, bits)]
        return [field.convert("sitofp", "f32") for field in fields]
