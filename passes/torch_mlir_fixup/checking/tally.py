"""Sums up the comparisons of all runs, and keeps the first mismatch."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from torch_mlir_fixup.checking.comparing import Difference, compare, tolerances, why_empty
from torch_mlir_fixup.checking.feeds import Feed, describe_feed, gives_one_name_two_sizes, has_shape
from torch_mlir_fixup.checking.runners import Crash, Outputs, RunFailure
from torch_mlir_fixup.ir.graph import Function

_NUDGE_ULPS = 4
# How many times further than the nudged original a result may stray.
_NOISE_FACTOR = 10


@dataclass(frozen=True)
class Mismatch:
    feed: Feed
    problem: str
    # The feed breaks the declared sizes, so a part that stops on it is not at fault.
    may_stop: bool
    # The repaired function, before any decomposition.
    function: Function


@dataclass
class _Output:
    name: str
    gaps: list[float] = field(default_factory=list)
    other_shapes: int = 0
    empty: set[str] = field(default_factory=set)

    def line(self) -> str:
        if self.other_shapes:
            found = f"another type or shape in {self.other_shapes} runs"
        elif self.gaps:
            found = f"largest difference {max(self.gaps):.3g}"
        elif self.empty:
            found = f"the comparison was empty: in every run it {' or '.join(sorted(self.empty))}"
        else:
            found = "not compared"
        return f"  output '{self.name}': {found}"


class Tally:
    """`rerun` runs the original, and returns None where that fails."""

    def __init__(self, function: Function, rerun: Callable[[Feed], Outputs | None]) -> None:
        self._function, self._rerun = function, rerun
        self._tolerances = tolerances(function)
        self._outputs = [_Output(name) for name in function.output_names]
        self._set_aside: Counter[str] = Counter()
        self.compared = 0
        self.mismatch: Mismatch | None = None

    def lines(self) -> list[str]:
        aside = [f"  {count} runs set aside: {why}" for why, count in self._set_aside.items()]
        return [output.line() for output in self._outputs] + aside

    def add(self, feed: Feed, found: Outputs | RunFailure, wanted: Outputs) -> None:
        if isinstance(found, RunFailure):
            if isinstance(found, Crash) or not self._breaks_the_signature(feed, wanted):
                self._note(feed, f"the result fails for {describe_feed(feed)}: {found}")
            else:
                self._set_aside["they break the declared sizes, and the result stops with a message"] += 1
            return
        if len(found) != len(wanted):
            self._note(feed, f"the result has {len(found)} outputs, not {len(wanted)}")
            return
        differences = list(map(compare, found, wanted, self._tolerances))
        if any(d.problem for d in differences) and self._is_noise(feed, wanted, differences):
            self._set_aside["rounding their inputs changes the original as much as the result differs"] += 1
            return
        self.compared += 1
        for output, difference, array in zip(self._outputs, differences, wanted):
            if difference.problem:
                problem = f"output '{output.name}' {difference.problem}, for {describe_feed(feed)}"
                self._note(feed, problem, may_stop=self._breaks_the_signature(feed, wanted))
            if difference.largest is None:
                output.other_shapes += 1
            elif not difference.problem and (why := why_empty(array)):
                output.empty.add(why)
            else:
                output.gaps.append(difference.largest)

    def _note(self, feed: Feed, problem: str, may_stop: bool = False) -> None:
        self.mismatch = self.mismatch or Mismatch(feed, problem, may_stop, self._function)

    def _breaks_the_signature(self, feed: Feed, wanted: Outputs) -> bool:
        fits = all(map(has_shape, wanted, self._function.declared))
        return not fits or gives_one_name_two_sizes(feed, self._function)

    def _is_noise(self, feed: Feed, wanted: Outputs, differences: list[Difference]) -> bool:
        """Whether the original is itself unstable here, as near a tie or in a chaotic loop."""
        if self.mismatch or not (nudged := self._rerun(_nudged(feed))):
            return False
        for difference, noise in zip(differences, map(compare, nudged, wanted, self._tolerances)):
            if not difference.problem:
                continue
            if not noise.problem or difference.largest is None or noise.largest is None:
                return False
            if difference.largest > _NOISE_FACTOR * noise.largest:
                return False
        return True


def _nudged(feed: Feed) -> Feed:
    rng, nudged = np.random.default_rng(0), dict(feed)
    for name, array in feed.items():
        # Whole numbers are exact, and a tie between them is a case that must be right.
        if array.dtype.kind == "f" and (array != np.round(array)).any():
            steps = rng.choice([-_NUDGE_ULPS, _NUDGE_ULPS], array.shape) * np.finfo(array.dtype).eps
            nudged[name] = np.asarray(array * (1 + steps), array.dtype)
    return nudged
