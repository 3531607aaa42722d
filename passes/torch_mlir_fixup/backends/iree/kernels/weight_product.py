"""Rows, or the windows of a Conv, times weights that are laid out in panels."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from torch_mlir_fixup.backends.iree.kernels import tiles
from torch_mlir_fixup.backends.iree.kernels.buffers import Buffer, count_of, offset_of, strides_of
from torch_mlir_fixup.backends.iree.kernels.code import Code, Value, ceil_div, maximum, minimum
from torch_mlir_fixup.backends.iree.kernels.kernel import Kernel, Plan, Shape

_TILES_IN_A_TASK = 16
# The panels of one task stay in the second cache.
_WEIGHTS_IN_A_TASK = 2**15
_PREFETCHED_WEIGHTS = 512


@dataclass(frozen=True)
class WeightProduct(Kernel):
    """[..., channels] times [groups, panels, *taps, depth, width] is [..., columns], with channels last.

    The input of a Conv is padded already. A depth of integers counts words of channels, and their panels are
    wider by as much. The operands go on with a bias for each column, and a residual like the result.
    """

    strides: tuple[int, ...] = ()
    dilations: tuple[int, ...] = ()
    # 1 for floats, 2 for integers of 16 bits, and 4 for unsigned bytes.
    channels_in_a_word: int = 1
    # A tap of the last axis reads all channels, and the next tap goes on where it ends.
    has_adjacent_taps: bool = False
    has_bias: bool = False
    has_residual: bool = False
    bounds: tuple[float, float] | None = None

    @property
    def is_integer(self) -> bool:
        return self.channels_in_a_word > 1

    def element_of(self, index: int, stored: str) -> str:
        return "i32" if self.is_integer and index == 0 else stored

    def plan(self, code: Code, shapes: list[Shape]) -> Plan:
        source, (groups, panels, *taps, depth, _), result = shapes[0], shapes[1], shapes[-1]
        channels = source[-1] // self.channels_in_a_word
        rows = count_of(result[:-1], code)
        counts, steps, tap_steps = [rows], [channels], []
        if self.strides:
            batch_step, *axis_steps, _ = strides_of([*source[:-1], channels], code)
            counts = result[:-1]
            steps = [batch_step, *(step * stride for step, stride in zip(axis_steps, self.strides))]
            tap_steps = [step * dilation for step, dilation in zip(axis_steps, self.dilations)]
        weights_in_a_panel = count_of([*taps, depth], code) * self.machine.width
        share = minimum(maximum(_WEIGHTS_IN_A_TASK // maximum(weights_in_a_panel, 1), 1), maximum(panels, 1))
        blocks = ceil_div(rows, self.machine.rows * _TILES_IN_A_TASK)
        run = depth
        if self.has_adjacent_taps:
            run, taps, tap_steps = depth * taps[-1], taps[:-1], tap_steps[:-1]
        return Plan(
            tasks=blocks * ceil_div(panels, share) * groups,
            rows=rows,
            columns=result[-1],
            groups=groups,
            panels=panels,
            share=share,
            run=run,
            counts=counts[1:],
            steps=steps,
            taps=taps,
            tap_steps=tap_steps,
        )

    def run(self, code: Code, task: Value, plan: Plan, buffers: list[Buffer]) -> None:
        machine = self.machine
        block_rows = machine.rows * _TILES_IN_A_TASK
        blocks, shares = ceil_div(plan.rows, block_rows), ceil_div(plan.panels, plan.share)
        first_row, first_panel = task % blocks * block_rows, task // blocks % shares * plan.share
        group, group_columns = task // blocks // shares, plan.columns // plan.groups
        tile = Buffer.on_the_stack(code, machine.rows * machine.width, buffers[-1].element)
        for row, height in tiles.row_tiles(
            code, machine, first_row, minimum(first_row + block_rows, plan.rows)
        ):
            starts = [
                offset_of(row + offset, [plan.rows, *plan.counts], plan.steps) + group * plan.run
                for offset in range(machine.rows)
            ]
            for panel in code.range(first_panel, minimum(first_panel + plan.share, plan.panels)):
                first_step = (group * plan.panels + panel) * count_of(plan.taps, code) * plan.run
                for known in tiles.each_height(code, machine, height):
                    tiles.keep(tile, self._sums(code, plan, buffers, starts[:known], first_step))
                column = panel * machine.width
                for offset in code.range(0, height):
                    sums = tile.load(offset * machine.width, machine.width)
                    own_column = group * group_columns + column
                    place = (row + offset) * plan.columns + own_column
                    self._finish(sums, buffers[2:], own_column, place, group_columns - column)

    def _sums(
        self, code: Code, plan: Plan, buffers: list[Buffer], starts: list[Value], first_step: Value
    ) -> list[Value]:
        source, weights = buffers[:2]
        width = self.machine.width * self.channels_in_a_word

        def step(shift: Value, first: Value, depth: Value, sums: list[Value]) -> list[Value]:
            place = (first + depth) * width
            if len(starts) == 1:
                # One row waits for memory, and the processor does not fetch ahead across pages.
                weights.prefetch(place + _PREFETCHED_WEIGHTS)
            panel = weights.load(place, width)
            items = [source[start + shift + depth] for start in starts]
            if self.is_integer:
                plus = tiles.plus_pairs if self.channels_in_a_word == 2 else tiles.plus_quads
                return [plus(self.machine, total, item, panel) for total, item in zip(sums, items)]
            panel = tiles.as_float(panel)
            return [total.plus_product(item, panel) for total, item in zip(sums, items)]

        def over_taps(axis: int, shift: Value, tap: Value, sums: list[Value]) -> list[Value]:
            if axis == len(plan.taps):
                return tiles.along_the_depth(
                    code, plan.run, sums, partial(step, shift, first_step + tap * plan.run)
                )

            def one_tap(index: Value, so_far: list[Value]) -> list[Value]:
                return over_taps(
                    axis + 1, shift + index * plan.tap_steps[axis], tap * plan.taps[axis] + index, so_far
                )

            return code.fold(0, plan.taps[axis], 1, sums, one_tap)

        zero = code.constant(0)
        return over_taps(0, zero, zero, tiles.zeros(code, self.machine, len(starts), buffers[-1].element))

    def _finish(self, sums: Value, buffers: list[Buffer], column: Value, place: Value, count: Value) -> None:
        *addends, result = buffers
        if self.has_bias:
            sums = sums + addends[0].load_some(column, sums.lanes, count)
        if self.has_residual:
            sums = sums + addends[-1].load_some(place, sums.lanes, count)
        if self.bounds:
            sums = minimum(maximum(sums, self.bounds[0]), self.bounds[1])
        result.store_some(place, sums, count)
