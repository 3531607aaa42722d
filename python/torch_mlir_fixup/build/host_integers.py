"""Computes the analysis' symbolic integers as `torch.int`s, which a backend keeps on the host."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterable, Sequence
from functools import reduce

from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.facts.dims import MAX_SIZE, Dim, Expr, Symbol, bounds, of_symbol, unknown
from torch_mlir_fixup.facts.dtypes import INTEGER_RANGES
from torch_mlir_fixup.facts.values import Scalar, Shape, single_integer
from torch_mlir_fixup.ir.graph import Value
from torch_mlir_fixup.ir.types import BOOL, INT, TensorType

_OPS = {"min": "prim.min.int", "max": "prim.max.int", "floor_div": "aten.floordiv.int"}
_TESTS = {"is_zero": "aten.le.int", "non_negative": "aten.ge.int"}


class HostIntegers:
    """What one block can compute. Each integer is made once, so a backend sees which sizes are equal."""

    def __init__(self, outer: HostIntegers | None = None) -> None:
        self._made: ChainMap[Dim, Value] = outer._made.new_child() if outer else ChainMap()
        self._axes: ChainMap[Dim, tuple[Value, int]] = outer._axes.new_child() if outer else ChainMap()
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
        if isinstance(dim, int) or dim in self._made or dim in self._axes:
            return True
        if symbol := dim.symbol:
            return bool(symbol.kind) and all(map(self.knows, symbol.args))
        return all(self.knows(of_symbol(symbol)) for monomial, _ in dim.terms for symbol in monomial)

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
        if isinstance(dim, int):
            return build.literal(dim)
        if dim not in self._made:
            self._made[dim] = self._compute(build, dim)
        return self._made[dim]

    def tensor_of(self, build: Builder, items: Sequence[Dim], rank: int) -> Value:
        made = [self.make(build, item) for item in items]
        if not rank:
            return build.torch("prim.NumToTensor.Scalar", TensorType("si64", ()), made[0])
        return build.torch(
            "aten.tensor", TensorType("si64", (len(made),)), build.int_list(*made), None, None, False
        )

    def _compute(self, build: Builder, dim: Expr) -> Value:
        if dim in self._axes:
            return build.torch("aten.size.int", INT, *self._axes[dim])
        if dim.symbol:
            return self._derive(build, dim.symbol)
        terms = [build.literal(dim.offset)] if dim.offset else []
        for monomial, factor in dim.terms:
            factors = [self.make(build, of_symbol(symbol)) for symbol in monomial]
            factors += [build.literal(factor)] if factor != 1 else []
            terms.append(reduce(lambda a, b: build.torch("aten.mul.int", INT, a, b), factors))
        return reduce(lambda a, b: build.torch("aten.add.int", INT, a, b), terms)

    def _derive(self, build: Builder, symbol: Symbol) -> Value:
        first = symbol.args[0]
        if symbol.kind == "select":
            condition, chosen, other = (self.make(build, arg) for arg in symbol.args)
            gain = build.torch(
                "aten.mul.int", INT, condition, build.torch("aten.sub.int", INT, chosen, other)
            )
            return build.torch("aten.add.int", INT, other, gain)
        if symbol.kind in _TESTS:
            # torch-mlir takes `size == 0` for false, so a test for 0 is two comparisons.
            holds = build.torch(_TESTS[symbol.kind], BOOL, self.make(build, first), 0)
            if symbol.kind == "is_zero" and bounds(first)[0] < 0:
                is_not_below = build.torch("aten.ge.int", BOOL, self.make(build, first), 0)
                holds = build.torch("aten.__and__.bool", BOOL, holds, is_not_below)
            return build.torch("aten.Int.bool", INT, holds)
        a, b = (self.make(build, arg) for arg in symbol.args)
        if symbol.kind == "mod":
            whole = build.torch("aten.mul.int", INT, build.torch("aten.floordiv.int", INT, a, b), b)
            return build.torch("aten.sub.int", INT, a, whole)
        return build.torch(_OPS[symbol.kind], INT, a, b)
