"""Runs the original model in a process of its own, since some inputs crash onnxruntime."""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from torch_mlir_fixup.checking.inputs.feeds import Feed
from torch_mlir_fixup.checking.running.runners import Outputs, RunFailure, open_session, run_session, try_run
from torch_mlir_fixup.limits import CHECK_SECONDS_PER_RUN, LOADING_SECONDS
from torch_mlir_fixup.onnx_io.classical import without_maps
from torch_mlir_fixup.processes import ChildFailure, Worker

_T = TypeVar("_T")
_SERIALS = itertools.count()
# Made-up inputs can keep a loop from ever ending, so a run gets only so much longer than the slowest so far.
_PATIENCE, _LEAST_SECONDS, _FIRST_SECONDS = 100, 2, 15


@lru_cache(maxsize=1)
def _session(path: Path, data_dir: Path, flushes: bool) -> Any:
    return open_session(path.read_bytes(), data_dir, flushes=flushes)


def _timed_outputs(
    path: Path, data_dir: Path, flushes: bool, feed: Feed, seconds: float
) -> tuple[Outputs | RunFailure, float]:
    session, start = _session(path, data_dir, flushes), time.monotonic()
    return try_run(session, feed, seconds), time.monotonic() - start


def _tensors(model: bytes, data_dir: Path, feed: Feed) -> Feed | RunFailure:
    session = open_session(model, data_dir)
    outputs = run_session(session, feed)
    if isinstance(outputs, RunFailure):
        return outputs
    named = zip(session.get_outputs(), outputs)
    return {info.name: output for info, output in named if isinstance(output, np.ndarray)}


class OnnxOriginal:
    """A model that no pass and no decomposition has touched."""

    def __init__(
        self, model: Any, data_dir: Path, folder: Path, is_patient: bool = True, flushes: bool = False
    ) -> None:
        self._flushes = flushes
        self._is_patient, self._slowest = is_patient, 0.0
        self._seconds: float = CHECK_SECONDS_PER_RUN if is_patient else _FIRST_SECONDS
        self._path, self._data_dir = folder / f"original-{next(_SERIALS)}.onnx", data_dir
        self._path.write_bytes(without_maps(model).SerializeToString())
        self._worker = Worker("onnxruntime")

    def run(self, feed: Feed) -> Outputs | RunFailure:
        answer = self._ask(_timed_outputs, self._path, self._data_dir, self._flushes, feed, self._seconds)
        if isinstance(answer, RunFailure):
            return answer
        outputs, seconds = answer
        if not self._is_patient and not isinstance(outputs, RunFailure):
            self._slowest = max(self._slowest, seconds)
            self._seconds = min(max(_PATIENCE * self._slowest, _LEAST_SECONDS), CHECK_SECONDS_PER_RUN)
        return outputs

    def run_part(self, part: Any, feed: Feed) -> Feed | RunFailure:
        """Those outputs of a part of the model that are tensors, by name."""
        return self._ask(_tensors, part.SerializeToString(), self._data_dir, feed)

    def _ask(self, question: Callable[..., _T], *arguments: object) -> _T | RunFailure:
        function = f"{question.__module__}:{question.__name__}"
        try:
            answer: _T = self._worker.call(function, *arguments, seconds=LOADING_SECONDS)
        except ChildFailure as failure:
            return RunFailure(failure)
        return answer

    def close(self) -> None:
        self._worker.close()
        self._path.unlink(missing_ok=True)
