"""Rows, or the windows of a Conv, times weights that are laid out in panels."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import ceil
from typing import ClassVar, NamedTuple

from torch_mlir_fixup.devices.cpus import Tile
from torch_mlir_fixup.kernels import instructions
from torch_mlir_fixup.kernels.buffers import Buffer, coordinates, count_of, strides_of
from torch_mlir_fixup.kernels.code import Code, Value, ceil_div, maximum, minimum, select, vector
from torch_mlir_fixup.kernels.kernel import Kernel, Plan, Shape
from torch_mlir_fixup.kernels.tiles import Ahead, even_tiles, prefetching

# The rows of a task stay in the second cache, and its panels in the first, unless one alone is larger.
_WORDS_OF_ROWS, _WORDS_OF_PANELS = 2**16, 2**13
_FEWEST_ROWS, _MOST_ROWS = 72, 192
# A sum of floats starts afresh after so many terms, so that it does not drift.
TERMS_OF_A_PARTIAL_SUM = 512
# One row waits for memory, which is fastest in several streams. The processor fetches none across pages.
_REGISTERS_OF_ONE_ROW = 8
_PREFETCHED_WORDS = 256


@dataclass(frozen=True)
class WeightProduct(Kernel):
    """[..., channels] times [groups, panels, *taps, words, width] is [..., columns], with channels last.

    A word holds as many channels as the tile takes at once, and the panels are wider by as much. A Conv with
    `befores` leaves out the taps that lie in its padding. The input of any other is padded already.
    """

    tile: Tile
    has_whole_panels: bool
    strides: tuple[int, ...] = ()
    dilations: tuple[int, ...] = ()
    befores: tuple[int, ...] = ()
    # A tap of the last axis reads all channels, and the next tap goes on where it ends.
    has_adjacent_taps: bool = False
    takes_an_epilogue: ClassVar[bool] = True

    @property
    def streams(self) -> int:
        """The panels that a single row reads side by side."""
        registers = ceil(self.tile.width / self.machine.lanes) * instructions.least_rows(self.tile)
        return (
            1
            if self.strides
            else max(_REGISTERS_OF_ONE_ROW // registers, 4 // instructions.least_rows(self.tile))
        )

    def element_of(self, index: int, stored: str) -> str:
        return instructions.word_of(self.tile) if index == 0 else stored

    def plan(self, code: Code, shapes: list[Shape]) -> Plan:
        source, (groups, panels, *taps, run, _), result = shapes[0], shapes[1], shapes[-1]
        rows, words = count_of(result[:-1], code), maximum(count_of([*taps, run], code), 1)
        share = maximum(_WORDS_OF_PANELS // (words * self.tile.width), 1)
        share = select(rows.equals(1), ceil_div(share, self.streams) * self.streams, share)
        most = minimum(maximum(_WORDS_OF_ROWS // maximum(run, 1), _FEWEST_ROWS), _MOST_ROWS)
        block = maximum(ceil_div(rows, maximum(ceil_div(rows, most), 1) * self.tile.rows), 1) * self.tile.rows
        if self.has_adjacent_taps:
            run, taps = run * taps[-1], taps[:-1]
        return Plan(
            tasks=ceil_div(rows, block) * ceil_div(panels, share) * groups,
            rows=rows,
            columns=result[-1],
            channels=source[-1] // self.tile.depth,
            groups=groups,
            block=block,
            share=share,
            run=run,
            taps=taps,
            sizes=source[1:-1] if self.strides else [],
            counts=result[1:-1] if self.strides else [],
        )

    def run(self, code: Code, task: Value, plan: Plan, buffers: list[Buffer]) -> None:
        _Task(self, code, task, plan, buffers).run()


class _Row(NamedTuple):
    """Where its window begins in the input, and along each axis, which may be in the padding."""

    start: Value
    origins: list[Value]


class _Task:
    """A block of rows times a share of one group's panels."""

    def __init__(
        self, kernel: WeightProduct, code: Code, task: Value, plan: Plan, buffers: list[Buffer]
    ) -> None:
        self._kernel, self._code, self._plan, self._tile = kernel, code, plan, kernel.tile
        self._source, self._weights, self._result = buffers
        self._columns = plan.columns // plan.groups
        self._panels: Value = ceil_div(self._columns, self._tile.width)
        shares = ceil_div(self._panels, plan.share)
        self._group: Value = task // shares % plan.groups
        self._first_panel: Value = task % shares * plan.share
        self._end_panel: Value = minimum(self._first_panel + plan.share, self._panels)
        self._first_row = task // shares // plan.groups * plan.block
        self._end_row = minimum(self._first_row + plan.block, plan.rows)
        self._steps = strides_of([plan.rows, *plan.sizes, plan.channels], code)[:-1]
        self._depth: Value = count_of(plan.taps, code) * plan.run
        self._zero = code.constant(0, vector(self._tile.width, self._result.element))
        tiles = maximum((self._end_row - self._first_row) // self._tile.rows, 1)
        self._pace = ceil_div(code.constant(self._tile.width * self._tile.depth), tiles).opaque()
        vectors = max(self._tile.rows, kernel.streams)
        self._sums = Buffer.on_the_stack(code, vectors * self._tile.width, self._result.element)

    def run(self) -> None:
        code, tile, streams = self._code, self._tile, self._kernel.streams
        is_single = self._plan.rows.equals(1) if streams > 1 else code.constant(0, "i1")
        for number, first, is_whole in even_tiles(code, tile, self._first_row, self._end_row):
            # A row or a panel past the end repeats the last one, and is never stored.
            rows = [self._row(minimum(first + offset, self._end_row - 1)) for offset in range(tile.rows)]
            for panel in code.range(self._first_panel, self._end_panel, select(is_single, streams, 1)):
                with code.when(is_single):
                    if streams > 1:
                        panels = [minimum(panel + offset, self._panels - 1) for offset in range(streams)]
                        self._multiply(rows[:1], panels, self._further_on)
                with code.otherwise():
                    with code.when(is_whole):
                        self._multiply(rows, [panel], partial(self._ahead, number))
                    with code.otherwise():
                        self._multiply(rows[: tile.fewer_rows], [panel], None)
                height = minimum(select(is_whole, tile.rows, tile.fewer_rows), self._end_row - first)
                for index in code.range(
                    0, select(is_single, minimum(self._end_panel - panel, streams), height)
                ):
                    self._put(index, first + select(is_single, 0, index), panel + select(is_single, index, 0))

    def _put(self, index: Value, row: Value, panel: Value) -> None:
        width = self._tile.width
        count = None if self._kernel.has_whole_panels else self._columns - panel * width
        column = self._group * self._columns + panel * width
        self._result.put(row, column, self._plan.columns, self._sums.load(index * width, width), count)

    def _row(self, row: Value) -> _Row:
        kernel, plan = self._kernel, self._plan
        image, *places = reversed(list(coordinates(row, [plan.rows, *plan.counts])))
        befores = kernel.befores or (0,) * len(places)
        origins = [place * stride - before for place, stride, before in zip(places, kernel.strides, befores)]
        start = self._group * plan.run
        for coordinate, step in zip([image, *origins], self._steps):
            start = start + coordinate * step
        return _Row(start, origins)

    def _further_on(self, word: Value) -> Ahead:
        step = self._tile.width * self._tile.depth
        return Ahead(word * step + _PREFETCHED_WORDS * self._tile.depth, self._code.constant(step))

    def _ahead(self, tile_number: Value, word: Value) -> Ahead:
        """While the tiles pass over these panels, each fetches its part of the next task's."""
        first = self._first_word(self._first_panel)
        length = (self._end_panel - self._first_panel) * self._depth
        following = (first + length) * self._tile.width * self._tile.depth
        return Ahead(following + (tile_number * length + word - first) * self._pace, self._pace)

    def _first_word(self, panel: Value) -> Value:
        return (self._group * self._panels + panel) * self._depth

    def _multiply(
        self, rows: list[_Row], panels: list[Value], ahead: Callable[[Value], Ahead] | None
    ) -> None:
        """Leaves a vector of sums on the stack for each row, or for each panel."""
        code, plan, tile = self._code, self._plan, self._tile
        least = instructions.least_rows(tile)
        count, rows = len(rows) * len(panels), rows * (least if len(rows) < least else 1)
        firsts, width = list(map(self._first_word, panels)), tile.width * tile.depth

        def add_up(
            starts: list[Value], tap: Value, first: Value, end: Value, sums: list[Value]
        ) -> list[Value]:
            starts = [(start + first).opaque() for start in starts]
            places = [own + tap * plan.run + first for own in firsts]
            offsets = [(place * width).opaque() for place in places]

            def step(word: Value, so_far: list[Value]) -> list[Value]:
                words, following = [self._source[start + word] for start in starts], list[Value]()
                for index, offset in enumerate(offsets):
                    own = so_far[index * len(rows) : (index + 1) * len(rows)]
                    weights = self._weights.load(offset + word * width, width)
                    following += instructions.plus_products(
                        tile, self._kernel.machine.lanes, own, words, weights
                    )
                return following

            fetched = [ahead(place) for place in places] if ahead else []
            return prefetching(self._weights, fetched, end - first, sums, step)

        def finished(sums: list[Value]) -> list[Value]:
            return instructions.in_rows(tile, sums)[:: len(sums) // count]

        empty = [self._zero] * (len(rows) * len(panels))
        piece = TERMS_OF_A_PARTIAL_SUM if tile.instruction == "fma" else maximum(plan.run, 1)
        if self._kernel.befores:
            self._past_the_padding(rows, empty, add_up)
            return
        # A depth of 0 still writes its zeros.
        for first in code.range(0, maximum(plan.run, 1), piece):

            def one_tap(tap: Value, sums: list[Value], first: Value = first) -> list[Value]:
                shift = self._shift(self._tap_offsets(tap))
                starts = [row.start + shift for row in rows]
                self._fetch_for_the_next_tile(starts)
                return add_up(starts, tap, first, minimum(first + piece, plan.run), sums)

            sums = finished(code.fold(0, count_of(plan.taps, code), 1, empty, one_tap))
            start = self._start_of_sums()
            with code.when(first.equals(0)):
                for index, total in enumerate(sums):
                    self._sums[start + index * tile.width] = total
            with code.otherwise():
                for index, total in enumerate(sums):
                    self._add(start + index * tile.width, total)

    def _fetch_for_the_next_tile(self, starts: list[Value]) -> None:
        """A group with a stride reads single lines far apart, which the processor does not foresee."""
        strides = self._kernel.strides
        if strides and strides[-1] > 1 and not self._kernel.has_adjacent_taps:
            for start in starts:
                self._source.prefetch(start + self._steps[-1] * (self._tile.rows * strides[-1]))

    def _past_the_padding(
        self, rows: list[_Row], empty: list[Value], add_up: Callable[..., list[Value]]
    ) -> None:
        """A row whose tap lies in the padding reads the first pixel, and drops those sums."""
        code, plan = self._code, self._plan
        for index, zero in enumerate(empty):
            self._sums[index * self._tile.width] = zero
        for tap in code.range(0, count_of(plan.taps, code)):
            offsets = self._tap_offsets(tap)
            shift, inside, is_needed = self._shift(offsets), [], code.constant(0, "i1")
            for row in rows:
                is_inside = code.constant(1, "i1")
                for origin, offset, size in zip(row.origins, offsets, plan.sizes):
                    is_inside = is_inside & (origin + offset).is_below(size)
                inside.append(is_inside)
                is_needed = is_needed | is_inside
            starts = [select(is_inside, row.start + shift, 0) for row, is_inside in zip(rows, inside)]
            for first in code.range(0, select(is_needed, plan.run, 0), TERMS_OF_A_PARTIAL_SUM):
                end = minimum(first + TERMS_OF_A_PARTIAL_SUM, plan.run)
                sums, start = add_up(starts, tap, first, end, empty), self._start_of_sums()
                for index, total in enumerate(sums):
                    with code.when(inside[index]):
                        self._add(start + index * self._tile.width, total)

    def _start_of_sums(self) -> Value:
        """At a known place, LLVM would keep them in registers, and spill those around each tile."""
        return self._code.constant(0).opaque()

    def _add(self, place: Value, total: Value) -> None:
        self._sums[place] = self._sums.load(place, total.lanes) + total

    def _tap_offsets(self, tap: Value) -> list[Value]:
        places = reversed(list(coordinates(tap, self._plan.taps)))
        return [place * dilation for place, dilation in zip(places, self._kernel.dilations)]

    def _shift(self, offsets: list[Value]) -> Value:
        shift = self._code.constant(0)
        for offset, step in zip(offsets, self._steps[1:]):
            shift = shift + offset * step
        return shift
