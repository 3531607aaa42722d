"""Looks for inputs that the original takes, and on which a fault would show."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from torch_mlir_fixup.checking.inputs.feeds import Feed, Run
from torch_mlir_fixup.checking.inputs.recipes import STYLES, Recipe
from torch_mlir_fixup.checking.inputs.solving import Solver
from torch_mlir_fixup.checking.inputs.variations import MAX_OF_A_KIND, Variations
from torch_mlir_fixup.checking.judging.comparing import why_empty
from torch_mlir_fixup.checking.running.runners import Outputs, Rejection, RunFailure
from torch_mlir_fixup.ir.graph import Program

# The first dynamic size of each input, then all its others. Audio and images need long ones.
_SHORT_SIZES = [(3, 3), (2, 4), (1, 3), (3, 1), (1, 1), (2, 8), (13, 13)]
_LONG_SIZES = [(1, size) for size in (32, 64, 224, 288, 512, 576, 1024, 3000)]
_SIZES_OF_A_LARGE_MODEL = (1, 8)
# In the units of `Work`: a few seconds in onnxruntime. However large a model is, it gets some runs.
_BUDGET, _LEAST_RUNS = 4e9, 4
_LARGE_MODEL = _BUDGET / 8
# Most runs that fail do so early.
_SHARE_OF_A_FAILURE = 1 / 8
_MAX_EARLY_FAILURES = 8


class Search:
    """`attempt` runs the original."""

    def __init__(
        self, program: Program, attempt: Callable[[Feed], Outputs | RunFailure], trusts_names: bool
    ) -> None:
        self._attempt = attempt
        self._variations = Variations(program, trusts_names)
        self._inputs, self._work = self._variations.inputs, self._variations.work
        self._tried: dict[Recipe, Outputs | RunFailure] = {}
        self._budget = float("inf")

    def runs(self) -> list[Run]:
        """Those that the original takes, and then those that it rejects. Empty if it takes nothing."""
        if not (base := self._first_that_fits()):
            # An equation may come from a branch that is not taken, or from a false declaration.
            self._variations.solver = Solver([], self._inputs)
            base = self._first_that_fits()
        if not base:
            return []
        # The failures on the way there say little, and may be many.
        failures = [recipe for recipe in self._tried if recipe != base]
        for recipe in failures[_MAX_EARLY_FAILURES:]:
            self._tried[recipe] = RunFailure("it is one of many")
        cost = self._work.of(base.variables)
        self._budget = max(_BUDGET, _LEAST_RUNS * cost) - cost
        self._vary(self._most_telling_style(base))
        taken = [item for item in self._tried.items() if not isinstance(item[1], RunFailure)]
        rejected = [item for item in self._tried.items() if isinstance(item[1], Rejection)]
        runs = [
            Run(self._inputs.feed(recipe), wanted, is_made_up=True, is_extreme=bool(recipe.extremes))
            for recipe, wanted in taken + rejected
        ]
        return [run for run in runs if not _loses_its_infinity(run)]

    def _try(self, recipe: Recipe) -> bool:
        if recipe not in self._tried:
            if (cost := self._work.of(recipe.variables)) > self._budget:
                return False
            self._tried[recipe] = found = self._attempt(self._inputs.feed(recipe))
            self._budget -= cost * (_SHARE_OF_A_FAILURE if isinstance(found, RunFailure) else 1)
        return not isinstance(self._tried[recipe], RunFailure)

    def _sized(self, sizes: tuple[int, int]) -> Recipe:
        return self._variations.solver.solved(self._inputs.recipe(*sizes))

    def _first_that_fits(self) -> Recipe | None:
        ladder = _SHORT_SIZES + _LONG_SIZES
        if self._work.of(self._sized(ladder[0]).variables) > _LARGE_MODEL:
            ladder = [_SIZES_OF_A_LARGE_MODEL, *ladder]
        candidates = (recipe for sizes in ladder for recipe in self._candidates(sizes, len(STYLES)))
        return next(filter(self._try, candidates), None)

    def _candidates(self, sizes: tuple[int, int], styles: int) -> Iterator[Recipe]:
        """Indices may be out of range in one style, and a branch may fail for these sizes."""
        solved, variations = self._sized(sizes), self._variations
        yield from (replace(solved, style=style) for style in STYLES[:styles])
        modest = replace(solved, style=STYLES[1])
        yield variations.steered(modest, *(choice for choice in variations.checks if choice.outcome))
        yield from (variations.steered(modest, choice) for choice in variations.branches[:MAX_OF_A_KIND])

    def _most_telling_style(self, base: Recipe) -> Recipe:
        """Sizes are varied in the style that gives the fewest NaNs and empty comparisons."""

        def score(recipe: Recipe) -> float:
            outputs = self._tried[recipe]
            assert not isinstance(outputs, RunFailure)
            telling = [output for output in outputs if not why_empty(output)]
            return sum(np.isfinite(output).mean() if output.dtype.kind == "f" else 1 for output in telling)

        if score(base) == len(self._tried[base]):
            return base
        styled = [replace(base, style=style) for style in STYLES]
        return max(filter(self._try, styled), key=score)

    def _vary(self, base: Recipe) -> None:
        """The kinds take turns, so that a small budget is spread over them."""
        variations = self._variations
        steered = (variations.steered(base, choice) for choice in variations.branches)
        branches = list(filter(self._try, self._sample(steered)))
        first, second, *others = map(self._sample, variations.kinds(base, branches))
        kinds: list[Iterable[Recipe | None]] = [first, second, self._other_sizes(base), *others]
        for turn in itertools.zip_longest(*kinds):
            for recipe in filter(None, turn):
                self._try(recipe)

    def _other_sizes(self, base: Recipe) -> Iterator[Recipe | None]:
        """Each turn tries one rung of the ladder, and the first is long enough for an image or a sentence."""
        fitting = 0
        for sizes in [(1, 67), *_SHORT_SIZES, *_LONG_SIZES]:
            if sizes in _LONG_SIZES and fitting >= 2:
                return
            if recipe := next(filter(self._try, self._candidates(sizes, 2)), None):
                fitting += 1
            yield recipe and replace(recipe, style=base.style)

    def _sample(self, recipes: Iterable[Recipe]) -> list[Recipe]:
        fresh = [recipe for recipe in dict.fromkeys(recipes) if recipe not in self._tried]
        if len(fresh) <= MAX_OF_A_KIND:
            return fresh
        picks = np.random.default_rng(0).choice(len(fresh), MAX_OF_A_KIND, replace=False)
        return [fresh[index] for index in sorted(picks)]


def _loses_its_infinity(run: Run) -> bool:
    """What becomes of an infinity is compared only where the original carries it through, as a sum does."""
    if not run.is_extreme or not any(np.isinf(array).any() for array in run.feed.values()):
        return False
    floats = [] if isinstance(run.wanted, RunFailure) else [a for a in run.wanted if a.dtype.kind == "f"]
    return any(np.isnan(array).any() for array in floats) or not any(
        np.isinf(array).any() for array in floats
    )
