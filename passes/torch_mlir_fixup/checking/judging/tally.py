"""Sums up the comparisons of all runs, and keeps the first mismatch."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from torch_mlir_fixup.checking.inputs.feeds import Run, describe_feed, gives_one_name_two_sizes, has_shape
from torch_mlir_fixup.checking.judging.comparing import Difference, percent, tolerances, why_empty
from torch_mlir_fixup.checking.judging.judge import Judge
from torch_mlir_fixup.checking.running.runners import Crash, Outputs, RunFailure
from torch_mlir_fixup.ir.graph import Function


@dataclass(frozen=True)
class Mismatch:
    run: Run
    problem: str
    # The feed breaks the declared sizes, so a part that stops on it is not at fault.
    may_stop: bool
    # The repaired function, before any decomposition.
    function: Function


@dataclass
class _Output:
    name: str
    differences: list[Difference] = field(default_factory=list)
    other_shapes: int = 0
    empty: set[str] = field(default_factory=set)

    def line(self) -> str:
        if self.other_shapes:
            found = f"another type or shape in {self.other_shapes} runs"
        elif self.differences:
            found = f"largest difference {max(d.largest or 0 for d in self.differences):.3g}"
            if moved := [d for d in self.differences if d.movement]:
                worst = max(moved, key=lambda difference: difference.share)
                found += f"; {percent(worst.share)} of its root mean square"
                found += f", where rounding moves the original by {percent(worst.movement)}"
        elif self.empty:
            found = f"the comparison was empty: in every run it {' or '.join(sorted(self.empty))}"
        else:
            found = "not compared"
        return f"  output '{self.name}': {found}"


class Tally:
    """`share` is the user's tolerance."""

    def __init__(self, function: Function, judge: Judge, share: float | None = None) -> None:
        self._function, self._judge = function, judge
        self._tolerances = tolerances(function, share)
        self._outputs = [_Output(name) for name in function.output_names]
        self._set_aside: Counter[str] = Counter()
        self._rejected = self.compared = 0
        self.mismatch: Mismatch | None = None

    def lines(self) -> list[str]:
        lines = [output.line() for output in self._outputs]
        if self._rejected:
            lines.append(f"  {self._rejected} runs fail in the original, and give no numbers in the result")
        return lines + [f"  {count} runs set aside: {why}" for why, count in self._set_aside.items()]

    def add(self, run: Run, found: Outputs | RunFailure) -> None:
        if isinstance(run.wanted, RunFailure):
            self._add_rejected(run, found)
        elif isinstance(found, RunFailure):
            if isinstance(found, Crash) or not self._breaks_the_signature(run):
                self._note(run, f"the result fails for {describe_feed(run.feed)}: {found}")
            else:
                self._set_aside["they break the declared sizes, and the result stops with a message"] += 1
        elif len(found) != len(run.wanted):
            self._note(run, f"the result has {len(found)} outputs, not {len(run.wanted)}")
        else:
            self._add_outputs(run, found, run.wanted)

    def _add_rejected(self, run: Run, found: Outputs | RunFailure) -> None:
        inputs = describe_feed(run.feed)
        if isinstance(found, Crash):
            self._note(run, f"{found} for {inputs}, where the original stops with a message: {run.wanted}")
        elif isinstance(found, RunFailure) or (
            not all(array.size for array in run.feed.values()) and not any(array.size for array in found)
        ):
            self._rejected += 1
        else:
            self._note(
                run, f"the result returns numbers for {inputs}, where the original fails: {run.wanted}"
            )

    def _add_outputs(self, run: Run, found: Outputs, wanted: Outputs) -> None:
        verdict = self._judge.verdict(run, found, self._tolerances, is_final=bool(self.mismatch))
        if verdict.set_aside:
            self._set_aside[verdict.set_aside] += 1
            return
        self.compared += 1
        for output, difference, array in zip(self._outputs, verdict.differences, wanted):
            if difference.problem:
                problem = f"output '{output.name}' {difference.problem}, for {describe_feed(run.feed)}"
                self._note(run, problem, may_stop=self._breaks_the_signature(run))
            if difference.largest is None:
                output.other_shapes += 1
            elif not difference.problem and (why := why_empty(array)):
                output.empty.add(why)
            elif difference.problem or not run.is_extreme or not output.differences:
                # The rounding of huge numbers would hide the figure that tells something.
                output.differences.append(difference)

    def _note(self, run: Run, problem: str, may_stop: bool = False) -> None:
        self.mismatch = self.mismatch or Mismatch(run, problem, may_stop, self._function)

    def _breaks_the_signature(self, run: Run) -> bool:
        assert not isinstance(run.wanted, RunFailure)
        fits = all(map(has_shape, run.wanted, self._function.declared))
        return not fits or gives_one_name_two_sizes(run.feed, self._function)
