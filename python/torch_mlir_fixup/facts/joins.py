"""Facts that hold for either of two values: after an If, and around a loop."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import reduce

import numpy as np

from torch_mlir_fixup.facts import dims
from torch_mlir_fixup.facts.arithmetic import select
from torch_mlir_fixup.facts.dims import MAX_SIZE, Bounds, Dim
from torch_mlir_fixup.facts.dtypes import INTEGER_RANGES
from torch_mlir_fixup.facts.values import (
    ANY_TENSOR,
    NEVER_READ,
    UNKNOWN,
    Fact,
    Maybe,
    Pattern,
    Scalar,
    Sequence,
    Tensor,
    of_integers,
)
from torch_mlir_fixup.limits import MAX_LISTED_ITEMS, MAX_SYMBOLIC_ELEMENTS

# Merges two integers that both lie in the given range.
Merge = Callable[[Dim, Dim, Bounds], Dim]
_SIZES = (0, MAX_SIZE)


def join(a: Fact, b: Fact, condition: Dim) -> Fact:
    """The fact of `a if condition else b`."""
    return _combine(a, b, lambda x, y, _: select(condition, x, y))


class Widening:
    """Grows the facts of one loop's carried values until they cover what its body yields."""

    def __init__(self) -> None:
        self.start = dims.now()
        self.grew = False
        self._varying: set[Dim] = set()

    def widen(self, carried: Fact, yielded: Fact) -> Fact:
        if carried is NEVER_READ and yielded is not NEVER_READ:
            self.grew = True
            return _of_any_trip(yielded, self.start)
        if isinstance(carried, Maybe) and isinstance(yielded, Maybe) and not carried.content:
            # Nothing is there to merge the content with, and it speaks of the trip that made it.
            yielded = Maybe(yielded.present, yielded.content and _of_any_trip(yielded.content, self.start))
        result = _combine(carried, self._without_trip_sizes(yielded), self._merge)
        self.grew |= _outline(result) != _outline(carried)
        return result

    def _merge(self, carried: Dim, yielded: Dim, widest: Bounds) -> Dim:
        if carried == yielded:
            return carried
        old, new = dims.bounds(carried), dims.bounds(yielded)
        low = old[0] if new[0] >= old[0] else min(widest[0], old[0])
        high = old[1] if new[1] <= old[1] else max(widest[1], old[1])
        if carried in self._varying and (low, high) == old:
            return carried
        self.grew = True
        self._varying.add(result := dims.unknown((low, high), from_data=widest != _SIZES))
        return result

    def _without_trip_sizes(self, fact: Fact) -> Fact:
        """A symbol made in the body means another integer on the next trip."""
        if isinstance(fact, Sequence) and fact.pattern and fact.pattern.shape:
            shape = tuple(
                None if d is None or dims.born_since(d, self.start) else d for d in fact.pattern.shape
            )
            return Sequence(fact.length, Pattern(fact.pattern.dtype, shape), fact.items)
        if isinstance(fact, Maybe) and fact.content:
            return Maybe(fact.present, self._without_trip_sizes(fact.content))
        return fact


def _of_any_trip(fact: Fact, start: int) -> Fact:
    def renewed(dim: Dim) -> Dim:
        return dims.unknown() if dims.born_since(dim, start) else dim

    if isinstance(fact, Tensor):
        return Tensor(fact.dtype, fact.shape and tuple(map(renewed, fact.shape)))
    if isinstance(fact, Sequence):
        items = fact.items and tuple(_of_any_trip(item, start) for item in fact.items)
        return Sequence(renewed(fact.length), fact.pattern, items)
    return UNKNOWN


def _outline(fact: Fact | None) -> object:
    """Everything in a fact but its integers."""
    match fact:
        case Tensor():
            return fact.dtype, fact.rank, fact.data is None, fact.fill
        case Scalar():
            return fact.kind, fact.value is None
        case Sequence():
            return fact.pattern, None if fact.items is None else [_outline(item) for item in fact.items]
        case Maybe():
            return "optional", _outline(fact.content)
    return fact


def _combine(a: Fact, b: Fact, merge: Merge) -> Fact:
    if a is b or b is NEVER_READ:
        return a
    if a is NEVER_READ:
        return b
    if isinstance(a, Tensor) and isinstance(b, Tensor):
        return _combine_tensors(a, b, merge)
    if isinstance(a, Scalar) and isinstance(b, Scalar) and a.kind == b.kind:
        if isinstance(a.value, float | None) or isinstance(b.value, float | None):
            return Scalar(a.kind, a.value if repr(a.value) == repr(b.value) else None)
        return Scalar(a.kind, merge(a.value, b.value, INTEGER_RANGES["i1" if a.kind == "bool" else "si64"]))
    if isinstance(a, Sequence) and isinstance(b, Sequence):
        items = None
        if a.items is not None and b.items is not None and len(a.items) == len(b.items):
            items = tuple(_combine(x, y, merge) for x, y in zip(a.items, b.items))
        return Sequence(merge(a.length, b.length, _SIZES), common_pattern(a.pattern, b.pattern), items)
    if isinstance(a, Maybe) and isinstance(b, Maybe):
        content = _combine(a.content, b.content, merge) if a.content and b.content else a.content or b.content
        return Maybe(merge(a.present, b.present, (0, 1)), content)
    return UNKNOWN


def _combine_tensors(a: Tensor, b: Tensor, merge: Merge) -> Tensor:
    dtype = a.dtype if a.dtype == b.dtype else None
    if a.shape is None or b.shape is None or len(a.shape) != len(b.shape):
        return Tensor(dtype, None)
    if dtype and a.data is not None and b.data is not None and a.shape == b.shape:
        if a.constant is not None and b.constant is not None and a.data.tobytes() == b.data.tobytes():
            return a
        if a.integers and b.integers and np.size(a.data) <= MAX_SYMBOLIC_ELEMENTS:
            items = [merge(x, y, INTEGER_RANGES[dtype]) for x, y in zip(a.integers, b.integers)]
            return of_integers(dtype, a.data.shape, items)
    return Tensor(dtype, tuple(merge(x, y, _SIZES) for x, y in zip(a.shape, b.shape)))


def common_pattern(a: Pattern | None, b: Pattern | None) -> Pattern | None:
    if a is None or b is None:
        return a or b
    dtype = a.dtype if a.dtype == b.dtype else None
    if a.shape is None or b.shape is None or len(a.shape) != len(b.shape):
        return Pattern(dtype, None)
    return Pattern(dtype, tuple(x if x == y else None for x, y in zip(a.shape, b.shape)))


def pattern_of(fact: Fact) -> Pattern:
    return Pattern(fact.dtype, fact.shape) if isinstance(fact, Tensor) else ANY_TENSOR


def listed(facts: Iterable[Fact]) -> Sequence:
    items = tuple(facts)
    pattern = reduce(common_pattern, map(pattern_of, items), None)
    return Sequence(len(items), pattern, items if len(items) <= MAX_LISTED_ITEMS else None)
