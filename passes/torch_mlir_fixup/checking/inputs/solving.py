"""Changes the sizes of a recipe until they meet the model's equations, as far as one size at a time can."""

from __future__ import annotations

import bisect
from collections.abc import Collection

from torch_mlir_fixup.checking.inputs.equations import Equation
from torch_mlir_fixup.checking.inputs.recipes import Inputs, Recipe
from torch_mlir_fixup.checking.inputs.symbolic import Evaluator, Variable, variables_of

_LARGEST_SIZE = 2**20
# A size that must be a multiple of something is found by counting up.
_MAX_STEPS = 64
_ROUNDS = 3


class Solver:
    def __init__(self, equations: list[Equation], inputs: Inputs) -> None:
        self._inputs = inputs
        # A size that stands alone on one side is the first to give way: the mask follows the cache.
        self._equations = []
        for equation in equations:
            sides = sorted((variables_of(equation.left), variables_of(equation.right)), key=len)
            self._equations.append((equation, list(dict.fromkeys(sides[0] + sides[1]))))

    def solved(self, recipe: Recipe, kept: Collection[Variable] = ()) -> Recipe:
        settled = set(kept)
        for _ in range(_ROUNDS):
            before, evaluate = recipe, Evaluator(recipe.variables)
            for equation, variables in self._equations:
                if _holds(equation, evaluate):
                    continue
                for variable in (variable for variable in variables if variable not in settled):
                    if (value := _solution(equation, recipe.variables, variable)) is not None:
                        recipe = self._inputs.with_variable(recipe, variable, value)
                        evaluate = Evaluator(recipe.variables)
                        settled.add(variable)
                        break
            if recipe == before:
                break
        return recipe


def _holds(equation: Equation, evaluate: Evaluator) -> bool:
    """Also where nothing can be said."""
    left, right = evaluate(equation.left), evaluate(equation.right)
    if left is None or right is None:
        sides = [side for side, value in zip(equation[:2], (left, right)) if value is None]
        # An integer that is still open gets a value, if it is all of one side.
        return len(sides) > 1 or not _is_an_input(sides[0])
    has_a_number = isinstance(equation.left, int) or isinstance(equation.right, int)
    return left == right or (equation.may_stretch and not has_a_number and 1 in (left, right))


def _is_an_input(side: object) -> bool:
    symbol = getattr(side, "symbol", None)
    return bool(symbol and symbol.origin)


def _solution(equation: Equation, values: dict[Variable, int], variable: Variable) -> int | None:
    def excess(value: int) -> int | None:
        evaluate = Evaluator(values | {variable: value})
        left, right = evaluate(equation.left), evaluate(equation.right)
        return None if left is None or right is None else left - right

    least = 0 if variable[1] is None else 1
    first, last = excess(least), excess(_LARGEST_SIZE)
    if first is None or last is None:
        return None
    sign = 1 if last >= first else -1
    # Of the lengths that a stride turns into one, the largest is the one that was meant: 3000, not 2999.
    candidates = range(least, _LARGEST_SIZE)
    largest = least + bisect.bisect_right(candidates, 0, key=lambda value: sign * (excess(value) or 0)) - 1
    usual = max(values.get(variable, 1), 1)
    if first * last <= 0 and least <= largest < _LARGEST_SIZE // 16 and excess(largest) == 0:
        return largest
    return next((value for value in range(usual, usual + _MAX_STEPS) if excess(value) == 0), None)
