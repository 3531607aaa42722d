"""Runs the original model in a process of its own, since some inputs crash onnxruntime."""

from __future__ import annotations

import multiprocessing
import signal
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from torch_mlir_fixup.tools.check.feeds import Feed
from torch_mlir_fixup.tools.check.runners import Outputs, RunFailure, open_session, try_run


@cache
def _session(path: Path, data_dir: Path) -> Any:
    return open_session(path.read_bytes(), data_dir)


def _run(path: Path, data_dir: Path, feed: Feed) -> Outputs | RunFailure:
    session = _session(path, data_dir)
    outputs = try_run(session, feed)
    for info, array in zip(session.get_outputs(), [] if isinstance(outputs, RunFailure) else outputs):
        # A run that breaks the model's own signature is outside the promise.
        if info.shape and len(info.shape) != np.ndim(array):
            return RunFailure(f"output '{info.name}' has another rank than the model declares")
    return outputs


def _new_process() -> ProcessPoolExecutor:
    # Ctrl-C ends it with no traceback.
    context = multiprocessing.get_context("spawn")
    return ProcessPoolExecutor(1, context, signal.signal, (signal.SIGINT, signal.SIG_DFL))


class Original:
    def __init__(self, path: Path, data_dir: Path) -> None:
        self._model, self._process = (path, data_dir), _new_process()

    def run(self, feed: Feed) -> Outputs | RunFailure:
        try:
            return self._process.submit(_run, *self._model, feed).result()
        except BrokenProcessPool:
            self._process = _new_process()
            return RunFailure("onnxruntime crashed")

    def close(self) -> None:
        self._process.shutdown()
