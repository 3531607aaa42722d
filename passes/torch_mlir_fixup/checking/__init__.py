"""`--check`: runs the original and the result on the same inputs, and compares them."""

from __future__ import annotations

from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from torch_mlir_fixup.checking.built import Build, Built
from torch_mlir_fixup.checking.explaining import narrow_down, save_inputs
from torch_mlir_fixup.checking.feeds import Feed, fitted, has_shape
from torch_mlir_fixup.checking.original import OnnxOriginal
from torch_mlir_fixup.checking.runners import Outputs, run_with_coverage
from torch_mlir_fixup.checking.search import Search
from torch_mlir_fixup.checking.tally import Tally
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
        self.frozen = {name: array for name, array in function.frozen.items() if array is not None}
        self.last_error = ""

    def of(self, feed: Feed) -> Outputs | None:
        outputs = self._original.run(self.frozen | feed)
        if isinstance(outputs, str):
            self.last_error = outputs
            return None
        for name, declared, array in zip(self._function.output_names, self._function.declared, outputs):
            # A run that breaks the model's own signature is outside the promise.
            if isinstance(declared, TensorType) and declared.shape and len(declared.shape) != np.ndim(array):
                self.last_error = f"output '{name}' has another rank than the model declares"
                return None
        return list(map(np.asarray, outputs))


class Checker:
    def __init__(self, options: CompileOptions, source: Source, listener: Listener) -> None:
        if source.is_mlir:
            raise FixupError("--check runs the original in onnxruntime, so it needs an ONNX input")
        iree = ["iree", "iree.compiler", "iree.runtime"] if options.runs_iree else []
        need("--check", "check", "onnxruntime", *iree)
        self._options, self._source, self._listener = options, source, listener
        self._given = {path: read_feed(path) for path in options.check_inputs}

    def run(self, repaired: Program, built: Built, build: Build, folder: Path) -> None:
        """Raises `FixupError` unless all is equal. `repaired` still has the ONNX Ifs and Loops to steer."""
        [function] = repaired.functions
        source = self._source
        original = source.original() or OnnxOriginal(
            source.model, source.data_dir, folder, is_patient=bool(self._given)
        )
        with closing(original), self._listener.stage("Checking"):
            expected = _Expectations(original, function)
            runs = self._runs(function, expected)
            feeds = [feed for feed, _ in runs]
            tally = Tally(function, expected.of)
            for (feed, wanted), found in zip(runs, built.run(feeds, folder)):
                tally.add(feed, found, wanted)
            lines = [
                f"check: {len(runs)} runs in {'IREE' if built.compiled else 'onnxruntime'}",
                *tally.lines(),
            ]
            if len(runs) < len(self._given):
                lines.append(f"  {len(self._given) - len(runs)} input files skipped: the original fails")
            lines += _coverage(repaired, feeds, folder)
        self._listener.say(lines)
        if mismatch := tally.mismatch:
            message = [f"--check found a mismatch: {mismatch.problem}"]
            if self._options.mismatch_inputs:
                message.append(save_inputs(mismatch.feed, self._options.mismatch_inputs))
            mismatch = replace(mismatch, feed=expected.frozen | mismatch.feed)
            with self._listener.stage("Found a mismatch; looking for the first node that differs"):
                message += narrow_down(source, mismatch, build, self._options.reduce, folder)
            raise FixupError("\n  ".join(message))
        if not tally.compared:
            raise _compared_nothing("every run was set aside")
        if self._options.reduce:
            self._listener.say([f"  nothing differs, so {self._options.reduce} is not written"])

    def _runs(self, function: Function, expected: _Expectations) -> list[tuple[Feed, Outputs]]:
        feeds = [fitted(feed, function, path) for path, feed in self._given.items()]
        if not self._given:
            feeds = _fitting_examples(self._source, function)
        runs = [(feed, wanted) for feed in feeds if (wanted := expected.of(feed)) is not None]
        if not self._given:
            runs += Search(function, expected.of, trusts_names=self._options.strict).runs()
        if not runs:
            raise _compared_nothing(f"the original ran on none of the inputs ({expected.last_error})")
        return runs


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
