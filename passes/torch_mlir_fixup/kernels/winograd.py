"""A Conv of 3 by 3 taps in a quarter of the multiplications, by Winograd's F(4x4, 3x3).

A patch of 6 by 6 pixels gives 4 by 4. The weights are transformed as they are needed, so they take no more
memory than the model's. A pixel that the transform would spoil is computed directly.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, NamedTuple

from torch_mlir_fixup.devices.cpus import Tile
from torch_mlir_fixup.kernels.buffers import Buffer
from torch_mlir_fixup.kernels.code import Code, Value, ceil_div, maximum, minimum, select, vector
from torch_mlir_fixup.kernels.instructions import as_float
from torch_mlir_fixup.kernels.kernel import Kernel, Plan, Shape, threads
from torch_mlir_fixup.kernels.tiles import Ahead, even_tiles, prefetching
from torch_mlir_fixup.kernels.winograd_transforms import factors_of_taps, of_pixels, of_sums, of_weights

# The input is transformed in vectors of so many channels, so it must have as many.
FEWEST_CHANNELS = 16
_MOST_PATCHES, _FEWEST_PATCHES, _INPUTS_OF_A_BLOCK = 64, 32, 2**14
_FEWEST_COLUMNS_OF_A_SHARE = 64
# Their weights stay in the second cache, in both forms.
_CHANNELS_AT_ONCE = 128
# Rounding errors follow the sum over a patch, so a pixel with a smaller share of that may lose its digits.
_LEAST_SHARE = 2**-12
# Between two planes, so that they do not compete for one set of the cache.
_GAP = 16


@dataclass(frozen=True)
class WinogradConv(Kernel):
    """[batch, height, width, channels] and [1, panels, channels, 3, 3, width], with strides of 1."""

    tile: Tile
    has_whole_panels: bool
    dilations: tuple[int, ...]
    befores: tuple[int, ...]
    takes_an_epilogue: ClassVar[bool] = True

    @property
    def uses_scratch(self) -> bool:
        return True

    def plan(self, code: Code, shapes: list[Shape]) -> Plan:
        (batch, *sizes, channels), (_, *counts, columns) = shapes[0], shapes[-1]
        rows, across = self.patches_along(counts)
        patches, cores = batch * rows * across, threads(code)
        most = minimum(maximum(_INPUTS_OF_A_BLOCK // channels, _FEWEST_PATCHES), _MOST_PATCHES)
        blocks = maximum(ceil_div(patches, most), 1)
        block = maximum(ceil_div(patches, blocks), 1)
        # Each share of the columns transforms the input again, so only idle threads get one.
        shares = minimum(
            select(blocks % cores > 0, cores, 1), maximum(columns // _FEWEST_COLUMNS_OF_A_SHARE, 1)
        )
        shares = select(blocks < 4 * cores, shares, 1)
        tasks = minimum(blocks * shares, cores)
        plan = Plan(tasks=tasks, patches=patches, block=block, shares=shares)
        plan.sizes, plan.counts, plan.channels, plan.columns = sizes, counts, channels, columns
        plan.scratch = tasks * self.scratch_of_a_task(plan)[-1]
        return plan

    def patches_along(self, counts: list[Value]) -> list[Value]:
        """With a dilation, each phase of it has patches of its own."""
        return [ceil_div(count, 4 * dilation) * dilation for count, dilation in zip(counts, self.dilations)]

    def scratch_of_a_task(self, plan: Plan) -> tuple[Value, Value, Value, Value]:
        """The length of one of the input's 36 planes, and where the weights, the sums and all of it end."""
        plane = ceil_div(plan.block * plan.channels, _GAP) * _GAP + _GAP
        weights, width = plane * 36, self.tile.width
        sums = weights + (_CHANNELS_AT_ONCE * width + _GAP) * 6
        return plane, weights, sums, sums + (plan.block + self.tile.rows) * 36 * width

    def run(self, code: Code, task: Value, plan: Plan, buffers: list[Buffer]) -> None:
        worker, panels = _Worker(self, code, task, plan, buffers), ceil_div(plan.columns, self.tile.width)
        for item in code.range(task, ceil_div(plan.patches, plan.block) * plan.shares, plan.tasks):
            first, share = item // plan.shares * plan.block, item % plan.shares
            count = minimum(plan.patches - first, plan.block)
            for patch in code.range(0, count):
                worker.transform_input(first + patch, patch)
            for panel in code.range(share * panels // plan.shares, (share + 1) * panels // plan.shares):
                for start in code.range(0, plan.channels, _CHANNELS_AT_ONCE):
                    channels = start, minimum(start + _CHANNELS_AT_ONCE, plan.channels)
                    for row in code.range(0, 6):
                        worker.transform_weights(panel, row, channels)
                        for column in code.range(0, 6):
                            worker.multiply(panel, row, column, count, channels)
                for patch in code.range(0, count):
                    worker.transform_result(first + patch, patch, panel)


class _Patch(NamedTuple):
    image: Value
    # The coordinates of its first pixel in the result.
    top: Value
    left: Value


class _Worker:
    def __init__(
        self, kernel: WinogradConv, code: Code, task: Value, plan: Plan, buffers: list[Buffer]
    ) -> None:
        self._kernel, self._code, self._plan, self._width = kernel, code, plan, kernel.tile.width
        self._source, self._weights, self._scratch, self._result = buffers
        self._plane, weights, sums, length = kernel.scratch_of_a_task(plan)
        self._inputs, self._own_weights, self._sums = (
            task * length,
            task * length + weights,
            task * length + sums,
        )
        self._weights_plane = _CHANNELS_AT_ONCE * self._width + _GAP
        self._halfway = Buffer.on_the_stack(code, 36 * max(self._width, FEWEST_CHANNELS))
        self._pixels = Buffer.on_the_stack(code, 16 * self._width)

    def _patch(self, number: Value) -> _Patch:
        rows, across = self._kernel.patches_along(self._plan.counts)
        places = zip((number // across % rows, number % across), self._kernel.dilations)
        return _Patch(
            number // across // rows, *(place // step * (4 * step) + place % step for place, step in places)
        )

    def _input_at(self, patch: _Patch, row: Value | int, column: Value | int) -> tuple[Value, Value]:
        """Whether that pixel of the patch exists, and its offset if so."""
        kernel, (height, width) = self._kernel, self._plan.sizes
        y = patch.top + row * kernel.dilations[0] - kernel.befores[0]
        x = patch.left + column * kernel.dilations[1] - kernel.befores[1]
        return y.is_below(height) & x.is_below(width), (
            (patch.image * height + y) * width + x
        ) * self._plan.channels

    def transform_input(self, number: Value, place: Value) -> None:
        code, channels, lanes, patch = self._code, self._plan.channels, FEWEST_CHANNELS, self._patch(number)
        zero = code.constant(0, vector(lanes))
        for first in code.range(0, channels, lanes):
            channel = minimum(first, channels - lanes)
            for row in code.range(0, 6):
                pixels = []
                for column in range(6):
                    exists, offset = self._input_at(patch, row, column)
                    load = partial(self._source.load, offset + channel, lanes)
                    pixels.append(code.either(exists, zero.type, load, lambda: zero))
                for column, value in enumerate(of_pixels(pixels)):
                    self._halfway[(row + 6 * column) * lanes] = value
            for across in code.range(0, 6):
                values = of_pixels(
                    [self._halfway.load((across * 6 + down) * lanes, lanes) for down in range(6)]
                )
                for down, value in enumerate(values):
                    self._scratch[
                        self._inputs + (across + 6 * down) * self._plane + place * channels + channel
                    ] = value

    def _weights_at(self, panel: Value, tap: Value | int, channel: Value) -> Value:
        return as_float(
            self._weights.load(((panel * self._plan.channels + channel) * 9 + tap) * self._width, self._width)
        )

    def transform_weights(self, panel: Value, row: Value, channels: tuple[Value, Value]) -> None:
        """Six of the 36 planes."""
        code, factors = self._code, factors_of_taps(row)
        for channel in code.range(*channels):
            combined, place = [], self._own_weights + (channel - channels[0]) * self._width
            for column in range(3):
                top, middle, bottom = (self._weights_at(panel, 3 * tap + column, channel) for tap in range(3))
                combined.append(
                    (top * factors[0]).plus_product(middle, factors[1]).plus_product(bottom, factors[2])
                )
            for column, value in enumerate(of_weights(combined)):
                self._scratch[place + self._weights_plane * column] = value

    def multiply(
        self, panel: Value, row: Value, column: Value, count: Value, channels: tuple[Value, Value]
    ) -> None:
        """One plane of the sums gains these channels."""
        code, tile, width, (start, end) = self._code, self._kernel.tile, self._width, channels
        plane, length = row * 6 + column, end - start
        # Meanwhile the next weights are fetched, whose nine taps last for 36 planes.
        pace = ceil_div(code.constant(width // 4), maximum(ceil_div(count, tile.rows), 1))
        following = (panel * self._plan.channels + end) * 9 * width + plane * (width // 4) * length

        def step(starts: list[Value], channel: Value, sums: list[Value]) -> list[Value]:
            weights = self._scratch.load(
                self._own_weights + column * self._weights_plane + channel * width, width
            )
            return [
                total.plus_product(self._scratch[own + channel], weights) for total, own in zip(sums, starts)
            ]

        def add_up(number: Value, first: Value, height: int) -> None:
            patches = [minimum(first + offset, count - 1) for offset in range(height)]
            starts = [
                self._inputs + plane * self._plane + patch * self._plan.channels + start for patch in patches
            ]
            places = [self._sums + ((first + offset) * 36 + plane) * width for offset in range(height)]
            empty = [code.constant(0, vector(width))] * height
            ahead = Ahead(following + number * pace * length, pace)
            sums = prefetching(self._weights, [ahead], length, empty, partial(step, starts))
            with code.when(start.equals(0)):
                for place, total in zip(places, sums):
                    self._scratch[place] = total
            with code.otherwise():
                for place, total in zip(places, sums):
                    self._scratch[place] = self._scratch.load(place, width) + total

        for number, first, is_whole in even_tiles(code, tile, code.constant(0), count):
            with code.when(is_whole):
                add_up(number, first, tile.rows)
            with code.otherwise():
                add_up(number, first, tile.fewer_rows)

    def transform_result(self, number: Value, place: Value, panel: Value) -> None:
        code, plan, width, patch = self._code, self._plan, self._width, self._patch(number)
        for row in code.range(0, 6):
            sums = [
                self._scratch.load(self._sums + (place * 36 + row * 6 + at) * width, width) for at in range(6)
            ]
            for across, value in enumerate(of_sums(sums)):
                self._halfway[(row + 6 * across) * width] = value

        def one_column(column: Value, so_far: list[Value]) -> list[Value]:
            pixels = of_sums([self._halfway.load((column * 6 + at) * width, width) for at in range(6)])
            for down, value in enumerate(pixels):
                self._pixels[(column + 4 * down) * width] = value
            a, b, c, d = (value.apply("absf") for value in pixels)
            return [so_far[0] + ((a + b) + (c + d))]

        total = code.fold(0, 4, 1, [code.constant(0, vector(width))], one_column)[0].folded(operator.add)
        # No pixel reaches a NaN, which also stands for an infinity here.
        least = select(total < math.inf, total * _LEAST_SHARE, math.nan)
        for row, column, pixel in self._pixels_of(patch):
            value = self._pixels.load((row * 4 + column) * width, width)
            is_sound = value.apply("absf").folded(operator.add) >= least
            value = code.either(
                is_sound,
                value.type,
                partial(lambda kept: kept, value),
                partial(self._directly, patch, row, column, panel),
            )
            count = None if self._kernel.has_whole_panels else plan.columns - panel * width
            self._result.put(pixel, panel * width, plan.columns, value, count)

    def _pixels_of(self, patch: _Patch) -> Iterator[tuple[Value, Value, Value]]:
        """The row and the column of each pixel that the result has, and its number there."""
        (height, width), (down, across) = self._plan.counts, self._kernel.dilations
        for row in self._code.range(0, minimum(ceil_div(maximum(height - patch.top, 0), down), 4)):
            for column in self._code.range(0, minimum(ceil_div(maximum(width - patch.left, 0), across), 4)):
                yield (
                    row,
                    column,
                    (patch.image * height + patch.top + row * down) * width + patch.left + column * across,
                )

    def _directly(self, patch: _Patch, row: Value, column: Value, panel: Value) -> Value:
        code, zero = self._code, self._code.constant(0, vector(self._width))

        def one_tap(tap: Value, total: list[Value]) -> list[Value]:
            exists, offset = self._input_at(patch, row + tap // 3, column + tap % 3)

            def step(channel: Value, sums: list[Value]) -> list[Value]:
                return [
                    sums[0].plus_product(
                        self._source[offset + channel], self._weights_at(panel, tap, channel)
                    )
                ]

            return [total[0] + code.fold(0, select(exists, self._plan.channels, 0), 1, [zero], step)[0]]

        return code.fold(0, 9, 1, [zero], one_tap)[0]
