"""The compiler as a library. Only the names in `__all__` are public."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from torch_mlir_fixup.compiler.compiled import Compiled
from torch_mlir_fixup.frontends.given import Given
from torch_mlir_fixup.listening import Listener
from torch_mlir_fixup.options import CompileOptions

if TYPE_CHECKING:
    from onnx import ModelProto

__all__ = ["Compiled", "compile_model"]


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
