"""Brings a formula into the form in which a kernel runs it: few long loops, and its sizes as arguments."""

from __future__ import annotations

import struct
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from itertools import pairwise

from torch_mlir_fixup.fusion.branching import with_branches
from torch_mlir_fixup.ir.formulas import (
    INDEX,
    ONE,
    ZERO,
    Argument,
    Index,
    Piece,
    Substitution,
    Term,
    axis,
    product,
    term,
    walk,
)

_LARGEST_STATIC_SIZE = 32
_COMMON_NUMBERS = {*range(-6, 7), 0.5, -128, 127, 255, float("inf"), -float("inf")}
_OF_THE_HOST = ("size", "is_not_one", "agree")


def _substituted(piece: Piece, substitution: Substitution) -> Piece:
    extents, place = tuple(map(substitution.index, piece.extents)), substitution.index(piece.place)
    return replace(piece, extents=extents, value=substitution.term(piece.value), place=place)


def _terms(piece: Piece, op: str) -> list[Term]:
    return [found for found in walk(piece.value) if isinstance(found, Term) and found.op == op]


def merged(piece: Piece, kept: int | None) -> tuple[Piece, int]:
    """Neighbouring axes become one where every offset runs on across them. Returns where `kept` is then."""
    indices = [found for found in walk(piece.value, piece.place) if isinstance(found, Index)]
    extents = list(piece.extents)
    for axes in (range(piece.rank), *(found.data[1] for found in _terms(piece, "reduce"))):
        moving = [number for number in axes if extents[number] != ONE or number == kept]
        for outer, inner in pairwise(moving):
            length = piece.extents[inner]
            runs_on = all(index.step_along(outer) == index.step_along(inner) * length for index in indices)
            if runs_on and kept not in (outer, inner):
                extents[inner], extents[outer] = extents[outer] * extents[inner], ONE
    left = [number for number, extent in enumerate(extents) if extent != ONE or number == kept]

    def renumbered(old: Term) -> Argument | None:
        if old.op == "axis":
            return axis(left.index(old.data)) if old.data in left else ZERO
        if old.op != "reduce":
            return None
        axes = tuple(left.index(number) for number in old.data[1] if number in left)
        return term("reduce", old.dtype, substitution.term(old.operands[0]), data=(old.data[0], axes))

    substitution = Substitution(renumbered)
    rank = sum(number < piece.rank for number in left)
    piece = replace(piece, extents=tuple(extents[number] for number in left), rank=rank)
    return _substituted(piece, substitution), 0 if kept is None else left.index(kept)


def versions(piece: Piece) -> list[Piece]:
    """Where its rows may be stretched, one more piece serves the runs in which all sizes agree."""
    stretches = _terms(piece, "is_not_one")
    if not any(stretch.args[1] in piece.extents[piece.rank - 1 :] for stretch in stretches):
        return [piece]
    agreed, condition = piece, ONE
    while found := _terms(agreed, "is_not_one"):
        stretch = found[0]
        own, size = map(Index.of, stretch.args)
        old, new = (own, size) if _is_one_size(own) else (size, own)
        replaced: dict[Term, Argument] = {stretch: ONE}
        if own != size:
            condition *= Index.of(term("agree", INDEX, own, size))
            replaced |= {old.atoms[0]: new} if _is_one_size(old) else {}
        agreed = _substituted(agreed, Substitution(replaced.get))
    return [replace(agreed, condition=condition), replace(piece, condition=ONE - condition)]


def _is_one_size(index: Index) -> bool:
    return len(index.atoms) == 1 and index == Index.of(index.atoms[0])


class Parameters:
    """Replaces what the host computes with the integers of a launch, so that layers share a kernel.

    If it is `sparing`, static sizes and constants stay in the kernel, which also multiplies the sizes itself.
    """

    def __init__(self, sparing: bool) -> None:
        self.integers: list[Index] = []
        self._sparing = sparing
        self._made: dict[Term, Term] = {}

    def piece(self, piece: Piece) -> Piece:
        last = piece.extents[piece.rank - 1].number if piece.rank else 1
        divisors = {found.args[1] for found in _terms(piece, "div") if found.dtype[0] != "f"}
        return Piece(
            tuple(self._index(extent, ()) for extent in piece.extents),
            piece.rank,
            with_branches(self._term(piece.value, divisors)),
            self._index(piece.place, divisors),
            self._index(piece.condition, ()),
            min(last or 0, _LARGEST_STATIC_SIZE),
        )

    def _integer(self, index: Index, op: str = "size", dtype: str = INDEX) -> Term:
        if index not in self.integers:
            self.integers.append(index)
        return term(op, dtype, data=self.integers.index(index))

    def _term(self, old: Term, divisors: Collection[Argument]) -> Term:
        if old not in self._made:
            if old.op in _OF_THE_HOST:
                new = self._integer(Index.of(old), "size" if old.op == "size" else "flag")
            elif old.op == "constant" and old not in divisors:
                new = self._constant(old)
            else:
                args = [
                    self._term(arg, divisors) if isinstance(arg, Term) else self._index(arg, divisors)
                    for arg in old.args
                ]
                new = term(old.op, old.dtype, *args, data=old.data)
            self._made[old] = new
        return self._made[old]

    def _constant(self, old: Term) -> Term:
        """Each layer of a quantised model has its own scale."""
        number = float.fromhex(old.data) if old.dtype[0] == "f" else old.data
        if self._sparing or number in _COMMON_NUMBERS or old.dtype not in ("f32", "si32", "si8", "ui8"):
            return old
        [bits] = struct.unpack("I", struct.pack("f", number)) if old.dtype == "f32" else [number % 2**32]
        return self._integer(Index.of(int(bits)), "bits", old.dtype)

    def _index(self, index: Index, divisors: Collection[Argument]) -> Index:
        steps: defaultdict[tuple[Term, ...], Index] = defaultdict(Index)
        for monomial, factor in index.parts:
            own = [atom for atom in monomial if self._sparing or atom.op not in _OF_THE_HOST]
            steps[tuple(own)] += product(Index.of(atom) for atom in monomial if atom not in own) * factor
        total = ZERO
        for moving in sorted(steps, key=lambda atoms: [atom.order for atom in atoms]):
            total += product(Index.of(self._term(atom, divisors)) for atom in moving) * self._step(
                steps[moving]
            )
        return total

    def _step(self, step: Index) -> Index:
        if step.number is not None and (self._sparing or abs(step.number) <= _LARGEST_STATIC_SIZE):
            return step
        is_flag = _is_one_size(step) and step.atoms[0].op != "size"
        return Index.of(self._integer(step, "flag" if is_flag else "size"))
