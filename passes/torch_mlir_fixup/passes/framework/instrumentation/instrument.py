"""What the runner calls around a pass, and around each of its stages."""

from __future__ import annotations

from contextlib import AbstractContextManager
from typing import Any, Protocol

from torch_mlir_fixup.passes.framework.stages import Stage
from torch_mlir_fixup.passes.framework.unit import Unit


class Instrument(Protocol):
    """Like MLIR's `PassInstrumentation`. It changes neither the module nor the graphs."""

    def around_pass(self, flag: str, module: Any) -> AbstractContextManager[None]: ...

    def around_stage(self, stage: Stage, unit: Unit) -> AbstractContextManager[None]: ...


def banner(title: str) -> str:
    """The head of a report, as MLIR prints it."""
    rule = "===" + "-" * 73 + "==="
    heading = f"... {title} ..."
    return f"{rule}\n{' ' * ((80 - len(heading)) // 2)}{heading}\n{rule}\n"
