"""Decides whether the differences of one run are a fault, or no more than rounding does to the original."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from torch_mlir_fixup.checking.inputs.feeds import Feed, Run
from torch_mlir_fixup.checking.judging.comparing import (
    Difference,
    Tolerance,
    allowed_gaps,
    compare,
    gaps_between,
    root_mean_square,
)
from torch_mlir_fixup.checking.judging.rounding import Undefined
from torch_mlir_fixup.checking.running.runners import Outputs, RunFailure, with_sign_of
from torch_mlir_fixup.facts.values import Array

# How many times further than the perturbed original a result may stray: in one element, and on the whole.
_ELEMENT_FACTOR, _MEAN_FACTOR = 10, 3
# An original that moves by this share of its root mean square can vouch for nothing.
_UNSTABLE_SHARE = 0.25
UNSTABLE = "rounding changes the original as much as the result differs"
UNDEFINED = "a NaN reaches an op that compares elements, or a float leaves the range of an integer"


@dataclass(frozen=True)
class Verdict:
    differences: list[Difference]
    # Why the run counts neither for nor against the result.
    set_aside: str | None = None


class Judge:
    """`perturb` runs an ONNX model with noise. `plain` runs it without, and is None if it is the original."""

    def __init__(
        self,
        perturb: Callable[[Feed], Iterable[Outputs | Undefined]],
        plain: Callable[[Feed], Outputs | RunFailure] | None = None,
    ) -> None:
        self._perturb, self._plain = perturb, plain

    def verdict(
        self, run: Run, found: Outputs, tolerances: list[Tolerance], is_final: bool = False
    ) -> Verdict:
        """If it `is_final`, the plain comparison is all that is wanted."""
        wanted = run.wanted
        assert not isinstance(wanted, RunFailure)
        found = list(map(with_sign_of, wanted, found))
        if run.is_extreme:
            found = list(map(_with_overflows_of, wanted, found))
        differences = list(map(compare, found, wanted, tolerances))
        wrong = [index for index, difference in enumerate(differences) if difference.problem]
        if not wrong or is_final:
            return Verdict(differences)
        still = self._plain(run.feed) if self._plain else wanted
        if isinstance(still, RunFailure):
            return Verdict(differences)
        movements = {index: _Movement(still[index]) for index in wrong}
        for perturbed in self._perturb(run.feed):
            if isinstance(perturbed, Undefined):
                return Verdict(differences, UNDEFINED)
            for index, movement in movements.items():
                movement.add(perturbed[index])
            if all(m.explains(found[i], wanted[i], tolerances[i]) for i, m in movements.items()):
                return _explained(run, differences, movements, tolerances)
        for index, movement in movements.items():
            is_explained = movement.explains(found[index], wanted[index], tolerances[index])
            problem = None if is_explained and tolerances[index].share is None else differences[index].problem
            differences[index] = replace(differences[index], problem=problem, movement=movement.share)
        return Verdict(differences)


def _explained(
    run: Run, differences: list[Difference], movements: dict[int, _Movement], tolerances: list[Tolerance]
) -> Verdict:
    if any(movement.is_unstable for movement in movements.values()):
        return Verdict(differences, UNSTABLE)
    for index, movement in movements.items():
        # The user's tolerance is binding, on inputs that the model may meet.
        is_binding = tolerances[index].share is not None and not run.is_extreme
        problem = differences[index].problem if is_binding else None
        differences[index] = replace(differences[index], problem=problem, movement=movement.share)
    return Verdict(differences)


def _with_overflows_of(wanted: Array, found: Array) -> Array:
    """Once the original has overflowed, it is chance whether an infinity or a NaN comes out."""
    if wanted.dtype.kind != "f" or (found.shape, found.dtype) != (wanted.shape, wanted.dtype):
        return found
    return np.where(np.isfinite(wanted), found, wanted)


class _Movement:
    """How far one output has moved in the perturbed runs so far."""

    def __init__(self, still: Array) -> None:
        self._still = still
        self._largest = np.zeros(still.shape)
        # The elements that have turned from a number into none, or back.
        self._is_lost = np.zeros(still.shape, bool)
        self._mean, self._changes_shape = 0.0, False

    def add(self, perturbed: Array) -> None:
        if perturbed.shape != self._still.shape:
            self._changes_shape = True
            return
        moves = gaps_between(perturbed, self._still)
        if perturbed.dtype.kind == "f":
            self._is_lost |= (moves > 0) & ~(np.isfinite(perturbed) & np.isfinite(self._still))
        moves = np.where(self._is_lost, 0, moves)
        self._largest = np.maximum(self._largest, moves)
        self._mean = max(self._mean, root_mean_square(moves))

    @property
    def share(self) -> float:
        return self._mean / (root_mean_square(self._still) or 1)

    @property
    def is_unstable(self) -> bool:
        return self._changes_shape or bool(self._is_lost.any()) or self.share > _UNSTABLE_SHARE

    def explains(self, found: Array, wanted: Array, tolerance: Tolerance) -> bool:
        if found.dtype != wanted.dtype or found.ndim != wanted.ndim:
            return False
        if self._changes_shape or not found.shape == wanted.shape == self._still.shape:
            return self._changes_shape
        gaps = np.where(self._is_lost, 0, gaps_between(found, wanted))
        allowed = allowed_gaps(wanted, tolerance.relative)
        if (gaps <= allowed + _ELEMENT_FACTOR * self._largest).all():
            return True
        # A quantiser that rounds the other way moves other elements in each run, but about as far.
        if not (gaps <= allowed + _ELEMENT_FACTOR * self._largest.max(initial=0)).all():
            return False
        return root_mean_square(gaps) <= _MEAN_FACTOR * self._mean
