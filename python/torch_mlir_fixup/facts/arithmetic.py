"""Operations on symbolic integers that are not polynomial: comparisons, logic, division, choice.

Each result is a derived symbol. The same operation on the same arguments gives the same symbol.
"""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable, Iterable

from torch_mlir_fixup.facts.dims import (
    MAX_SIZE,
    Bounds,
    Dim,
    Expr,
    Symbol,
    bounds,
    exact_quotient,
    hull,
    of_symbol,
    symbols,
    unknown,
)

_MAX_DEPTH = 24
_INT64 = -(2**63), 2**63 - 1
_TRUTHS = ("is_zero", "non_negative")
# A product of different sizes is taken to leave this much room in 64 bits.
_MAX_FACTOR = 2**20
_interned: weakref.WeakValueDictionary[tuple[object, ...], Symbol] = weakref.WeakValueDictionary()


def _is_zero_bounds(a: Bounds) -> Bounds:
    return (1, 1) if a == (0, 0) else (0, int(a[0] <= 0 <= a[1]))


def _quotient_bounds(a: Bounds, b: Bounds) -> Bounds:
    corners = [x // max(y, 1) for x in a for y in b]
    return min(corners), max(corners)


def _select_bounds(condition: Bounds, a: Bounds, b: Bounds) -> Bounds:
    if condition == (1, 1):
        return a
    return b if condition == (0, 0) else hull(a, b)


INTERVAL_RULES: dict[str, Callable[..., Bounds]] = {
    "is_zero": _is_zero_bounds,
    "non_negative": lambda a: (int(a[0] >= 0), int(a[1] >= 0)),
    "min": lambda a, b: (min(a[0], b[0]), min(a[1], b[1])),
    "max": lambda a, b: (max(a[0], b[0]), max(a[1], b[1])),
    "floor_div": _quotient_bounds,
    "mod": lambda a, b: (a[0] % b[0],) * 2 if a[0] == a[1] and b[0] == b[1] > 0 else (0, max(b[1] - 1, 0)),
    "select": _select_bounds,
}


def may_be_data(dim: Dim) -> bool:
    return any(symbol.from_data for symbol in symbols(dim))


def _derive(kind: str, *args: Dim) -> Dim:
    within = INTERVAL_RULES[kind](*map(bounds, args))
    if within[0] == within[1]:
        return within[0]
    symbol = _interned.get((kind, *args))
    if symbol is None:
        parents = [parent for arg in args for parent in symbols(arg)]
        numbers = () if kind in _TRUTHS else args
        if kind == "select":
            numbers = args[1:]
        symbol = Symbol(within, from_data=any(map(may_be_data, numbers)))
        depth = 1 + max(parent.depth for parent in parents)
        if depth <= _MAX_DEPTH:
            symbol.kind, symbol.args, symbol.depth = kind, args, depth
        symbol.formula = kind, args
        symbol.born = max(parent.born for parent in parents)
        _interned[kind, *args] = symbol
    return of_symbol(symbol)


def primitive(expr: Expr) -> tuple[Expr, int]:
    """Split the variable part of `expr` into a canonical expression and an integer scale."""
    scale = math.gcd(*(factor for _, factor in expr.terms)) * (1 if expr.terms[0][1] > 0 else -1)
    return Expr(tuple((monomial, factor // scale) for monomial, factor in expr.terms)), scale


def equal(a: Dim, b: Dim) -> Dim:
    difference = a - b
    if isinstance(difference, int):
        return int(difference == 0)
    part, scale = primitive(difference)
    if difference.offset % scale:
        return 0
    difference = part + difference.offset // scale
    if bounds(difference) == (0, 1):
        return 1 - difference
    if bounds(difference) == (-1, 0):
        return 1 + difference
    return _derive("is_zero", difference)


def at_least(a: Dim, b: Dim) -> Dim:
    return _derive("non_negative", a - b)


def less(a: Dim, b: Dim) -> Dim:
    return 1 - at_least(a, b)


def minimum(a: Dim, b: Dim) -> Dim:
    low, high = bounds(a - b)
    if high <= 0:
        return a
    return b if low >= 0 else _derive("min", a, b)


def maximum(a: Dim, b: Dim) -> Dim:
    low, high = bounds(a - b)
    if high <= 0:
        return b
    return a if low >= 0 else _derive("max", a, b)


def both(a: Dim, b: Dim) -> Dim:
    return 0 if a + b == 1 else minimum(a, b)


def either(a: Dim, b: Dim) -> Dim:
    return 1 - both(1 - a, 1 - b)


def select(condition: Dim, a: Dim, b: Dim) -> Dim:
    if isinstance(condition, int):
        return a if condition else b
    if a == b:
        return a
    if (a, b) in ((1, 0), (0, 1)):
        return condition if a else 1 - condition
    return _derive("select", condition, a, b)


def stretched(a: Dim, b: Dim) -> Dim:
    """The size that two sizes broadcast to, where they do."""
    for size, other in ((a, b), (b, a)):
        if bounds(size)[0] > 1 or _covers(size, other):
            return size
    return select(equal(a, 1), b, a)


def _covers(size: Dim, other: Dim) -> bool:
    """Whether `size` is `other`, or came from broadcasting it."""
    symbol = size.symbol if isinstance(size, Expr) else None
    if symbol and symbol.kind == "select" and size != other:
        condition, b, a = symbol.args
        return condition == equal(a, 1) and (_covers(a, other) or b == other)
    return size == other


def floor_div(a: Dim, b: Dim) -> Dim | None:
    """None unless the divisor is known to be positive."""
    if bounds(b)[0] <= 0:
        return None
    exact = exact_quotient(a, b)
    return _derive("floor_div", a, b) if exact is None else exact


def mod(a: Dim, b: Dim) -> Dim | None:
    if bounds(b)[0] <= 0:
        return None
    return _derive("mod", a, b) if exact_quotient(a, b) is None else 0


def product(factors: Iterable[Dim]) -> Dim:
    result: Dim = 1
    for factor in factors:
        result = result * factor
    return result


def as_size(dim: Dim | None) -> Dim:
    """`dim`, in a place where anything negative makes the op fail."""
    if dim is None:
        return unknown()
    size = maximum(dim, 0)
    # Any sum with a size from the data might otherwise wrap, and would lose its formula.
    return minimum(size, MAX_SIZE) if may_be_data(size) and bounds(size)[1] == _INT64[1] else size


def fits(dim: Dim, within: Bounds) -> bool:
    """Whether machine arithmetic in this range gives `dim` without wrapping."""
    low, high = bounds(dim)
    if within[0] <= low and high <= within[1]:
        return True
    if within != _INT64 or not isinstance(dim, Expr) or abs(dim.offset) > MAX_SIZE:
        return False
    # A product of different sizes counts elements, so it fits although its bounds do not.
    for monomial, factor in dim.terms:
        if abs(factor) > _MAX_FACTOR or len(set(monomial)) < len(monomial):
            return False
    return not may_be_data(dim)
