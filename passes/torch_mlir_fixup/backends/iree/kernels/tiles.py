"""The innermost loop of every product: a few rows times a narrow panel of columns, summed in registers."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from torch_mlir_fixup.backends.iree.kernels.buffers import Buffer
from torch_mlir_fixup.backends.iree.kernels.code import Code, Value, joined, select, vector
from torch_mlir_fixup.backends.iree.kernels.kernel import Machine

# From the sums so far, those after one step along the depth.
Step = Callable[[Value, list[Value]], list[Value]]
_UNROLLED_STEPS = 4
BYTE_INSTRUCTIONS = {8: "avx2.pmadd.ub.sw", 16: "avx512.pmaddubs.w.512"}
_PAIR_INSTRUCTIONS = {4: "sse2.pmadd.wd", 8: "avx2.pmadd.wd", 16: "avx512.pmaddw.d.512"}


def row_tiles(code: Code, machine: Machine, start: Value, end: Value) -> Iterator[tuple[Value, Value]]:
    """The first row and the height of each tile: whole ones, then pairs, then a single row."""
    whole, rest = (end - start) // machine.rows, (end - start) % machine.rows
    for tile in code.range(0, whole + (rest + 1) // 2):
        is_whole = tile < whole
        row = start + select(is_whole, tile * machine.rows, whole * machine.rows + (tile - whole) * 2)
        yield row, select(is_whole, machine.rows, select(end - row > 1, 2, 1))


def each_height(code: Code, machine: Machine, height: Value) -> Iterator[int]:
    """For a `for` statement, whose body is traced for each height that a tile can have."""
    for known in (machine.rows, 2, 1):
        with code.when(height.equals(known)):
            yield known


def along_the_depth(code: Code, depth: Value, sums: list[Value], step: Step) -> list[Value]:
    if not sums[0].is_float:
        # LLVM would regroup the additions of unrolled steps, and run out of registers.
        return code.fold(0, depth, 1, sums, step)

    def several(first: Value, so_far: list[Value]) -> list[Value]:
        for offset in range(_UNROLLED_STEPS):
            so_far = step(first + offset, so_far)
        return so_far

    unrolled = depth - depth % _UNROLLED_STEPS
    sums = code.fold(0, unrolled, _UNROLLED_STEPS, sums, several)
    return code.fold(unrolled, depth, 1, sums, step)


def zeros(code: Code, machine: Machine, count: int, element: str = "f32") -> list[Value]:
    return [code.constant(0, vector(machine.width, element))] * count


def as_float(weights: Value) -> Value:
    if weights.element == "bf16":
        bits = weights.convert("bitcast", "i16").convert("extui", "i32")
        return (bits << 16).convert("bitcast", "f32")
    return weights.convert("extf", "f32")


def plus_pairs(machine: Machine, total: Value, pair: Value, weights: Value) -> Value:
    """Each lane gains the products of two neighbouring weights with the two integers of 16 bits in `pair`."""
    if not machine.pair_lanes:
        even, odd = (
            weights.lanes_at(range(first, weights.lanes, 2)).convert("extsi", "i32") for first in (0, 1)
        )
        return total + (even * ((pair << 16) >> 16) + odd * (pair >> 16))
    lanes = machine.pair_lanes
    factors = pair.spread(lanes).reinterpreted(vector(2 * lanes, "i16"))
    wide = (some.convert("extsi", "i16") for some in _pieces(weights, 2 * lanes))
    return total + _joined([_pair_sums(factors, some) for some in wide])


def plus_quads(machine: Machine, total: Value, quad: Value, weights: Value) -> Value:
    """The same for four weights and four unsigned bytes.

    Without VNNI, each pair of products must fit in 16 bits.
    """
    lanes, parts = machine.pair_lanes, []
    factors = quad.spread(lanes).reinterpreted(vector(4 * lanes, "i8"))
    for sums, some in zip(_pieces(total, lanes), _pieces(weights, 4 * lanes)):
        if machine.has_vnni:
            parts.append(_x86(f"avx512.vpdpbusd.{32 * lanes}", sums.type, sums, factors, some))
        else:
            pairs = _x86(BYTE_INSTRUCTIONS[lanes], vector(2 * lanes, "i16"), factors, some)
            parts.append(sums + _pair_sums(pairs, pairs.like(1)))
    return _joined(parts)


def _pair_sums(a: Value, b: Value) -> Value:
    return _x86(_PAIR_INSTRUCTIONS[a.lanes // 2], vector(a.lanes // 2, "i32"), a, b)


def _x86(instruction: str, type: str, *operands: Value) -> Value:
    call = f'llvm.call_intrinsic "llvm.x86.{instruction}"({joined(operands)})'
    return operands[0].code.op(f"{call} : ({joined([x.type for x in operands])}) -> {type}", type)


def _pieces(whole: Value, lanes: int) -> list[Value]:
    return [whole.lanes_at(range(start, start + lanes)) for start in range(0, whole.lanes, lanes)]


def _joined(parts: list[Value]) -> Value:
    while len(parts) > 1:
        parts = [low.lanes_at(range(2 * low.lanes), high) for low, high in zip(parts[::2], parts[1::2])]
    return parts[0]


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
