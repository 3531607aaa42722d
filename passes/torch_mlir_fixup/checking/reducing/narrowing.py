"""Narrows a mismatch down to a node and to a small part, by building and running parts of the model."""

from __future__ import annotations

import tempfile
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import onnx

from torch_mlir_fixup.checking.inputs.feeds import Feed
from torch_mlir_fixup.checking.judging.comparing import tolerance_by_name
from torch_mlir_fixup.checking.judging.judge import Judge
from torch_mlir_fixup.checking.judging.rounding import Rounding
from torch_mlir_fixup.checking.judging.tally import Mismatch
from torch_mlir_fixup.checking.reducing.cutting import Cutter
from torch_mlir_fixup.checking.running.built import Build
from torch_mlir_fixup.checking.running.original import OnnxOriginal
from torch_mlir_fixup.checking.running.runners import Outputs, RunFailure
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.frontends.source import Source
from torch_mlir_fixup.limits import MAX_CHECKED_PARTS


@dataclass(frozen=True)
class Part:
    nodes: list[int]
    model: onnx.ModelProto
    feed: Feed
    # The outputs that differ. If the run fails, that is all of them.
    wrong: list[str]


class Narrower:
    def __init__(
        self, source: Source, mismatch: Mismatch, original: OnnxOriginal, build: Build, share: float | None
    ) -> None:
        self._cutter, self._original, self._build = Cutter(source.model), original, build
        self._data_dir, self._share = source.data_dir, share
        # What the original computes on this feed, as far as it has been asked for.
        self._values = dict(mismatch.run.feed)
        self._mismatch = mismatch
        self._builds_left = MAX_CHECKED_PARTS

    def first_wrong(self) -> tuple[str, Part] | None:
        """Bisects for the shortest beginning of the model that goes wrong, and names its last node."""
        count = len(self._cutter.nodes)
        right, wrong, found = -1, count, None
        untried = list(range(count))
        while candidates := [index for index in untried if right < index < wrong]:
            untried.remove(last := candidates[(len(candidates) - 1) // 2])
            # A part that cannot be built tells nothing, and its neighbours are tried.
            if part := self._run(list(range(last + 1)), self._cutter.live_after(last)):
                if part.wrong:
                    wrong, found = last, part
                else:
                    right = last
        if not found:
            return None
        label = self._cutter.label(wrong)
        if right + 1 < wrong:
            label += f", or one from {self._cutter.label(right + 1)} on, where the model cannot be cut"
        return label, found

    def reduced(self, part: Part) -> Part:
        """Drops outputs, and then ever smaller runs of nodes, whose results become inputs."""
        self._builds_left = MAX_CHECKED_PARTS
        if len(part.model.graph.output) > 1:
            alone = (self._if_wrong(part.nodes, [name]) for name in reversed(part.wrong))
            part = next(filter(None, alone), part)
        outputs = [info.name for info in part.model.graph.output]
        length = len(part.nodes) - 1
        while length:
            removable = [i for i in part.nodes if set(self._cutter.nodes[i].output).isdisjoint(outputs)]
            for start in range(0, len(removable), length):
                rest = [index for index in part.nodes if index not in removable[start : start + length]]
                if len(rest) < len(part.nodes):
                    part = self._if_wrong(rest, outputs) or part
            length = min(length, len(part.nodes)) // 2
        return part

    def _if_wrong(self, nodes: list[int], outputs: list[str]) -> Part | None:
        part = self._run(nodes, outputs)
        return part if part and part.wrong else None

    def _run(self, nodes: list[int], outputs: list[str]) -> Part | None:
        if not self._builds_left:
            return None
        self._builds_left -= 1
        try:
            return self._built_and_compared(nodes, outputs)
        except FixupError:
            return None

    def _built_and_compared(self, nodes: list[int], outputs: list[str]) -> Part | None:
        self._compute(outputs)
        outputs = [name for name in outputs if name in self._values]
        nodes = self._cutter.needed_for(outputs, nodes)
        inputs = self._cutter.inputs_of(nodes)
        self._compute(inputs)
        if not outputs or not self._values.keys() >= set(inputs):
            return None
        model = self._cutter.part(nodes, outputs, self._values)
        feed = {name: self._values[name] for name in inputs}
        with tempfile.TemporaryDirectory(prefix="fixup-") as folder:
            built = self._build(model, Path(folder))
            [results] = built.run([feed], Path(folder))
            if isinstance(results, RunFailure):
                return None if self._mismatch.may_stop else Part(nodes, model, feed, outputs)
            return Part(nodes, model, feed, self._wrong_outputs(model, feed, results, Path(folder)))

    def _wrong_outputs(self, part: onnx.ModelProto, feed: Feed, found: Outputs, folder: Path) -> list[str]:
        """A part is judged as the whole was, so that a quantiser is not blamed for its rounding."""
        function, names = self._mismatch.function, [info.name for info in part.graph.output]
        run = replace(self._mismatch.run, feed=feed, wanted=[self._values[name] for name in names])
        tolerances = [tolerance_by_name(function, name, self._values[name], self._share) for name in names]
        with closing(Rounding(part, function, self._data_dir, folder, run.is_made_up)) as rounding:
            verdict = Judge(rounding.runs).verdict(run, found, tolerances)
        differences = [] if verdict.set_aside else verdict.differences
        return [name for name, difference in zip(names, differences) if difference.problem]

    def _compute(self, names: list[str]) -> None:
        """Adds those of them to the values that are tensors."""
        made = {name for node in self._cutter.nodes for name in node.output}
        if missing := [name for name in names if name in made and name not in self._values]:
            nodes = self._cutter.needed_for(missing, range(len(self._cutter.nodes)))
            feed = {
                name: self._values[name] for name in self._cutter.inputs_of(nodes) if name in self._values
            }
            found = self._original.run_part(self._cutter.part(nodes, missing, {}), feed)
            if not isinstance(found, RunFailure):
                self._values.update(found)
