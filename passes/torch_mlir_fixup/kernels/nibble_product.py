"""Weights of 4 bits times rows that are rounded to bytes, block by block, as onnxruntime does at its lowest
accuracy."""

from __future__ import annotations

import operator
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

from torch_mlir_fixup.devices.cpus import Machine, Tile
from torch_mlir_fixup.kernels import instructions
from torch_mlir_fixup.kernels.buffers import Buffer, count_of
from torch_mlir_fixup.kernels.code import Code, Value, ceil_div, maximum, minimum, select, vector
from torch_mlir_fixup.kernels.functions import nearest_whole
from torch_mlir_fixup.kernels.kernel import Kernel, Plan, Shape

_ROWS_OF_A_TASK, _PANELS_OF_A_TASK = 64, 8
_PREFETCHED_WORDS = 256
# So many pairs of products of a nibble and a byte fit in 16 bits.
_STEPS_IN_16_BITS = 8


def tile_for_nibbles(machine: Machine) -> Tile | None:
    """Each row also has sums of floats, so it gets fewer registers than in a product of bytes."""
    tiles = [tile for tile in machine.tiles if tile.depth == 4]
    return (
        replace(max(tiles, key=lambda tile: tile.speed), rows=4, width=2 * machine.lanes) if tiles else None
    )


@dataclass(frozen=True)
class RoundToBytes(Kernel):
    """Each block of floats gives its bytes, then its scale, and then the sum of what the bytes stand for.

    Of eight bytes the even ones come first, as do the low nibbles in a word of weights.
    """

    block_size: int

    def plan(self, code: Code, shapes: list[Shape]) -> Plan:
        blocks = count_of(shapes[0], code) // self.block_size
        return Plan(tasks=ceil_div(blocks, 1024), blocks=blocks)

    def run(self, code: Code, task: Value, plan: Plan, buffers: list[Buffer]) -> None:
        (source, result), size = buffers, self.block_size
        order = [first + lane for first in (0, 8) for lane in (0, 2, 4, 6, 1, 3, 5, 7)]
        for block in code.range(task * 1024, minimum((task + 1) * 1024, plan.blocks)):
            start, place, zero = block * size, block * (size // 4 + 2), code.constant(0, vector(16))

            def largest(at: Value, so_far: list[Value], start: Value = start) -> list[Value]:
                items = source.load(start + at, 16)
                # The second becomes a NaN unless all are finite.
                return [maximum(so_far[0], items.apply("absf")), so_far[1] + (items - items)]

            tops, poison = code.fold(0, size, 16, [zero, zero], largest)
            top = tops.folded(maximum)
            factor = select(top > 127 * 2.0**-126, 127 / top, 0)

            def rounded(
                at: Value,
                total: list[Value],
                start: Value = start,
                place: Value = place,
                factor: Value = factor,
            ) -> list[Value]:
                whole = nearest_whole((source.load(start + at, 16) * factor).rounded())
                narrow = whole.convert("fptosi", "i32").convert("trunci", "i8").lanes_at(order)
                result[place + at // 4] = narrow.reinterpreted(vector(4, "i32"))
                return [total[0] + whole]

            scale = top / 127 + poison.folded(operator.add)
            total = code.fold(0, size, 16, [zero], rounded)[0].folded(operator.add)
            result[place + size // 4] = scale.convert("bitcast", "i32")
            result[place + size // 4 + 1] = (total * scale).convert("bitcast", "i32")


@dataclass(frozen=True)
class NibbleProduct(Kernel):
    """The rows come from `RoundToBytes`. The other operands are those of `DequantizingProduct`."""

    tile: Tile
    has_whole_panels: bool
    block_size: int
    has_zeros: bool
    takes_an_epilogue: ClassVar[bool] = True

    def element_of(self, index: int, stored: str) -> str:
        return "i32" if index == 1 else stored

    def plan(self, code: Code, shapes: list[Shape]) -> Plan:
        rows, columns = count_of(shapes[0][:-1], code), shapes[-1][-1]
        tasks = ceil_div(rows, _ROWS_OF_A_TASK) * ceil_div(columns, self.tile.width * _PANELS_OF_A_TASK)
        return Plan(
            tasks=tasks, rows=rows, columns=columns, blocks=shapes[0][-1] // (self.block_size // 4 + 2)
        )

    def run(self, code: Code, task: Value, plan: Plan, buffers: list[Buffer]) -> None:
        height, width = self.tile.rows, self.tile.width
        panels = ceil_div(plan.columns, width)
        shares = ceil_div(panels, _PANELS_OF_A_TASK)
        first_row, first_panel = task // shares * _ROWS_OF_A_TASK, task % shares * _PANELS_OF_A_TASK
        end_row, end_panel = (
            minimum(first_row + _ROWS_OF_A_TASK, plan.rows),
            minimum(first_panel + _PANELS_OF_A_TASK, panels),
        )
        kept, is_single = Buffer.on_the_stack(code, height * width), plan.rows.equals(1)
        for panel in code.range(first_panel, end_panel, select(is_single, 2, 1)):
            for row in code.range(first_row, end_row, height):
                # A row or a panel past the end repeats the last one, and is never stored.
                with code.when(is_single):
                    self._multiply(plan, buffers, [row], [panel, minimum(panel + 1, panels - 1)], kept)
                with code.otherwise():
                    rows = [minimum(row + offset, end_row - 1) for offset in range(height)]
                    self._multiply(plan, buffers, rows, [panel], kept)
                filled = select(is_single, minimum(end_panel - panel, 2), minimum(end_row - row, height))
                for index in code.range(0, filled):
                    column = (panel + select(is_single, index, 0)) * width
                    count = None if self.has_whole_panels else plan.columns - column
                    sums = kept.load(index * width, width)
                    buffers[-1].put(row + select(is_single, 0, index), column, plan.columns, sums, count)

    def _multiply(
        self, plan: Plan, buffers: list[Buffer], rows: list[Value], panels: list[Value], kept: Buffer
    ) -> None:
        code, width, words = rows[0].code, self.tile.width, self.block_size // 4
        for index in range(len(rows) * len(panels)):
            kept[index * width] = code.constant(0, vector(width))
        for block in code.range(0, plan.blocks):
            starts = [(row * plan.blocks + block) * (words + 2) for row in rows]
            for number, panel in enumerate(panels):
                own = panel * plan.blocks + block
                empty = [code.constant(0, vector(width, "i32"))] * len(rows)
                add = partial(self._plus_steps, buffers, starts, own * (words // 2 * width))
                products = code.fold(0, words, min(words, _STEPS_IN_16_BITS), empty, add)
                scales = instructions.as_float(buffers[2].load(own * width, width))
                zeros = buffers[3].load(own * width, width) if self.has_zeros else scales.like(8)
                for index, (start, product) in enumerate(zip(starts, products), number * len(rows)):
                    scale, total = (buffers[0][start + words + at].convert("bitcast", "f32") for at in (0, 1))
                    centred = (product.convert("sitofp", "f32") * scale).plus_product(zeros * -1, total)
                    kept[index * width] = kept.load(index * width, width).plus_product(centred, scales)

    def _plus_steps(
        self, buffers: list[Buffer], starts: list[Value], corner: Value, first: Value, sums: list[Value]
    ) -> list[Value]:
        """x86 takes the nibbles as its operand without a sign."""
        lanes, width, instruction = self.machine.lanes, self.tile.width, self.tile.instruction
        parts = [instructions.pieces(total, lanes) for total in sums]
        is_narrow = instruction == "pmaddubsw"
        zero = first.code.constant(0, vector(2 * lanes, "i16"))
        own = [[zero] * len(row) for row in parts] if is_narrow else parts
        for step in range(0, min(self.block_size // 4, _STEPS_IN_16_BITS), 2):
            place = corner + (first + step) // 2 * width
            buffers[1].prefetch(place + _PREFETCHED_WORDS)
            packed = buffers[1].load(place, width)
            for half in (0, 1):
                nibbles = ((packed >> 4 * half) & 0x0F0F0F0F).reinterpreted(vector(4 * width, "i8"))
                for row, start in zip(own, starts):
                    quad = (
                        buffers[0][start + first + step + half]
                        .spread(lanes)
                        .reinterpreted(vector(4 * lanes, "i8"))
                    )
                    for index, some in enumerate(instructions.pieces(nibbles, 4 * lanes)):
                        if is_narrow:
                            row[index] = instructions.in_order(
                                row[index] + instructions.byte_pair_sums(some, quad)
                            )
                        else:
                            row[index] = instructions.STEPS[instruction](row[index], some, quad)
        if is_narrow:
            own = [
                [a + instructions.pair_sums(b, b.like(1)) for a, b in zip(*rows)] for rows in zip(parts, own)
            ]
        return list(map(instructions.concatenated, own))
