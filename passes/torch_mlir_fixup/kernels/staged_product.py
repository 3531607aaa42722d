"""Products whose right operand is first brought into a panel on the stack, a piece of the depth at a time."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from functools import partial

from torch_mlir_fixup.kernels import tiles
from torch_mlir_fixup.kernels.buffers import Buffer
from torch_mlir_fixup.kernels.code import Code, Value, maximum, minimum
from torch_mlir_fixup.kernels.kernel import Kernel, Plan

# Half of the first cache, and of the stack that IREE allows.
STAGED_FLOATS = 4096


@dataclass(frozen=True)
class Corner:
    """Where the matrices of one product begin in their buffers."""

    left: Value
    right: Value
    result: Value


@dataclass(frozen=True)
class StagedProduct(Kernel):
    """Its plan has `depth` and `columns`, the strides `row_step` and `depth_step` of the left operand, and
    the stride `result_step` between the rows of the result."""

    @property
    def piece(self) -> int:
        return STAGED_FLOATS // self.machine.width

    @abstractmethod
    def stage(
        self,
        code: Code,
        plan: Plan,
        buffers: list[Buffer],
        panel: Buffer,
        at: tuple[Value, Value, Value],
        length: Value,
    ) -> None:
        """Fill `length` rows of the panel. `at` is the right operand's corner, the depth and the column."""

    def multiply(
        self,
        code: Code,
        plan: Plan,
        buffers: list[Buffer],
        corner: Corner,
        rows: tuple[Value, Value],
        column: Value,
    ) -> None:
        """One panel of the result, for a range of rows."""
        machine, left, result = self.machine, buffers[0], buffers[-1]
        panel, count = Buffer.on_the_stack(code, STAGED_FLOATS), plan.columns - column
        tile = Buffer.on_the_stack(code, machine.rows * machine.width)

        def step(starts: list[Value], depth: Value, sums: list[Value]) -> list[Value]:
            weights, shift = panel.load(depth * machine.width, machine.width), depth * plan.depth_step
            return [total.plus_product(left[start + shift], weights) for total, start in zip(sums, starts)]

        # A depth of 0 still writes its zeros.
        for first in code.range(0, maximum(plan.depth, 1), self.piece):
            length = minimum(plan.depth - first, self.piece)
            self.stage(code, plan, buffers, panel, (corner.right, first, column), length)
            for row, height in tiles.row_tiles(code, machine, *rows):
                start = corner.left + row * plan.row_step + first * plan.depth_step
                for known in tiles.each_height(code, machine, height):
                    starts = [start + plan.row_step * offset for offset in range(known)]
                    empty = tiles.zeros(code, machine, known)
                    tiles.keep(tile, tiles.along_the_depth(code, length, empty, partial(step, starts)))
                for offset in code.range(0, height):
                    place = corner.result + (row + offset) * plan.result_step + column
                    # The first piece reads nothing of the result.
                    earlier = code.either(
                        first > 0,
                        empty[0].type,
                        partial(result.load_some, place, machine.width, count),
                        partial(code.constant, 0, empty[0].type),
                    )
                    result.store_some(
                        place, tile.load(offset * machine.width, machine.width) + earlier, count
                    )
