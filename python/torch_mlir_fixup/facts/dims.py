"""Symbolic integers: polynomials over symbols, each of which stands for one run-time integer.

Truth values are the integers 0 and 1, so a condition is a `Dim` too.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

Bounds: TypeAlias = tuple[int, int]
Monomial: TypeAlias = "tuple[Symbol, ...]"
Dim: TypeAlias = "int | Expr"

MAX_SIZE = 2**48
_MAX_TERMS = 8
_MAX_DEGREE = 6
_serials = itertools.count()


@dataclass(frozen=True)
class Origin:
    """The part of the signature that a symbol stands for: one size of an input, or its value."""

    input: str
    axis: int | None
    dim_name: str | None = None


class Symbol:
    __slots__ = (
        "__weakref__",
        "args",
        "born",
        "bounds",
        "depth",
        "formula",
        "from_data",
        "kind",
        "origin",
        "serial",
    )

    def __init__(self, bounds: Bounds, origin: Origin | None = None, from_data: bool = False) -> None:
        self.bounds, self.origin = bounds, origin
        # Only sizes are taken never to wrap around.
        self.from_data = from_data
        self.serial = next(_serials)
        # A derived symbol is `kind(*args)`, and is as old as the youngest symbol in its arguments.
        self.born = self.serial
        self.kind = ""
        self.args: tuple[Dim, ...] = ()
        self.depth = 0
        # The same. One that is too deep for the analysis to follow has only this, for the host to compute.
        self.formula: tuple[str, tuple[Dim, ...]] | None = None

    def __lt__(self, other: Symbol) -> bool:
        return self.serial < other.serial


class Expr:
    """`offset` plus a sum of terms. Equal expressions have equal run-time values."""

    __slots__ = ("offset", "terms")

    def __init__(self, terms: tuple[tuple[Monomial, int], ...], offset: int = 0) -> None:
        self.terms, self.offset = terms, offset

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expr) and self.offset == other.offset and self.terms == other.terms

    def __hash__(self) -> int:
        return hash((self.terms, self.offset))

    def __add__(self, other: Dim) -> Dim:
        if isinstance(other, int):
            return Expr(self.terms, self.offset + other)
        total = dict(self.terms)
        for monomial, factor in other.terms:
            total[monomial] = total.get(monomial, 0) + factor
        return _polynomial(total, self.offset + other.offset)

    def __mul__(self, other: Dim) -> Dim:
        if isinstance(other, int):
            return Expr(tuple((m, f * other) for m, f in self.terms), self.offset * other) if other else 0
        total: dict[Monomial, int] = {}
        for (left, a), (right, b) in itertools.product(all_terms(self), all_terms(other)):
            monomial = tuple(sorted(left + right))
            total[monomial] = total.get(monomial, 0) + a * b
        offset = total.pop((), 0)
        return _polynomial(total, offset)

    def __neg__(self) -> Dim:
        return self * -1

    def __sub__(self, other: Dim) -> Dim:
        return self + -other

    def __rsub__(self, other: int) -> Dim:
        return -self + other

    __radd__ = __add__
    __rmul__ = __mul__

    @property
    def symbol(self) -> Symbol | None:
        """The symbol, if the expression is nothing else."""
        (monomial, factor), *rest = self.terms
        return monomial[0] if not rest and not self.offset and factor == len(monomial) == 1 else None

    def __repr__(self) -> str:
        return name_of(self) or "?"


def _polynomial(terms: dict[Monomial, int], offset: int) -> Dim:
    kept = tuple(sorted(term for term in terms.items() if term[1]))
    if not kept:
        return offset
    result = Expr(kept, offset)
    if len(kept) > _MAX_TERMS or any(len(monomial) > _MAX_DEGREE for monomial, _ in kept):
        return unknown(bounds(result), from_data=True)
    return result


def all_terms(dim: Dim) -> tuple[tuple[Monomial, int], ...]:
    if isinstance(dim, int):
        return (((), dim),) if dim else ()
    return dim.terms + all_terms(dim.offset)


def of_symbol(symbol: Symbol) -> Expr:
    return Expr((((symbol,), 1),))


def unknown(within: Bounds = (0, MAX_SIZE), origin: Origin | None = None, from_data: bool = False) -> Dim:
    """A new integer that equals no other; by default a size."""
    return within[0] if within[0] == within[1] else of_symbol(Symbol(within, origin, from_data))


def symbols(dim: Dim) -> Iterator[Symbol]:
    if isinstance(dim, Expr):
        for monomial, _ in dim.terms:
            yield from monomial


def name_of(dim: Dim) -> str | None:
    """The symbolic name that the signature gives to exactly this size."""
    symbol = dim.symbol if isinstance(dim, Expr) else None
    return symbol.origin.dim_name if symbol and symbol.origin else None


def now() -> int:
    return next(_serials)


def born_since(dim: Dim, moment: int) -> bool:
    """Whether `dim` depends on a symbol made after `moment`, such as one that varies by loop trip."""
    return any(symbol.born > moment for symbol in symbols(dim))


def bounds(dim: Dim, lookup: Callable[[Symbol], Bounds] | None = None) -> Bounds:
    if isinstance(dim, int):
        return dim, dim
    low = high = dim.offset
    for monomial, factor in dim.terms:
        least = most = factor
        for symbol in monomial:
            a, b = lookup(symbol) if lookup else symbol.bounds
            corners = least * a, least * b, most * a, most * b
            least, most = min(corners), max(corners)
        low, high = low + least, high + most
    return low, high


def hull(a: Bounds, b: Bounds) -> Bounds:
    return min(a[0], b[0]), max(a[1], b[1])


def exact_quotient(dividend: Dim, divisor: Dim) -> Dim | None:
    """`dividend / divisor` where it divides term by term. True whenever the divisor is not 0."""
    if dividend == divisor != 0:
        return 1
    if len(parts := all_terms(divisor)) != 1:
        return None
    [(under, by)] = parts
    quotient: dict[Monomial, int] = {}
    for monomial, factor in all_terms(dividend):
        rest = list(monomial)
        for symbol in under:
            if symbol not in rest:
                return None
            rest.remove(symbol)
        if factor % by:
            return None
        quotient[tuple(rest)] = factor // by
    offset = quotient.pop((), 0)
    return _polynomial(quotient, offset)
