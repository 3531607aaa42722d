"""`--check`: runs the original and the result on the same inputs, and compares them."""

from __future__ import annotations

from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from torch_mlir_fixup.checking.inputs.feeds import Feed, Run, fitted, has_shape
from torch_mlir_fixup.checking.inputs.search import Search
from torch_mlir_fixup.checking.judging.judge import Judge
from torch_mlir_fixup.checking.judging.rounding import Rounding
from torch_mlir_fixup.checking.judging.tally import Mismatch, Tally
from torch_mlir_fixup.checking.reducing.explaining import narrow_down, save_inputs
from torch_mlir_fixup.checking.running.built import Build, Built
from torch_mlir_fixup.checking.running.original import OnnxOriginal
from torch_mlir_fixup.checking.running.runners import Outputs, RunFailure, run_with_coverage
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.extras import need
from torch_mlir_fixup.frontends.npz import read_feed
from torch_mlir_fixup.frontends.source import Source
from torch_mlir_fixup.ir.graph import Function, Program
from torch_mlir_fixup.ir.types import TensorType
from torch_mlir_fixup.listening import Listener
from torch_mlir_fixup.options import CompileOptions

__all__ = ["Built", "Checker"]


class _Expectations:
    """Asks the original what a feed must give."""

    def __init__(self, original: Any, function: Function) -> None:
        self._original, self._function = original, function
        self.first_error = ""

    def of(self, feed: Feed) -> Outputs | RunFailure:
        found = self._outputs(feed)
        if isinstance(found, RunFailure):
            self.first_error = self.first_error or found
        return found

    def _outputs(self, feed: Feed) -> Outputs | RunFailure:
        outputs = self._original.run(_frozen(self._function) | feed)
        if isinstance(outputs, str):
            return outputs if isinstance(outputs, RunFailure) else RunFailure(outputs)
        for name, declared, array in zip(self._function.output_names, self._function.declared, outputs):
            # A run that breaks the model's own signature is outside the promise.
            if isinstance(declared, TensorType) and declared.shape and len(declared.shape) != np.ndim(array):
                return RunFailure(f"output '{name}' has another rank than the model declares")
        return list(map(np.asarray, outputs))


class Checker:
    """`find_inputs` comes before the compile, so that a model that cannot be checked costs none."""

    def __init__(self, options: CompileOptions, source: Source, listener: Listener, folder: Path) -> None:
        if source.is_mlir:
            raise FixupError("--check runs the original in onnxruntime, so it needs an ONNX input")
        iree = ["iree", "iree.compiler", "iree.runtime"] if options.runs_iree else []
        need("--check", "check", "onnxruntime", *iree)
        self._options, self._source, self._listener, self._folder = options, source, listener, folder
        self._given = {path: read_feed(path) for path in options.check_inputs}
        self._runs: list[Run] = []
        self._is_onnx = True

    def find_inputs(self, repaired: Program) -> None:
        """`repaired` still has the ONNX Ifs and Loops to steer."""
        [function], source, options = repaired.functions, self._source, self._options
        original = source.original()
        self._is_onnx = original is None
        with (
            closing(original or self._onnx_original(is_patient=bool(self._given))) as running,
            self._listener.stage("Running the original"),
        ):
            expected = _Expectations(running, function)
            feeds = [fitted(feed, function, path) for path, feed in self._given.items()]
            runs = [Run(feed, expected.of(feed)) for feed in feeds or _fitting_examples(source, function)]
            self._runs = [run for run in runs if not run.is_rejected]
            made_up = [] if self._given else Search(repaired, expected.of, options.strict).runs()
        # Only these results have the checks that make them fail where the original does.
        has_guards = options.runs_iree and not options.strict and options.to not in ("tosa", "stablehlo")
        self._runs += [run for run in made_up if has_guards or not run.is_rejected]
        if not self._runs:
            raise _compared_nothing(f"the original ran on none of the inputs ({expected.first_error})")

    def compare(self, repaired: Program, built: Built, build: Build | None) -> None:
        """Raises `FixupError` unless all is equal. With `build`, it names the first node that differs."""
        [function], runs = repaired.functions, self._runs
        with ExitStack() as running, self._listener.stage("Checking"):
            tally = Tally(function, self._judge(function, running), self._options.tolerance)
            for run, found in zip(runs, built.run([run.feed for run in runs], self._folder)):
                tally.add(run, found)
            lines = [
                f"check: {len(runs)} runs in {'IREE' if built.compiled else 'onnxruntime'}",
                *tally.lines(),
            ]
            if len(runs) < len(self._given):
                lines.append(f"  {len(self._given) - len(runs)} input files skipped: the original fails")
            lines += _coverage(repaired, [run.feed for run in runs if not run.is_rejected], self._folder)
        self._listener.say(lines)
        if tally.mismatch:
            raise FixupError("\n  ".join(self._explained(tally.mismatch, build)))
        if not tally.compared:
            raise _compared_nothing("every run was set aside")
        if self._options.reduce:
            self._listener.say([f"  nothing differs, so {self._options.reduce} is not written"])

    def _onnx_original(self, is_patient: bool = True) -> OnnxOriginal:
        return OnnxOriginal(self._source.model, self._source.data_dir, self._folder, is_patient)

    def _judge(self, function: Function, running: ExitStack) -> Judge:
        source, frozen = self._source, _frozen(function)
        rounding = Rounding(source.model, function, source.data_dir, self._folder, is_lenient=not self._given)
        running.callback(rounding.close)
        if self._is_onnx:
            return Judge(lambda feed: rounding.runs(frozen | feed))
        export = running.enter_context(closing(self._onnx_original()))
        return Judge(lambda feed: rounding.runs(frozen | feed), lambda feed: export.run(frozen | feed))

    def _explained(self, mismatch: Mismatch, build: Build | None) -> list[str]:
        options, run = self._options, mismatch.run
        message = [f"--check found a mismatch: {mismatch.problem}"]
        if options.mismatch_inputs:
            message.append(save_inputs(run.feed, options.mismatch_inputs))
        if run.is_rejected:
            return message + [f"no output differs, so {options.reduce} is not written"] * bool(options.reduce)
        if not build:
            return [*message, "--reduce FILE.onnx compiles parts of the model, to find the node"]
        mismatch = replace(mismatch, run=replace(run, feed=_frozen(mismatch.function) | run.feed))
        with self._listener.stage("Found a mismatch; looking for the first node that differs"):
            return [*message, *narrow_down(self._source, mismatch, build, options, self._folder)]


def _frozen(function: Function) -> Feed:
    return {name: array for name, array in function.frozen.items() if array is not None}


def _fitting_examples(source: Source, function: Function) -> list[Feed]:
    """An assumption may rule out an example."""
    args = function.body.args
    return [
        {arg.name: feed[arg.name] for arg in args}
        for feed in source.example_feeds()
        if all(arg.name in feed and has_shape(feed[arg.name], arg.type) for arg in args)
    ]


def _coverage(repaired: Program, feeds: list[Feed], folder: Path) -> list[str]:
    if not repaired.functions[0].contains("onnx.If"):
        return []
    try:
        _, unreached = run_with_coverage(repaired, feeds, folder)
    except FixupError:
        return ["  which branches were reached is unknown: onnxruntime rejects the repaired model"]
    return [f"  no input reached {branch}" for branch in unreached]


def _compared_nothing(why: str) -> FixupError:
    return FixupError(
        f"--check compared nothing: {why}; give inputs that it takes with --check-inputs FILE.npz"
    )
