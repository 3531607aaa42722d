"""Python's collector of cycles, while a graph is being built."""

from __future__ import annotations

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_OBJECTS_BETWEEN_COLLECTIONS = 1_000_000
_SETTER = threading.Lock()


@contextmanager
def seldom_collected() -> Iterator[None]:
    """A graph is one big cycle that lives to the end, and to search it for garbage takes a third of a repair.

    The setting is the whole process's, so of several threads only the first changes and restores it.
    """
    if not _SETTER.acquire(blocking=False):
        yield
        return
    young, *older = gc.get_threshold()
    try:
        # A program that has set it to 0 wants no collections.
        gc.set_threshold(young and max(young, _OBJECTS_BETWEEN_COLLECTIONS), *older)
        yield
    finally:
        gc.set_threshold(young, *older)
        _SETTER.release()
