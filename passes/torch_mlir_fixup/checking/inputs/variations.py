"""The ways to vary a recipe that the original takes, each aimed at one kind of fault."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace

from torch_mlir_fixup.analysis.origins import Choice
from torch_mlir_fixup.analysis.walk import analyze
from torch_mlir_fixup.checking.inputs.equations import equations_of
from torch_mlir_fixup.checking.inputs.recipes import (
    EXTREMES,
    HALF_EXTREMES,
    LEVEL_FLOATS,
    SMALL_FLOATS,
    STYLES,
    Axis,
    Inputs,
    Recipe,
)
from torch_mlir_fixup.checking.inputs.solving import Solver
from torch_mlir_fixup.checking.inputs.steering import (
    branch_choices,
    check_choices,
    sets_the_amount_of_work,
    trip_choices,
)
from torch_mlir_fixup.checking.inputs.symbolic import analyze_usual_run
from torch_mlir_fixup.checking.inputs.work import Work
from torch_mlir_fixup.ir.graph import Program

MAX_OF_A_KIND = 24
# Products wrap from the first two on, and sums from the last two.
_LARGE_BITS = (12, 20, 31, 63)
# Between them, they leave each remainder that a size is likely to be divided for.
_SMALL_SIZES = (2, 4, 7)
# A sum in float32 drifts from about a million terms on.
_LONG_SUMS = (2**22, 2**20, 2**16)
_LONG_SIZE = 300
_MAX_WORK_OF_A_LONG_SUM = 2e8
_MAX_LONG_RUNS = 3


class Variations:
    def __init__(self, program: Program, trusts_names: bool) -> None:
        [function] = program.functions
        self._trusts_names = trusts_names
        analyze_usual_run(function)
        self.inputs, self.work = Inputs(function), Work(function)
        self.solver = Solver(equations_of(function, program.source), self.inputs)
        findings = analyze(function)
        self.checks = check_choices(function)
        self.branches = list(dict.fromkeys(branch_choices(function) + self.checks))
        self._trips = trip_choices(function)
        args = function.body.args
        self._may_be_large = [a.name for a in args if not sets_the_amount_of_work(function, findings, a)]
        values = [*args, *(value for node in function.body.walk() for value in node.results)]
        self._has_halves = any(value.tensor.dtype == "f16" for value in values)

    def steered(self, recipe: Recipe, *picked: Choice) -> Recipe:
        variables = [(choice.origin.input, choice.origin.axis) for choice in picked]
        for variable, choice in zip(variables, picked):
            recipe = self.inputs.with_variable(recipe, variable, choice.value)
        kept = [axis for name, index in variables for axis in self.inputs.group_of((name, index or 0))]
        return self.solver.solved(recipe, [*variables, *kept])

    def kinds(self, base: Recipe, branches: list[Recipe]) -> list[Iterator[Recipe]]:
        """`branches` are those variations of `base` that reach another side of an If."""
        # A nested If needs the one around it steered too.
        pairs = itertools.combinations(self.branches[:MAX_OF_A_KIND], 2)
        return [
            self._each_size(base),
            self._extreme_floats(base),
            self._each_size_at(base, 0),
            (replace(base, style=style) for style in STYLES),
            (recipe for branch in branches if branch.values for recipe in self._each_size(branch)),
            self._long_sizes(base),
            self._indices_at_the_edges(base),
            (self.steered(base, a, b) for a, b in pairs if a.origin != b.origin),
            (self.steered(base, choice) for choice in self._trips),
            self._each_size_alone(base),
            self._each_namesake(base),
            self._each_scalar(base),
            self._large_integers(base),
            self._each_size_at(base, *_SMALL_SIZES),
        ]

    def _resized(self, base: Recipe, group: list[Axis], size: int) -> Recipe:
        """The other sizes follow, as a mask does its cache."""
        return self.solver.solved(base.with_size(group, size), group)

    def _each_size(self, base: Recipe) -> Iterator[Recipe]:
        usual = [(group, dict(base.sizes)[group[0]]) for group in self.inputs.groups]
        yield from (self._resized(base, group, 2 if size == 1 else 1) for group, size in usual)
        yield from (self._resized(base, group, max(2 * size, 18)) for group, size in usual)
        yield from (self._resized(base, group, (size + 2) | 1) for group, size in usual)

    def _each_size_at(self, base: Recipe, *sizes: int) -> Iterator[Recipe]:
        return (self._resized(base, group, size) for size in sizes for group in self.inputs.groups)

    def _each_size_alone(self, base: Recipe) -> Iterator[Recipe]:
        """Sizes that may no longer fit each other. An empty operand need not."""
        sizes = dict(base.sizes)
        for group in self.inputs.groups:
            yield from (base.with_size(group, size) for size in (1, sizes[group[0]] + 2))
        for empty, other in itertools.permutations(self.inputs.groups[:MAX_OF_A_KIND], 2):
            if empty[0][0] == other[0][0]:
                yield base.with_size(empty, 0).with_size(other, sizes[other[0]] + 2)

    def _each_namesake(self, base: Recipe) -> Iterator[Recipe]:
        """Exporters give one name to sizes that differ."""
        sizes = dict(base.sizes)
        for group in () if self._trusts_names else self.inputs.groups:
            for axis in group if len(group) > 1 else ():
                yield from (base.with_size([axis], size) for size in (1, sizes[axis] + 2))

    def _long_sizes(self, base: Recipe) -> Iterator[Recipe]:
        shortest = self.inputs.recipe(1, 1)
        may_be_level = set(self._named("f")) == {n for n, t in self.inputs.dtypes.items() if t.kind == "f"}
        has_long_sums = self.work.has_sums and not self.work.has_slow_ops and may_be_level
        for group in self.inputs.groups[::-1][:_MAX_LONG_RUNS]:
            for size in _LONG_SUMS if has_long_sums else ():
                recipe = self._resized(replace(shortest, style=LEVEL_FLOATS), group, size)
                values = recipe.variables
                if self.work.is_known(values) and self.work.of(values) <= _MAX_WORK_OF_A_LONG_SUM:
                    yield recipe
                    break
            yield self._resized(base, group, _LONG_SIZE)

    def _each_scalar(self, base: Recipe) -> Iterator[Recipe]:
        """Counts and flags may end a loop in ways that the analysis does not follow."""
        for name, shape in self.inputs.shapes.items():
            kind = self.inputs.dtypes[name].kind
            if kind != "f" and all(size == 1 for size in shape):
                yield from (base.with_value(name, value) for value in ((0, 1) if kind == "b" else (0, 1, 7)))

    def _indices_at_the_edges(self, base: Recipe) -> Iterator[Recipe]:
        for name in self._named("iu"):
            if size := self.inputs.table_sizes.get(name):
                yield from (base.with_value(name, index) for index in (size, size - 1, -size, -size - 1))

    def _named(self, kinds: str) -> list[str]:
        return [name for name in self._may_be_large if self.inputs.dtypes[name].kind in kinds]

    def _large_integers(self, base: Recipe) -> Iterator[Recipe]:
        names = self._named("iu")
        for bits in _LARGE_BITS if names else ():
            yield replace(base, bits=tuple((name, bits) for name in names))
            # One of them may be an index, which must stay small.
            yield from (replace(base, bits=((name, bits),)) for name in names)
        if names and self._named("f"):
            # Small scales bring large integers back into the range of float16.
            yield replace(base, style=SMALL_FLOATS, bits=tuple((name, _LARGE_BITS[0]) for name in names))

    def _extreme_floats(self, base: Recipe) -> Iterator[Recipe]:
        names = self._named("f")
        for extreme in (HALF_EXTREMES if self._has_halves else EXTREMES) if names else ():
            yield replace(base, extremes=tuple((name, extreme) for name in names))
            # The others may be weights or divisors.
            yield replace(base, extremes=((names[0], extreme),))
