"""The sizes inside a function as expressions over those of its inputs, and their values for one run."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping

from torch_mlir_fixup.analysis.rules import Invalid
from torch_mlir_fixup.analysis.scope import Scope
from torch_mlir_fixup.analysis.signature import argument_facts
from torch_mlir_fixup.analysis.walk import Walker
from torch_mlir_fixup.decompositions.framework.library import Library
from torch_mlir_fixup.decompositions.sets import ALL
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.facts import dims
from torch_mlir_fixup.facts.arithmetic import INTERVAL_RULES
from torch_mlir_fixup.facts.dims import Bounds, Dim, Symbol
from torch_mlir_fixup.ir.graph import Function

# An input's name and one of its axes, or None for the one integer that it holds.
Variable = tuple[str, int | None]


def analyze_usual_run(function: Function) -> None:
    """Leaves the facts of a run in which no input is empty, and sizes of one name are equal.

    They prove nothing, and only guide the choice of inputs.
    """
    proven = function.never_empty
    args = function.body.args
    function.never_empty = {(arg.name, axis): "" for arg in args for axis in range(arg.tensor.rank or 0)}
    walker = Walker(function, True, False, Library([], ALL, (), ()).result_facts, {})
    scope = Scope()
    try:
        scope.bind(args, argument_facts(function, trust_names=True))
        with contextlib.suppress(Invalid, FixupError):
            walker.walk(function.body, scope)
    finally:
        function.never_empty = proven


def variables_of(*expressions: Dim) -> list[Variable]:
    """In the order of the signature."""
    seen: set[Symbol] = set()
    work = [symbol for expression in expressions for symbol in dims.symbols(expression)]
    while work:
        if (symbol := work.pop()) not in seen:
            seen.add(symbol)
            work += [inner for argument in symbol.args for inner in dims.symbols(argument)]
    return [(symbol.origin.input, symbol.origin.axis) for symbol in sorted(seen) if symbol.origin]


class Evaluator:
    def __init__(self, values: Mapping[Variable, int]) -> None:
        self._values = values
        self._known: dict[Symbol, Bounds] = {}

    def __call__(self, dim: Dim) -> int | None:
        """None where the values leave it open."""
        low, high = dims.bounds(dim, self._bounds)
        return low if low == high else None

    def _bounds(self, symbol: Symbol) -> Bounds:
        if symbol not in self._known:
            origin, found = symbol.origin, symbol.bounds
            if origin and (value := self._values.get((origin.input, origin.axis))) is not None:
                found = value, value
            elif symbol.kind:
                arguments = [dims.bounds(argument, self._bounds) for argument in symbol.args]
                # A size of 0 may become a divisor here, which the facts had ruled out.
                with contextlib.suppress(ZeroDivisionError):
                    found = INTERVAL_RULES[symbol.kind](*arguments)
            self._known[symbol] = found
        return self._known[symbol]
