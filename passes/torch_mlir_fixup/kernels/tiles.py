"""The innermost loop of every product: a few rows times a narrow panel of columns, summed in registers."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from functools import reduce
from typing import NamedTuple

from torch_mlir_fixup.devices.cpus import Machine, Tile
from torch_mlir_fixup.kernels.buffers import Buffer
from torch_mlir_fixup.kernels.code import Code, Value, ceil_div, maximum, minimum, select, vector

# From the sums so far, those after one step along the depth.
Step = Callable[[Value, list[Value]], list[Value]]
_UNROLLED_STEPS = 4


class Ahead(NamedTuple):
    """Where a loop begins to prefetch, and how far it moves on with each step."""

    start: Value
    pace: Value


def prefetching(
    buffer: Buffer, streams: list[Ahead], depth: Value, sums: list[Value], step: Step
) -> list[Value]:
    """The sums after `depth` steps. Each place is carried along, or LLVM would multiply in every step."""

    def one_step(index: Value, carried: list[Value]) -> list[Value]:
        places = carried[len(sums) :]
        for place in places:
            buffer.prefetch(place)
        following = [(place + stream.pace).opaque() for place, stream in zip(places, streams)]
        return step(index, carried[: len(sums)]) + following

    return depth.code.fold(0, depth, 1, sums + [stream.start for stream in streams], one_step)[: len(sums)]


def row_tiles(code: Code, machine: Machine, start: Value, end: Value) -> Iterator[tuple[Value, Value]]:
    """The first row and the height of each tile: whole ones, then pairs, then a single row."""
    whole, rest = (end - start) // machine.rows, (end - start) % machine.rows
    for tile in code.range(0, whole + (rest + 1) // 2):
        is_whole = tile < whole
        row = start + select(is_whole, tile * machine.rows, whole * machine.rows + (tile - whole) * 2)
        yield row, select(is_whole, machine.rows, select(end - row > 1, 2, 1))


def even_tiles(code: Code, tile: Tile, start: Value, end: Value) -> Iterator[tuple[Value, Value, Value]]:
    """The number and the first row of each tile, and whether it has all its rows, or else the fewer.

    The last may reach past the end by a row or two.
    """
    count, spared = ceil_div(end - start, tile.rows), tile.rows - tile.fewer_rows
    whole = count - minimum((count * tile.rows - (end - start)) // spared, count)
    for number in code.range(0, count):
        yield number, start + number * tile.rows - maximum(number - whole, 0) * spared, number < whole


def each_height(code: Code, machine: Machine, height: Value) -> Iterator[int]:
    """For a `for` statement, whose body is traced for each height that a tile can have."""
    for known in (machine.rows, 2, 1):
        with code.when(height.equals(known)):
            yield known


def along_the_depth(code: Code, depth: Value, sums: list[Value], step: Step) -> list[Value]:
    if not sums[0].is_float:
        # LLVM would regroup the additions of unrolled steps, and run out of registers.
        return code.fold(0, depth, 1, sums, step)

    # Few sums would each wait for their last step, so the steps take turns at several sets of them.
    sets = _UNROLLED_STEPS if len(sums) == 1 else 2 if len(sums) == 2 else 1

    def several(first: Value, so_far: list[Value]) -> list[Value]:
        for offset in range(_UNROLLED_STEPS):
            so_far = so_far[len(sums) :] + step(first + offset, so_far[: len(sums)])
        return so_far

    unrolled = depth - depth % _UNROLLED_STEPS
    parts = code.fold(
        0, unrolled, _UNROLLED_STEPS, sums + [sums[0].like(0)] * (len(sums) * (sets - 1)), several
    )
    sums = [reduce(operator.add, parts[index :: len(sums)]) for index in range(len(sums))]
    return code.fold(unrolled, depth, 1, sums, step)


def zeros(code: Code, machine: Machine, count: int, element: str = "f32") -> list[Value]:
    return [code.constant(0, vector(machine.width, element))] * count


def keep(tile: Buffer, sums: list[Value]) -> None:
    for row, total in enumerate(sums):
        tile[row * total.lanes] = total


def transposed(rows: list[Value]) -> list[Value]:
    """The columns of a square whose side is a power of two."""
    lanes, half = len(rows), len(rows) // 2
    low = [index // 2 + lanes * (index % 2) for index in range(lanes)]
    high = [index + half for index in low]
    for _ in range(lanes.bit_length() - 1):
        rows = [
            rows[index].lanes_at(picks, rows[index + half]) for index in range(half) for picks in (low, high)
        ]
    return rows
