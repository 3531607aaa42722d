"""Looks for inputs that the original takes, and on which a fault would show."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from torch_mlir_fixup.analysis.origins import Choice
from torch_mlir_fixup.analysis.walk import analyze
from torch_mlir_fixup.checking.comparing import why_empty
from torch_mlir_fixup.checking.feeds import Feed
from torch_mlir_fixup.checking.recipes import STYLES, Inputs, Recipe
from torch_mlir_fixup.checking.runners import Outputs
from torch_mlir_fixup.checking.steering import (
    branch_choices,
    check_choices,
    sets_the_amount_of_work,
    trip_choices,
)
from torch_mlir_fixup.ir.graph import Function

# The first dynamic size of each input, then all its others. Audio and images need long ones.
_SHORT_SIZES = [(3, 3), (2, 4), (1, 3), (3, 1), (1, 1), (2, 8), (13, 13)]
_LONG_SIZES = [(1, size) for size in (32, 64, 224, 288, 512, 576, 1024, 3000)]
_ENOUGH_LONG_SIZES = 2
_MAX_TRIES_OF_A_KIND = 24
# Products wrap from the first two on, and sums from the last two.
_LARGE_BITS = (12, 20, 31, 63)


class Search:
    """`attempt` runs the original, and returns None where that fails."""

    def __init__(
        self, function: Function, attempt: Callable[[Feed], Outputs | None], trusts_names: bool
    ) -> None:
        self._function, self._attempt, self._trusts_names = function, attempt, trusts_names
        self._inputs = Inputs(function)
        self._findings = analyze(function)
        self._checks = check_choices(function)
        self._branches = list(dict.fromkeys(branch_choices(function) + self._checks))
        self._tried: dict[Recipe, Outputs | None] = {}

    def runs(self) -> list[tuple[Feed, Outputs]]:
        bases = self._fitting_sizes()
        if bases:
            self._vary(self._most_telling_style(bases[0]), bases[1:])
        found = [(recipe, outputs) for recipe, outputs in self._tried.items() if outputs is not None]
        return [(self._inputs.feed(recipe), outputs) for recipe, outputs in found]

    def _try(self, recipe: Recipe) -> bool:
        if recipe not in self._tried:
            self._tried[recipe] = self._attempt(self._inputs.feed(recipe))
        return self._tried[recipe] is not None

    def _try_some(self, recipes: Iterable[Recipe]) -> list[Recipe]:
        fresh = [recipe for recipe in dict.fromkeys(recipes) if recipe not in self._tried]
        if len(fresh) > _MAX_TRIES_OF_A_KIND:
            picks = np.random.default_rng(0).choice(len(fresh), _MAX_TRIES_OF_A_KIND, replace=False)
            fresh = [fresh[index] for index in sorted(picks)]
        return list(filter(self._try, fresh))

    def _fitting_sizes(self) -> list[Recipe]:
        fitting: list[Recipe] = []
        for sizes in _SHORT_SIZES + _LONG_SIZES:
            if sizes in _LONG_SIZES and len(fitting) >= _ENOUGH_LONG_SIZES:
                break
            plain = self._inputs.recipe(*sizes)
            passing = [choice for choice in self._checks if choice.outcome]
            # Indices may be out of range in one style, and a branch may fail for these sizes.
            styled = [replace(plain, style=style) for style in (STYLES[:2] if fitting else STYLES)]
            steered = [self._steered(styled[1], choice) for choice in self._branches[:_MAX_TRIES_OF_A_KIND]]
            candidates = [*styled, self._steered(styled[1], *passing), *steered]
            if (recipe := next(filter(self._try, candidates), None)) and recipe not in fitting:
                fitting.append(recipe)
        return fitting

    def _most_telling_style(self, base: Recipe) -> Recipe:
        """Sizes are varied in the style that gives the fewest NaNs and empty comparisons."""

        def score(recipe: Recipe) -> float:
            telling = [output for output in self._tried[recipe] or [] if not why_empty(output)]
            return sum(np.isfinite(output).mean() if output.dtype.kind == "f" else 1 for output in telling)

        styled = [replace(base, style=style) for style in STYLES]
        return max(filter(self._try, styled), key=score)

    def _vary(self, base: Recipe, other_bases: list[Recipe]) -> None:
        self._try_some(replace(other, style=base.style) for other in other_bases)
        branches = self._try_some(self._steered(base, choice) for choice in self._branches)
        # A nested If needs the one around it steered too.
        pairs = itertools.combinations(self._branches[:_MAX_TRIES_OF_A_KIND], 2)
        self._try_some(self._steered(base, a, b) for a, b in pairs if a.origin != b.origin)
        self._try_some(self._steered(base, choice) for choice in trip_choices(self._function))
        self._try_some(self._each_size(base))
        self._try_some(recipe for branch in branches if branch.values for recipe in self._each_size(branch))
        if not self._trusts_names:
            self._try_some(self._each_namesake(base))
        self._try_some(self._each_scalar(base))
        self._try_some(self._large_integers(base))

    def _steered(self, recipe: Recipe, *picked: Choice) -> Recipe:
        for choice in picked:
            name, axis = choice.origin.input, choice.origin.axis
            if axis is None:
                recipe = recipe.with_value(name, choice.value)
            else:
                recipe = recipe.with_size(self._inputs.group_of((name, axis)), choice.value)
        return recipe

    def _each_size(self, base: Recipe) -> Iterator[Recipe]:
        sizes = dict(base.sizes)
        for group in self._inputs.groups:
            usual = sizes[group[0]]
            odd = (usual + 2) | 1
            larger = max(2 * usual, 18)
            yield from (base.with_size(group, size) for size in (1, odd, larger))

    def _each_namesake(self, base: Recipe) -> Iterator[Recipe]:
        """Exporters give one name to sizes that differ."""
        sizes = dict(base.sizes)
        for group in self._inputs.groups:
            for axis in group if len(group) > 1 else ():
                yield from (base.with_size([axis], size) for size in (1, sizes[axis] + 2))

    def _each_scalar(self, base: Recipe) -> Iterator[Recipe]:
        """Counts and flags may end a loop in ways that the analysis does not follow."""
        for name, shape in self._inputs.shapes.items():
            kind = self._inputs.dtypes[name].kind
            if kind != "f" and all(size == 1 for size in shape):
                yield from (base.with_value(name, value) for value in ((0, 1) if kind == "b" else (0, 1, 7)))

    def _large_integers(self, base: Recipe) -> Iterator[Recipe]:
        names = [
            arg.name
            for arg in self._function.body.args
            if self._inputs.dtypes[arg.name].kind in "iu"
            and not sets_the_amount_of_work(self._function, self._findings, arg)
        ]
        for bits in _LARGE_BITS if names else ():
            yield replace(base, bits=tuple((name, bits) for name in names))
            # One of them may be an index, which must stay small.
            yield from (replace(base, bits=((name, bits),)) for name in names)
