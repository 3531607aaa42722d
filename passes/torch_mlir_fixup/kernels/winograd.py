"""Convs in fewer multiplications, by Winograd's F(4, 3) along each axis: a patch of 6 pixels gives 4.

The weights are transformed as they are needed, so that only the model's form of them takes memory. Pixels
that the transform would spoil are computed directly, and so are too few to repay it.
"""

from __future__ import annotations

import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import ClassVar, NamedTuple

from torch_mlir_fixup.devices.cpus import Tile
from torch_mlir_fixup.kernels.buffers import Buffer, coordinates, count_of
from torch_mlir_fixup.kernels.code import Code, Index, Value, ceil_div, maximum, minimum, select, vector
from torch_mlir_fixup.kernels.instructions import as_float
from torch_mlir_fixup.kernels.kernel import Kernel, Plan, Shape, threads
from torch_mlir_fixup.kernels.tiles import Ahead, even_tiles, prefetching
from torch_mlir_fixup.kernels.winograd_transforms import of_pixels, of_weights

# The input is transformed in vectors of so many channels, so it must have as many.
FEWEST_CHANNELS = 16
_MOST_PATCHES, _FEWEST_PATCHES, _INPUTS_OF_A_BLOCK = 64, 32, 2**14
_FEWEST_COLUMNS_OF_A_SHARE = 64
# Their weights stay in the second cache, in both forms.
_CHANNELS_AT_ONCE = 128
# Rounding errors follow the transformed sums of a patch, so a pixel with a smaller share of those may lose
# its digits. By the number of axes.
_LEAST_SHARE = {1: 2**-13, 2: 2**-15}
FEWEST_TRANSFORMED_PATCHES = {1: 7, 2: 2}
# Between two planes, so that they do not compete for one set of the cache.
_GAP = 16


@dataclass(frozen=True)
class Winograd(Kernel):
    """[batch, *sizes, channels] and [groups, panels, depth, 3 for each axis, width], with strides of 1.

    Several groups must have whole panels.
    """

    tile: Tile
    has_whole_panels: bool
    dilations: tuple[int, ...]
    befores: tuple[int, ...]
    takes_an_epilogue: ClassVar[bool] = True

    @property
    def uses_scratch(self) -> bool:
        return True

    @property
    def planes(self) -> int:
        return int(6 ** len(self.dilations))

    @abstractmethod
    def worker(self, code: Code, task: Value, plan: Plan, buffers: list[Buffer]) -> Worker: ...

    def plan(self, code: Code, shapes: list[Shape]) -> Plan:
        (batch, *sizes, channels), (groups, _, depth, *_), (_, *counts, columns) = *shapes[:2], shapes[-1]
        patches, cores = batch * count_of(self.patches_along(counts), code), threads(code)
        most = minimum(maximum(_INPUTS_OF_A_BLOCK // (groups * depth), _FEWEST_PATCHES), _MOST_PATCHES)
        blocks = maximum(ceil_div(patches, most), 1)
        block = maximum(ceil_div(patches, blocks), 1)
        # Each share of the columns transforms the input again, so only idle threads get one.
        shares = minimum(
            select(blocks % cores > 0, cores, 1), maximum(columns // _FEWEST_COLUMNS_OF_A_SHARE, 1)
        )
        shares = select(blocks < 4 * cores, shares, 1)
        tasks = minimum(blocks * shares, cores)
        plan = Plan(tasks=tasks, patches=patches, block=block, shares=shares, groups=groups, depth=depth)
        plan.sizes, plan.counts, plan.channels, plan.columns = sizes, counts, channels, columns
        plan.scratch = tasks * self.scratch_of_a_task(plan)[-1]
        return plan

    def patches_along(self, counts: list[Value]) -> list[Value]:
        """With a dilation, each phase of it has patches of its own."""
        return [ceil_div(count, 4 * dilation) * dilation for count, dilation in zip(counts, self.dilations)]

    def scratch_of_a_task(self, plan: Plan) -> tuple[Value, Value, Value, Value]:
        """The length of one plane of the input, and where the weights, the sums and all of it end."""
        plane = ceil_div(plan.block * plan.groups * plan.depth, _GAP) * _GAP + _GAP
        weights, width = plane * self.planes, self.tile.width
        sums = weights + (_CHANNELS_AT_ONCE * width + _GAP) * 6
        return plane, weights, sums, sums + (plan.block + self.tile.rows) * self.planes * width

    def run(self, code: Code, task: Value, plan: Plan, buffers: list[Buffer]) -> None:
        worker, panels = self.worker(code, task, plan, buffers), ceil_div(plan.columns, self.tile.width)
        is_few = plan.patches < FEWEST_TRANSFORMED_PATCHES[len(self.dilations)]
        for item in code.range(task, ceil_div(plan.patches, plan.block) * plan.shares, plan.tasks):
            first, share = item // plan.shares * plan.block, item % plan.shares
            count = minimum(plan.patches - first, plan.block)
            for place in code.range(0, select(is_few, 0, count)):
                worker.transform_input(worker.patch(first + place), place)
            for panel in code.range(share * panels // plan.shares, (share + 1) * panels // plan.shares):
                for start in code.range(0, select(is_few, 0, plan.depth), _CHANNELS_AT_ONCE):
                    worker.add_channels(panel, count, start, minimum(start + _CHANNELS_AT_ONCE, plan.depth))
                for place in code.range(0, count):
                    worker.deliver(worker.patch(first + place), place, panel, is_few)


class Patch(NamedTuple):
    image: Value
    # The coordinates of its first pixel in the result.
    corner: list[Value]


class Tap(NamedTuple):
    """Where it lies in the window, and where its weights are: from this depth on, and at this place there."""

    steps: list[Value]
    depth: Index
    place: Value


class Worker(ABC):
    """One task. `place` numbers the patches of a block."""

    def __init__(self, kernel: Winograd, code: Code, task: Value, plan: Plan, buffers: list[Buffer]) -> None:
        self._kernel, self._code, self._plan, self._width = kernel, code, plan, kernel.tile.width
        self._source, self._weights, self._scratch, self._result = buffers
        self._plane, weights, sums, length = kernel.scratch_of_a_task(plan)
        self._inputs = task * length
        self._own_weights, self._sums = self._inputs + weights, self._inputs + sums
        self._weights_plane = _CHANNELS_AT_ONCE * self._width + _GAP
        self._rank = len(kernel.dilations)
        self._pixels = Buffer.on_the_stack(code, 4**self._rank * self._width)

    @abstractmethod
    def transform_input(self, patch: Patch, place: Value) -> None: ...

    @abstractmethod
    def add_channels(self, panel: Value, count: Value, start: Value, end: Value) -> None:
        """To all planes of the sums of `count` patches."""

    @abstractmethod
    def _transform_result(self, place: Value) -> Value:
        """Fills `_pixels`, and returns the sum of the magnitudes that it has read."""

    @abstractmethod
    def _count_taps(self) -> int: ...

    @abstractmethod
    def _tap(self, number: Value) -> Tap: ...

    def patch(self, number: Value) -> Patch:
        counts = self._kernel.patches_along(self._plan.counts)
        image, *places = reversed(list(coordinates(number, [self._plan.patches, *counts])))
        steps = self._kernel.dilations
        return Patch(image, [place // step * (4 * step) + place % step for place, step in zip(places, steps)])

    def _input_at(self, patch: Patch, steps: Sequence[Index]) -> tuple[Value, Value]:
        """Whether that pixel of the patch exists, and its offset if so."""
        kernel, offset, inside = self._kernel, patch.image, []
        for axis, size in enumerate(self._plan.sizes):
            coordinate = patch.corner[axis] + steps[axis] * kernel.dilations[axis] - kernel.befores[axis]
            offset = offset * size + coordinate
            inside.append(coordinate.is_below(size))
        return reduce(operator.and_, inside), offset * self._plan.channels

    def _transformed_row(self, patch: Patch, steps: Sequence[Index], channel: Value) -> list[Value]:
        """Of the six pixels from there on, along the last axis."""
        zero, pixels = self._code.constant(0, vector(FEWEST_CHANNELS)), []
        for column in range(6):
            exists, offset = self._input_at(patch, [*steps[:-1], steps[-1] + column])
            load = partial(self._source.load, offset + channel, FEWEST_CHANNELS)
            pixels.append(self._code.either(exists, zero.type, load, lambda: zero))
        return of_pixels(pixels)

    def _input_place(self, plane: Index, place: Value, depth: Value) -> Value:
        found: Value = (
            self._inputs + plane * self._plane + place * self._plan.groups * self._plan.depth + depth
        )
        return found

    def _sum_place(self, plane: Index, place: Value) -> Value:
        return self._sums + (place * self._kernel.planes + plane) * self._width

    def _row_of_sums(self, first_plane: Index, place: Value) -> tuple[list[Value], Value]:
        """Six planes, and the sum of their magnitudes."""
        places = [self._sum_place(first_plane + column, place) for column in range(6)]
        sums = [self._scratch.load(own, self._width) for own in places]
        a, b, c, d, e, f = (total.apply("absf") for total in sums)
        return sums, (a + b) + (c + d) + (e + f)

    def _weights_at(self, panel: Value, depth: Value, tap: Index) -> Value:
        place = (panel * self._plan.depth + depth) * 3**self._rank + tap
        return as_float(self._weights.load(place * self._width, self._width))

    def _keep_weights(self, index: Value, taps: list[Value]) -> None:
        """Six planes of one channel among those at hand."""
        for column, value in enumerate(of_weights(taps)):
            self._scratch[self._own_weights + index * self._width + self._weights_plane * column] = value

    def _first_channel(self, panel: Value) -> Value:
        """That of its group."""
        panels_of_a_group: Value = ceil_div(self._plan.columns, self._width) // self._plan.groups
        first: Value = panel // panels_of_a_group * self._plan.depth
        return first

    def _multiply(self, panel: Value, plane: Value, count: Value, start: Value, end: Value) -> None:
        """One plane of the sums gains these channels."""
        code, tile, width, length = self._code, self._kernel.tile, self._width, end - start
        # Meanwhile the next weights are fetched, whose taps last for all planes.
        share = width // 2**self._rank
        pace = ceil_div(code.constant(share), maximum(ceil_div(count, tile.rows), 1))
        following = (panel * self._plan.depth + end) * 3**self._rank * width + plane * share * length
        own_weights = self._own_weights + plane % 6 * self._weights_plane
        first_channel = self._first_channel(panel) + start

        def step(starts: list[Value], channel: Value, sums: list[Value]) -> list[Value]:
            weights = self._scratch.load(own_weights + channel * width, width)
            return [
                total.plus_product(self._scratch[own + channel], weights) for total, own in zip(sums, starts)
            ]

        def add_up(number: Value, first: Value, height: int) -> None:
            patches = [minimum(first + offset, count - 1) for offset in range(height)]
            starts = [self._input_place(plane, patch, first_channel) for patch in patches]
            places = [self._sum_place(plane, first + offset) for offset in range(height)]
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

    def deliver(self, patch: Patch, place: Value, panel: Value, is_direct: Value) -> None:
        code, plan, never = self._code, self._plan, self._code.constant(math.nan, "f32")
        total = code.either(is_direct, "f32", lambda: never, lambda: self._transform_result(place))
        # No pixel reaches a NaN, which also stands for an infinity here.
        least = select(total < math.inf, total * _LEAST_SHARE[self._rank], never)
        if self._rank == 1:
            self._deliver_row(patch, panel, least, [], patch.image)
            return
        for row in code.range(0, self._count_pixels(patch, 0)):
            line = patch.image * plan.counts[0] + patch.corner[0] + row * self._kernel.dilations[0]
            self._deliver_row(patch, panel, least, [row], line)

    def _count_pixels(self, patch: Patch, axis: int) -> Value:
        """Those that the result has."""
        rest = maximum(self._plan.counts[axis] - patch.corner[axis], 0)
        return minimum(ceil_div(rest, self._kernel.dilations[axis]), 4)

    def _deliver_row(self, patch: Patch, panel: Value, least: Value, rows: list[Value], line: Value) -> None:
        """`rows` is its place in the patch, if that has several, and `line` its number in the result."""
        code, plan, width, count = self._code, self._plan, self._width, self._count_pixels(patch, -1)
        start = rows[0] * (4 * width) if rows else code.constant(0)
        magnitudes = [self._pixels.load(start + step * width, width).apply("absf") for step in range(4)]
        are_sound = [
            (own.folded(operator.add) >= least) | (count <= step) for step, own in enumerate(magnitudes)
        ]
        with code.when(reduce(operator.and_, are_sound) ^ 1):
            for step, value in enumerate(self._directly(patch, rows, panel)):
                self._pixels[start + step * width] = value
        rest = None if self._kernel.has_whole_panels else plan.columns - panel * width
        for column in code.range(0, count):
            pixel = line * plan.counts[-1] + patch.corner[-1] + column * self._kernel.dilations[-1]
            self._result.put(
                pixel, panel * width, plan.columns, self._pixels.load(start + column * width, width), rest
            )

    def _directly(self, patch: Patch, rows: list[Value], panel: Value) -> list[Value]:
        """Four pixels. One whose tap lies in the padding reads the first pixel, and drops that sum."""
        code, zeros = self._code, [self._code.constant(0, vector(self._width))] * 4
        channels, first_channel = self._plan.channels // self._plan.groups, self._first_channel(panel)

        def one_tap(number: Value, totals: list[Value]) -> list[Value]:
            tap = self._tap(number)
            above = list(map(operator.add, rows, tap.steps))
            pixels = [self._input_at(patch, [*above, tap.steps[-1] + step]) for step in range(4)]
            starts = [select(exists, offset, 0) + first_channel for exists, offset in pixels]

            def step(channel: Value, sums: list[Value]) -> list[Value]:
                weights = self._weights_at(panel, channel + tap.depth, tap.place)
                return [
                    own.plus_product(self._source[at + channel], weights) for own, at in zip(sums, starts)
                ]

            is_needed = reduce(operator.or_, [exists for exists, _ in pixels])
            sums = code.fold(0, select(is_needed, channels, 0), 1, zeros, step)
            return [
                select(exists, total + own, total) for (exists, _), total, own in zip(pixels, totals, sums)
            ]

        return code.fold(0, self._count_taps(), 1, zeros, one_tap)
