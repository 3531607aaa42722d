"""Computes the analysis' symbolic integers as `torch.int`s, which a backend keeps on the host."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any

from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.facts.arithmetic import fits
from torch_mlir_fixup.facts.dims import MAX_SIZE, Dim, Expr, all_terms, bounds, of_symbol, symbols, unknown
from torch_mlir_fixup.facts.dtypes import INTEGER_RANGES
from torch_mlir_fixup.facts.values import Scalar, Shape, single_integer
from torch_mlir_fixup.ir.graph import Value
from torch_mlir_fixup.ir.types import BOOL, INT, TensorType

_OPS = {"min": "prim.min.int", "max": "prim.max.int", "floor_div": "aten.floordiv.int"}
_TESTS = ("is_zero", "non_negative")


class HostIntegers:
    """What one block can compute. Each integer is made once, so a backend sees which sizes are equal."""

    def __init__(self, outer: HostIntegers | None = None) -> None:
        self._made: ChainMap[Dim, Value] = outer._made.new_child() if outer else ChainMap()
        self._axes: ChainMap[Dim, tuple[Value, int]] = outer._axes.new_child() if outer else ChainMap()
        self._known: ChainMap[Dim, bool] = outer._known.new_child() if outer else ChainMap()
        self._truths: ChainMap[Dim, Value] = outer._truths.new_child() if outer else ChainMap()
        self._elements: dict[Dim, tuple[Value, int]] = {}

    def learn(self, values: Iterable[Value]) -> None:
        for value in values:
            if value.type == INT and isinstance(value.fact, Scalar) and isinstance(value.fact.value, Expr):
                self._made.setdefault(value.fact.value, value)
            elif isinstance(value.type, TensorType):
                for axis, dim in enumerate(value.tensor.shape or ()):
                    if isinstance(dim, Expr) and dim not in self._axes:
                        self._axes[dim] = value, axis
                if value.tensor.dtype == "si64" and value.tensor.rank in (0, 1):
                    for index, item in enumerate(value.tensor.integers or ()):
                        self._elements.setdefault(item, (value, index))

    def hand_outwards(self) -> None:
        """The caller has moved all code so far in front of what `outer` will make."""
        tables: list[ChainMap[Dim, Any]] = [self._made, self._axes, self._known, self._truths]
        for table in tables:
            table.maps[1].update(table.maps[0])
            table.maps[0].clear()

    def sizes_of(self, tensor: Value) -> Shape:
        """New names for its dynamic sizes. A size may be at hand although its factors are not."""
        sizes: list[Dim] = []
        for axis, dim in enumerate(tensor.tensor.shape or ()):
            sizes.append(dim if isinstance(dim, int) else unknown())
            if not isinstance(dim, int):
                self._axes[sizes[-1]] = tensor, axis
        return tuple(sizes)

    def knows(self, dim: Dim) -> bool:
        """Whether it follows from sizes, with no look into a tensor."""
        # A chain of sizes can be as long as the model, so this does not recurse.
        path = [dim]
        while path:
            if self._is_at_hand(path[-1]) or self._known.get(path[-1]):
                self._known[path.pop()] = True
            elif path[-1] in self._known or not (parts := _parts(path[-1])):
                # No later question walks down the chain again.
                self._known.update((step, False) for step in path if _is_too_deep(step))
                return False
            elif missing := [part for part in parts if not self._known.get(part)]:
                path.append(missing[0])
            else:
                self._known[path.pop()] = True
        return True

    def _is_at_hand(self, dim: Dim) -> bool:
        return isinstance(dim, int) or dim in self._made or dim in self._axes

    def read(self, build: Builder, dim: Dim, tensor: Value, index: int) -> None:
        """Make `dim` known, from the element of a vector or the scalar that holds it."""
        if not self.knows(dim):
            if tensor.tensor.rank:
                tensor = build.torch("aten.select.int", TensorType(tensor.tensor.dtype, ()), tensor, 0, index)
            self._made[dim] = build.torch("aten.item", INT, tensor)

    def read_if_confined(self, build: Builder, check: Expr) -> None:
        """Read the element that a check keeps between 0 and a size. On any other, our sums might wrap."""
        both = check.symbol.args if check.symbol and check.symbol.kind == "min" else ()
        tests = [test.symbol for test in both if isinstance(test, Expr)]
        distances = [test.args[0] for test in tests if test and test.kind == "non_negative"]
        if len(distances) != 2:
            return
        limit = distances[0] + distances[1]
        if isinstance(limit, int) and 0 <= limit <= MAX_SIZE:
            for item in distances:
                if item in self._elements:
                    self.read(build, item, *self._elements[item])

    def scalar(self, build: Builder, tensor: Value, anew: bool = False) -> Dim:
        """What an integer tensor of rank 0 holds. `anew` gives it a name that no sum takes apart."""
        dim = single_integer(tensor.fact)
        if dim is None or (anew and not isinstance(dim, int)):
            dim = unknown(INTEGER_RANGES[tensor.tensor.dtype])
        self.read(build, dim, tensor, 0)
        return dim

    def make(self, build: Builder, dim: Dim) -> Value:
        path = [dim]
        while dim not in self._made:
            needed = [part for part in self._made_from(path[-1]) if part not in self._made]
            if needed:
                path.append(needed[0])
            else:
                self._made[path[-1]] = self._compute(build, path[-1])
                path.pop()
        return self._made[dim]

    def truth(self, build: Builder, dim: Dim) -> Value:
        """Whether it is positive, as a bool."""
        if dim not in self._truths:
            self._truths[dim] = self._decide(build, dim)
        return self._truths[dim]

    def tensor_of(self, build: Builder, items: Sequence[Dim], rank: int) -> Value:
        made = [self.make(build, item) for item in items]
        if not rank:
            return build.torch("prim.NumToTensor.Scalar", TensorType("si64", ()), made[0])
        return build.torch(
            "aten.tensor", TensorType("si64", (len(made),)), build.int_list(*made), None, None, False
        )

    def _made_from(self, dim: Dim) -> Sequence[Dim]:
        if self._is_at_hand(dim):
            return ()
        kind, args = _formula(dim)
        return self._sides(args[0]) if kind in _TESTS else _parts(dim)

    def _sides(self, difference: Dim) -> tuple[Dim, Dim]:
        """To compare these is to compare the difference with 0, with no arithmetic."""
        left = sum(Expr((term,)) if term[0] else term[1] for term in all_terms(difference) if term[1] > 0)
        sides = left, left - difference
        are_safe = all(self.knows(side) and fits(side, INTEGER_RANGES["si64"]) for side in sides)
        return sides if are_safe else (difference, 0)

    def _compute(self, build: Builder, dim: Dim) -> Value:
        if isinstance(dim, int):
            return build.literal(dim)
        if dim in self._axes:
            tensor, axis = self._axes[dim]
            return build.torch("aten.size.int", INT, tensor, self.make(build, axis))
        if dim.symbol:
            return self._derive(build, *_formula(dim))
        terms = [self.make(build, dim.offset)] if dim.offset else []
        for monomial, factor in dim.terms:
            factors = [self.make(build, of_symbol(symbol)) for symbol in monomial]
            factors += [self.make(build, factor)] if factor != 1 else []
            terms.append(reduce(lambda a, b: build.torch("aten.mul.int", INT, a, b), factors))
        return reduce(lambda a, b: build.torch("aten.add.int", INT, a, b), terms)

    def _derive(self, build: Builder, kind: str, args: tuple[Dim, ...]) -> Value:
        if kind == "select":
            condition, chosen, other = (self.make(build, arg) for arg in args)
            gain = build.torch(
                "aten.mul.int", INT, condition, build.torch("aten.sub.int", INT, chosen, other)
            )
            return build.torch("aten.add.int", INT, other, gain)
        if kind in _TESTS:
            return build.torch("aten.Int.bool", INT, self._compare(build, kind, args[0], is_negated=False))
        a, b = (self.make(build, arg) for arg in args)
        if kind == "mod":
            whole = build.torch("aten.mul.int", INT, build.torch("aten.floordiv.int", INT, a, b), b)
            return build.torch("aten.sub.int", INT, a, whole)
        return build.torch(_OPS[kind], INT, a, b)

    def _decide(self, build: Builder, dim: Dim) -> Value:
        # What is at hand may be so without its parts.
        if self._is_at_hand(1 - dim):
            return build.torch("aten.le.int", BOOL, self.make(build, 1 - dim), self.make(build, 0))
        for test, is_negated in () if self._is_at_hand(dim) else ((dim, False), (1 - dim, True)):
            symbol = test.symbol if isinstance(test, Expr) else None
            if symbol and symbol.kind in _TESTS:
                return self._compare(build, symbol.kind, symbol.args[0], is_negated)
            if symbol and symbol.kind == "min" and all(bounds(arg) == (0, 1) for arg in symbol.args):
                a, b = (self.truth(build, 1 - arg if is_negated else arg) for arg in symbol.args)
                return build.torch("aten.__or__.bool" if is_negated else "aten.__and__.bool", BOOL, a, b)
        return build.torch("aten.gt.int", BOOL, self.make(build, dim), self.make(build, 0))

    def _compare(self, build: Builder, kind: str, difference: Dim, is_negated: bool) -> Value:
        left, right = self._sides(difference)
        a, b = self.make(build, left), self.make(build, right)
        if kind == "non_negative":
            return build.torch("aten.lt.int" if is_negated else "aten.ge.int", BOOL, a, b)
        if is_negated:
            return build.torch("aten.ne.int", BOOL, a, b)
        # torch-mlir takes `size == 0` for false, also where only its own folding has found the 0.
        if isinstance(right, int) and right:
            return build.torch("aten.eq.int", BOOL, a, b)
        return build.negated(build.torch("aten.ne.int", BOOL, a, b))


def _formula(dim: Dim) -> tuple[str, tuple[Dim, ...]]:
    symbol = dim.symbol if isinstance(dim, Expr) else None
    return (symbol and symbol.formula) or ("", ())


def _parts(dim: Dim) -> list[Expr]:
    """What it is computed from. Nothing, if it has no formula."""
    if isinstance(dim, int) or not dim.symbol:
        return list(map(of_symbol, symbols(dim)))
    return [arg for arg in _formula(dim)[1] if isinstance(arg, Expr)]


def _is_too_deep(dim: Dim) -> bool:
    symbol = dim.symbol if isinstance(dim, Expr) else None
    return bool(symbol and symbol.formula and not symbol.kind)
