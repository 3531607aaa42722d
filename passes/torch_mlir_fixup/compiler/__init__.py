"""The compiler as a library. Only the names in `__all__` are public."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from torch_mlir_fixup.compiler.compiled import Compiled
from torch_mlir_fixup.frontends.given import Given
from torch_mlir_fixup.listening import Listener
from torch_mlir_fixup.options import CompileOptions

if TYPE_CHECKING:
    from onnx import ModelProto

__all__ = ["Compiled", "check_module", "compile_model"]


def compile_model(
    model: str | os.PathLike[str] | bytes | ModelProto, *, listener: Listener | None = None, **options: Any
) -> Compiled:
    """Repair a model and compile it, as `torch-mlir-fixup` does. Raises `FixupError`.

    The options are the command's flags, and `format`, which is "vmfb", "mlir" or "onnx".
    """
    checked = CompileOptions.of(options)
    # A session that finds its module in the cache must not wait for these imports.
    from torch_mlir_fixup.compiler.job import run_job

    return run_job(Given.of(model), checked, listener or Listener())


def check_module(
    model: str | os.PathLike[str] | bytes | ModelProto,
    module: str | os.PathLike[str],
    *,
    parameters: str | os.PathLike[str] | None = None,
    listener: Listener | None = None,
    **options: Any,
) -> None:
    """Compare a `.vmfb` file with its model, as `--check-module` does. Raises `FixupError` if they differ.

    `parameters` is the archive of its external weights. The options are those of `compile_model`.
    """
    checked = CompileOptions.of(options | {"check": True, "format": "vmfb"})
    from torch_mlir_fixup.compiler.job import run_check

    archive = Path(parameters) if parameters else None
    run_check(Given.of(model), Path(module), archive, checked, listener or Listener())
