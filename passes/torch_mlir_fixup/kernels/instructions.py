"""One step of a tile along the depth, for each instruction that `devices/cpus.py` names."""

from __future__ import annotations

from collections.abc import Callable

from torch_mlir_fixup.devices.cpus import Tile
from torch_mlir_fixup.kernels.code import Value, joined, vector

_PMADDUBSW = {8: "x86.avx2.pmadd.ub.sw", 16: "x86.avx512.pmaddubs.w.512"}
_PMADDWD = {4: "x86.sse2.pmadd.wd", 8: "x86.avx2.pmadd.wd", 16: "x86.avx512.pmaddw.d.512"}


def word_of(tile: Tile) -> str:
    """The type as which a tile loads the next `depth` elements of a row."""
    return tile.dtype if tile.instruction == "fma" else "i64" if tile.depth == 8 else "i32"


def least_rows(tile: Tile) -> int:
    return 2 if tile.instruction == "smmla" else 1


def plus_products(
    tile: Tile, lanes: int, sums: list[Value], words: list[Value], weights: Value
) -> list[Value]:
    """Each row has a vector of sums and a word. The weights hold `depth` neighbours for each column."""
    if tile.instruction == "fma":
        floats = weights if tile.dtype == "f64" else as_float(weights)
        return [total.plus_product(word, floats) for total, word in zip(sums, words)]
    if tile.instruction == "smmla":
        return _in_pairs_of_rows(sums, words, weights)
    parts = pieces(weights, tile.depth * lanes)
    parts = [part.convert("extsi", "i16") for part in parts] if tile.dtype == "si16" else parts
    step, following = STEPS[tile.instruction], []
    for total, word in zip(sums, words):
        factors = word.spread(lanes).reinterpreted(parts[0].type)
        following.append(
            concatenated([step(some, factors, part) for some, part in zip(pieces(total, lanes), parts)])
        )
    return following


def in_rows(tile: Tile, sums: list[Value]) -> list[Value]:
    """The finished sums, with one row in each vector."""
    if tile.instruction != "smmla":
        return sums
    picks = [[column // 2 * 4 + column % 2 + 2 * row for column in range(tile.width)] for row in (0, 1)]
    return [first.lanes_at(own, second) for first, second in zip(sums[::2], sums[1::2]) for own in picks]


def as_float(weights: Value) -> Value:
    if weights.element == "bf16":
        bits = weights.convert("bitcast", "i16").convert("extui", "i32")
        return (bits << 16).convert("bitcast", "f32")
    return weights.convert("extf", "f32")


def pair_sums(a: Value, b: Value) -> Value:
    return _intrinsic(_PMADDWD[a.lanes // 2], vector(a.lanes // 2, "i32"), a, b)


def byte_pair_sums(unsigned: Value, signed: Value) -> Value:
    """They saturate at 16 bits."""
    return _intrinsic(_PMADDUBSW[signed.lanes // 4], vector(signed.lanes // 2, "i16"), unsigned, signed)


def _plain_pairs(sums: Value, a: Value, b: Value) -> Value:
    """IREE gets a sign extension behind a bitcast wrong, so shifts take the word apart."""
    word = a.reinterpreted(sums.type)
    even, odd = (b.lanes_at(range(first, b.lanes, 2)).convert("extsi", "i32") for first in (0, 1))
    return sums + (even * ((word << 16) >> 16) + odd * (word >> 16))


def _pmaddubsw(sums: Value, unsigned: Value, signed: Value) -> Value:
    pairs = byte_pair_sums(unsigned, signed)
    return sums + pair_sums(pairs, pairs.like(1))


def _in_pairs_of_rows(sums: list[Value], words: list[Value], weights: Value) -> list[Value]:
    """Four lanes hold two columns of two rows, so the sums of a pair of rows share their two vectors."""
    following = []
    for row in range(0, len(sums), 2):
        both = words[row].spread(1).lanes_at([0, 1], words[row + 1].spread(1)).reinterpreted(vector(16, "i8"))
        squares = zip(pieces(concatenated(sums[row : row + 2]), 4), pieces(weights, 16))
        grown = [
            _intrinsic("aarch64.neon.smmla", square.type, square, both, part) for square, part in squares
        ]
        following += pieces(concatenated(grown), sums[0].lanes)
    return following


# From a register of sums, a row's word in every lane, and a register of weights.
STEPS: dict[str, Callable[[Value, Value, Value], Value]] = {
    "pairs": _plain_pairs,
    "pmaddwd": lambda sums, a, b: sums + pair_sums(a, b),
    "pmaddubsw": _pmaddubsw,
    "vpdpbusd": lambda sums, a, b: _intrinsic(
        f"x86.avx512.vpdpbusd.{32 * sums.lanes}", sums.type, sums, a, b
    ),
    "sdot": lambda sums, a, b: _intrinsic("aarch64.neon.sdot", sums.type, sums, a, b),
}


def in_order(value: Value) -> Value:
    """For x86. LLVM would regroup unrolled sums of integers, and run out of registers."""
    text = f'llvm.inline_asm has_side_effects "", "=v,0,~{{memory}}" {value} : ({value.type}) -> {value.type}'
    return value.code.op(text, value.type)


def _intrinsic(name: str, type: str, *operands: Value) -> Value:
    call = f'llvm.call_intrinsic "llvm.{name}"({joined(operands)})'
    return operands[0].code.op(f"{call} : ({joined([x.type for x in operands])}) -> {type}", type)


def pieces(whole: Value, lanes: int) -> list[Value]:
    return [whole.lanes_at(range(start, start + lanes)) for start in range(0, whole.lanes, lanes)]


def concatenated(parts: list[Value]) -> Value:
    while len(parts) > 1:
        parts = [low.lanes_at(range(2 * low.lanes), high) for low, high in zip(parts[::2], parts[1::2])]
    return parts[0]
