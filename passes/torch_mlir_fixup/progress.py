"""Shows the stage that a command is in, and how long the command has run."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

# A log gets nothing from a short compile, and a sign of life from a long one.
QUIET_SECONDS, SECONDS_BETWEEN_LINES = 30.0, 30.0


def _elapsed(start: float) -> str:
    minutes, seconds = divmod(int(time.monotonic() - start), 60)
    return f"{minutes}:{seconds:02}"


@contextmanager
def _repeating(action: Callable[[], None], first: float, interval: float) -> Iterator[None]:
    is_over = threading.Event()

    def repeat() -> None:
        delay = first
        # The terminal or the pipe may have gone.
        with suppress(OSError):
            while not is_over.wait(delay):
                action()
                delay = interval

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()


@contextmanager
def plain_lines(stage: str, start: float) -> Iterator[None]:
    def show() -> None:
        print(f"[{_elapsed(start)}] {stage}", file=sys.stderr, flush=True)

    quiet = start + QUIET_SECONDS - time.monotonic()
    if quiet <= 0:
        show()
    with _repeating(show, quiet if quiet > 0 else SECONDS_BETWEEN_LINES, SECONDS_BETWEEN_LINES):
        yield


@contextmanager
def spinner(console: Any, stage: str, start: float) -> Iterator[None]:
    from rich.text import Text

    def text() -> Text:
        return Text.assemble(stage, (f" {_elapsed(start)}", "dim"))

    status = console.status(text())
    status.start()
    try:
        with _repeating(lambda: status.update(text()), 1, 1):
            yield
    finally:
        with suppress(OSError):
            status.stop()
