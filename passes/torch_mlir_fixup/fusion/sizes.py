"""The sizes of a block as the host computes them, and as the indices of a formula."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterable, Sequence
from functools import reduce

from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.build.host_integers import HostIntegers
from torch_mlir_fixup.facts.dims import Dim, Expr, bounds, of_symbol, unknown
from torch_mlir_fixup.facts.values import Scalar, single_integer
from torch_mlir_fixup.fusion.forms import Integer, Names
from torch_mlir_fixup.ir.formulas import INDEX, Index, Term, product, term
from torch_mlir_fixup.ir.graph import Value
from torch_mlir_fixup.ir.types import BOOL, INT, TensorType

_PLAIN_TERMS = 3


class Sizes(HostIntegers, Names):
    """It reads a size only from the first tensor that has it, so no other must be stored for its size."""

    def __init__(self, outer: Sizes | None = None) -> None:
        super().__init__(outer)
        self._sources: ChainMap[Dim, Dim | Integer] = outer._sources.new_child() if outer else ChainMap()
        # The tensors of one integer that the host could compute where they were made.
        self.numbers: set[Value] = outer.numbers if outer else set()
        self._dims: list[Dim] = []
        self._indices: dict[Dim, Index] = {}
        self._computed: dict[Index, Value] = {}

    def _is_at_hand(self, dim: Dim) -> bool:
        return dim in self._sources or super()._is_at_hand(dim)

    def _made_from(self, dim: Dim) -> Sequence[Dim]:
        source = self._sources.get(dim)
        return [source] if isinstance(source, Expr) else super()._made_from(dim)

    def learn_new(self, values: Iterable[Value]) -> list[Value]:
        """Returns those of them that tell something new."""
        new = []
        for value in values:
            number = single_integer(value.fact)
            if number is not None and self.knows(number):
                self.numbers.add(value)
            elif number is not None and value.type == INT:
                self._made[number] = value
                new.append(value)
            for axis, dim in enumerate(
                value.tensor.shape or () if isinstance(value.type, TensorType) else ()
            ):
                if not self.knows(dim):
                    self._axes[dim] = value, axis
                    new.append(value)
        return new

    def define(self, dim: Dim, source: Dim | Integer) -> None:
        self._sources[dim] = source

    def plain(self, dim: Dim) -> Dim:
        if isinstance(dim, int) or len(dim.terms) <= _PLAIN_TERMS or not self.knows(dim):
            return dim
        self.define(name := unknown(bounds(dim)), dim)
        return name

    def index(self, dim: Dim) -> Index:
        """A product stays one, so that a formula sees which axes a Reshape has merged."""
        if isinstance(dim, int):
            return Index.of(dim)
        # The answer must stay the same once the host has computed the size.
        if dim not in self._indices:
            self._indices[dim] = self._new_index(dim)
        return self._indices[dim]

    def _new_index(self, dim: Expr) -> Index:
        (monomial, factor), *rest = dim.terms
        # The factors of a size that is read as a whole may be known only later.
        is_read = dim in self._axes or dim in self._sources or dim in self._made
        if not rest and not dim.offset and not dim.symbol and not is_read:
            return product(self.index(of_symbol(symbol)) for symbol in monomial) * factor
        self._dims.append(dim)
        return Index.of(term("size", INDEX, data=len(self._dims) - 1))

    def make(self, build: Builder, dim: Dim) -> Value:
        value = super().make(build, dim)
        value.fact = Scalar("int", dim)
        return value

    def _compute(self, build: Builder, dim: Dim) -> Value:
        source = self._sources.get(dim)
        if isinstance(source, Integer):
            scalar = TensorType(source.vector.tensor.dtype, ())
            return build.torch(
                "aten.item", INT, build.torch("aten.select.int", scalar, source.vector, 0, source.place)
            )
        if source is not None:
            # A value of its own, since it gets a fact of its own.
            return build.torch("aten.add.int", INT, self.make(build, source), 0)
        return super()._compute(build, dim)

    def truth(self, build: Builder, dim: Dim) -> Value:
        holds = super().truth(build, dim)
        holds.fact = Scalar("bool", dim)
        return holds

    def value_of(self, build: Builder, index: Index) -> Value:
        """For an index of sizes alone."""
        if index not in self._computed:
            terms = []
            for monomial, factor in index.parts or [((), 0)]:
                factors = [self._atom(build, atom) for atom in monomial]
                factors += [self.make(build, factor)] if factor != 1 or not factors else []
                terms.append(reduce(lambda a, b: build.torch("aten.mul.int", INT, a, b), factors))
            self._computed[index] = reduce(lambda a, b: build.torch("aten.add.int", INT, a, b), terms)
        return self._computed[index]

    def _atom(self, build: Builder, atom: Term) -> Value:
        if atom.op == "size":
            return self.make(build, self._dims[atom.data])
        first, second = (self.value_of(build, Index.of(arg)) for arg in atom.args)
        # torch-mlir takes `size == 0` for false, also where only its own folding has found the 0.
        differs = build.torch(
            "aten.ne.int", BOOL, first, second if atom.op == "agree" else self.make(build, 1)
        )
        return build.torch("aten.Int.bool", INT, build.negated(differs) if atom.op == "agree" else differs)
