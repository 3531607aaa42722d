"""Python's side of the polls in a module's loops. They let `RunOptions.terminate` and Ctrl-C end a call."""

from __future__ import annotations

import time
import types
from collections.abc import Generator
from typing import Any

import iree.runtime as rt

from torch_mlir_fixup.runtime.description import FIRST_POLL, HOST_MODULE, POLL
from torch_mlir_fixup.runtime.options import raise_if_terminated

# A poll takes the GIL, and may wait 5 ms for it.
_SECONDS_BETWEEN_POLLS = 0.05
_MOST_TRIPS = 2**20


class Poller:
    """It serves one context, and none after a call has failed."""

    def __init__(self) -> None:
        self._run_options: Any = None
        self._start = 0.0
        # For each loop: when it last polled, and how many trips it was given.
        self._last_polls: dict[int, tuple[float, int]] = {}
        # What was raised in a poll. IREE keeps only its text.
        self.error: BaseException | None = None

    def module(self) -> Any:
        interface = rt.PyModuleInterface(HOST_MODULE, self._started_answers)
        interface.export(POLL, "0i_i", types.GeneratorType.send)
        return interface.create()

    def begin(self, run_options: Any) -> None:
        self._run_options, self._start = run_options, time.monotonic()
        self._last_polls.clear()

    def _started_answers(self, _: object) -> Generator[int, int, None]:
        next(answers := self._answers())
        return answers

    def _answers(self) -> Generator[int, int, None]:
        """A signal's handler runs as soon as Python resumes, which only in a generator is inside a `try`."""
        try:
            loop = yield 0
            while True:
                raise_if_terminated(self._run_options)
                loop = yield self._trips_until_the_next_poll(loop)
        except BaseException as error:
            self.error = error
            raise

    def _trips_until_the_next_poll(self, loop: int) -> int:
        now = time.monotonic()
        then, trips = self._last_polls.get(loop, (self._start, FIRST_POLL))
        trips = int(trips * _SECONDS_BETWEEN_POLLS / max(now - then, 1e-6))
        self._last_polls[loop] = now, (trips := min(max(trips, 1), _MOST_TRIPS))
        return trips
