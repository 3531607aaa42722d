"""How a compile reports its progress. The command prints it, and by default a program gets nothing."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from torch_mlir_fixup.passes.framework.report import Report


class Listener:
    def stage(self, what: str) -> AbstractContextManager[Any]:
        """Surrounds a step that may take long."""
        return nullcontext()

    def will_read(self, data_files: list[Path]) -> None:
        """The files that hold the model's external data, before any work is done."""

    def show(self, report: Report, flags_are_applied: bool = False) -> None:
        """The model is repaired."""

    def say(self, lines: Iterable[str]) -> None:
        pass

    def warn(self, risk: str) -> None:
        """The module may be wrong."""
