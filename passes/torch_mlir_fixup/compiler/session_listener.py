"""How a session tells of a compile: through `logging`, and with a spinner on a terminal."""

from __future__ import annotations

import logging
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from torch_mlir_fixup.files import printable
from torch_mlir_fixup.listening import Listener
from torch_mlir_fixup.progress import spinner

LOG = logging.getLogger("torch_mlir_fixup")


class SessionListener(Listener):
    def __init__(self, model_name: str) -> None:
        self._name, self._start = printable(model_name), time.monotonic()
        self.risks: list[str] = []

    @contextmanager
    def stage(self, what: str) -> Iterator[None]:
        text = f"torch-mlir-fixup, {self._name}: {printable(what)}"
        LOG.info("%s: %s", self._name, printable(what))
        # Two spinners would write over each other.
        if sys.stderr and sys.stderr.isatty() and threading.current_thread() is threading.main_thread():
            from rich.console import Console

            with spinner(Console(stderr=True), text, self._start):
                yield
        else:
            yield

    def begin(self) -> None:
        LOG.info("%s is not in the cache, and is compiled now. That can take minutes", self._name)

    def end(self) -> None:
        LOG.info("%s: compiled in %.0f s", self._name, time.monotonic() - self._start)

    def warn(self, risk: str) -> None:
        self.risks.append(risk)
