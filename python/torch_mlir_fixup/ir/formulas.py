"""Formulas: how a fused kernel computes one element from its coordinates.

Equal terms are one object, so a formula is a graph, and equal formulas share a kernel.
"""

from __future__ import annotations

import weakref
import zlib
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

INDEX = "index"
Monomial: TypeAlias = "tuple[Term, ...]"
Argument: TypeAlias = "Term | Index"


class Term:
    """One scalar operation. `dtype` is spelt as in MLIR, with a sign.

    | op | data | arguments |
    | axis | its number | |
    | size | its place among the kernel's integers | |
    | flag | the same, for one that is 0 or 1 | |
    | bits | the same, for one that holds the bits of a constant | |
    | constant | an integer, or a float's `hex()` | |
    | load | its place among the kernel's tensors | the offset |
    | anchor | | it is the element that the anchor has just computed |
    | number | | an index, as a value |
    | position | | a value and a size: the value as an index into so many elements |
    | reduce | "add", "mul", "max" or "min", and axes | what is combined over those axes |
    | branch | which operand is seldom chosen | those of a select, then what that one shares with the rest |

    `kernels/primitives.py` has the other ops.
    """

    __slots__ = ("__weakref__", "args", "axes", "data", "dtype", "op", "order")

    def __init__(self, op: str, dtype: str, args: tuple[Argument, ...], data: Any) -> None:
        self.op, self.dtype, self.args, self.data = op, dtype, args, data
        # The axes along which it varies.
        self.axes: frozenset[int] = frozenset[int]().union(*(arg.axes for arg in args))
        if op == "axis":
            self.axes = frozenset([data])
        elif op == "reduce":
            self.axes -= set(data[1])
        # It sorts terms alike in every process.
        self.order: int = zlib.crc32(repr((op, dtype, data, [arg.order for arg in args])).encode())

    @property
    def operands(self) -> list[Term]:
        return [arg for arg in self.args if isinstance(arg, Term)]


_TERMS: weakref.WeakValueDictionary[Hashable, Term] = weakref.WeakValueDictionary()


def term(op: str, dtype: str, *args: Argument, data: Hashable = None) -> Term:
    key = op, dtype, args, data
    return _TERMS.get(key) or _TERMS.setdefault(key, Term(op, dtype, args, data))


def constant(number: float, dtype: str) -> Term:
    return term("constant", dtype, data=float(number).hex() if dtype[0] == "f" else int(number))


@dataclass(frozen=True)
class Index:
    """A polynomial of axes, sizes and positions. The empty monomial is its constant part."""

    parts: tuple[tuple[Monomial, int], ...] = ()

    @staticmethod
    def of(value: Index | Term | int) -> Index:
        if isinstance(value, Index):
            return value
        return _collected([((), value) if isinstance(value, int) else ((value,), 1)])

    def __add__(self, other: Index | int) -> Index:
        return _collected([*self.parts, *Index.of(other).parts])

    def __mul__(self, other: Index | int) -> Index:
        return _collected(
            (tuple(sorted(a + b, key=lambda atom: atom.order)), factor * by)
            for a, factor in self.parts
            for b, by in Index.of(other).parts
        )

    def __sub__(self, other: Index | int) -> Index:
        return self + Index.of(other) * -1

    @property
    def number(self) -> int | None:
        """Its value, if that is static."""
        if any(monomial for monomial, _ in self.parts):
            return None
        return self.parts[0][1] if self.parts else 0

    @cached_property
    def atoms(self) -> tuple[Term, ...]:
        return tuple(dict.fromkeys(atom for monomial, _ in self.parts for atom in monomial))

    @cached_property
    def axes(self) -> frozenset[int]:
        return frozenset[int]().union(*(atom.axes for atom in self.atoms))

    @cached_property
    def order(self) -> int:
        return zlib.crc32(repr([(_orders(monomial), factor) for monomial, factor in self.parts]).encode())

    def step_along(self, number: int) -> Index:
        """The factor of an axis itself. The axis may also move a position, which `is_regular_along` tells."""
        own = term("axis", INDEX, data=number)
        return _collected(
            (tuple(atom for atom in monomial if atom is not own), factor)
            for monomial, factor in self.parts
            if own in monomial
        )

    def is_regular_along(self, number: int) -> bool:
        return all(atom.op == "axis" or number not in atom.axes for atom in self.atoms)


ZERO, ONE = Index(), Index((((), 1),))


def axis(number: int) -> Index:
    return Index.of(term("axis", INDEX, data=number))


def product(sizes: Iterable[Index]) -> Index:
    total = ONE
    for size in sizes:
        total = total * size
    return total


def offset_of(coordinates: Iterable[Index], sizes: Iterable[Index]) -> Index:
    offset = ZERO
    for coordinate, size in zip(coordinates, sizes, strict=True):
        offset = offset * size + coordinate
    return offset


def _orders(monomial: Monomial) -> list[int]:
    return [atom.order for atom in monomial]


def _collected(parts: Iterable[tuple[Monomial, int]]) -> Index:
    total: dict[Monomial, int] = {}
    for monomial, factor in parts:
        total[monomial] = total.get(monomial, 0) + factor
    kept = [part for part in total.items() if part[1]]
    return Index(tuple(sorted(kept, key=lambda part: _orders(part[0]))))


def walk(*roots: Argument) -> Iterator[Argument]:
    """Each term and index below these, once."""
    seen: set[Argument] = set()
    unvisited = list(reversed(roots))
    while unvisited:
        if (found := unvisited.pop()) not in seen:
            seen.add(found)
            yield found
            unvisited += reversed(found.args if isinstance(found, Term) else found.atoms)


class Substitution:
    """Rebuilds formulas. `replace` gives what stands for a term, or None to keep it with new arguments."""

    def __init__(self, replace: Callable[[Term], Argument | None]) -> None:
        self._replace = replace
        self._made: dict[Term, Argument] = {}

    def index(self, index: Index) -> Index:
        total = ZERO
        for monomial, factor in index.parts:
            total += product(Index.of(self._of(atom)) for atom in monomial) * factor
        return total

    def term(self, old: Term) -> Term:
        new = self._of(old)
        assert isinstance(new, Term)
        return new

    def _of(self, old: Term) -> Argument:
        if old not in self._made:
            new = self._replace(old)
            if new is None:
                args = [self.term(arg) if isinstance(arg, Term) else self.index(arg) for arg in old.args]
                new = term(old.op, old.dtype, *args, data=old.data)
            self._made[old] = new
        return self._made[old]


@dataclass(frozen=True)
class Piece:
    """One write into a result. For each point of the first `rank` axes, `value` goes to the offset `place`.

    `extents` also holds the lengths of the further axes, over which its terms reduce.
    """

    extents: tuple[Index, ...]
    rank: int
    value: Term
    place: Index
    # It is written only in the runs in which this is not 0.
    condition: Index = ONE
    # Its rows have at least so many elements.
    least_length: int = 0
