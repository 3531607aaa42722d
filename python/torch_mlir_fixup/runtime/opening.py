"""Opens a compiled module for a session."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.extras import need
from torch_mlir_fixup.files import archive_beside
from torch_mlir_fixup.runtime.description import Port
from torch_mlir_fixup.runtime.feeds import listed
from torch_mlir_fixup.runtime.options import Overrides
from torch_mlir_fixup.runtime.probing import overrides_in
from torch_mlir_fixup.runtime.running import ModuleRunner, Runner

# As in pyproject.toml. Modules and IREE's Python interface both change between its minor releases.
IREE_RELEASE = "3.14"
# A module is also a zip archive.
_MODULE_MAGIC = b"PK\x03\x04"


def require_irees_runtime() -> None:
    need("InferenceSession", "iree", "iree", "iree.runtime")
    from iree._runtime_libs.version import VERSION

    if not VERSION.startswith(f"{IREE_RELEASE}."):
        raise FixupError(
            f"a session needs version {IREE_RELEASE} of IREE's runtime, and {VERSION} is installed: "
            f'run `pip install "iree-base-runtime=={IREE_RELEASE}.*"`'
        )


def is_a_module(model: Any) -> bool:
    if isinstance(model, bytes):
        return model.startswith(_MODULE_MAGIC)
    return isinstance(model, str | os.PathLike) and Path(model).suffix.lower() == ".vmfb"


def open_module(
    source: str | os.PathLike[str] | bytes,
    sess_options: Any,
    threads: int,
    parameters: str | os.PathLike[str] | None,
    scope: str = "model",
) -> Runner:
    from torch_mlir_fixup.runtime.module import Module

    content = source if isinstance(source, bytes) else Path(source)
    archive = Path(parameters) if parameters else None
    if not archive and isinstance(content, Path) and archive_beside(content).exists():
        archive = archive_beside(content)
    runner = ModuleRunner(Module(content, threads, archive, scope))
    overrides, description = overrides_in(sess_options, runner.description), runner.description
    if overrides.weights:
        raise FixupError(
            f"a compiled module keeps its weights, so add_initializer and add_external_initializers cannot "
            f"replace {listed(overrides.weights)}\n  way out: open the ONNX model instead"
        )
    runner.description = replace(
        description, inputs=[narrowed(port, overrides) for port in description.inputs]
    )
    return runner


def narrowed(port: Port, overrides: Overrides) -> Port:
    """With the sizes that free-dimension overrides fix."""
    if port.shape is None:
        return port
    shape = []
    for size, denotation in zip(port.shape, port.denotations or [""] * len(port.shape)):
        by_name = overrides.sizes_by_name.get(size) if isinstance(size, str) else None
        fixed = {size if isinstance(size, int) else by_name, overrides.sizes_by_denotation.get(denotation)}
        fixed.discard(None)
        if len(fixed) > 1:
            raise FixupError(f"the free-dimension overrides contradict the shape of input '{port.name}'")
        shape.append(fixed.pop() if fixed else size)
    return replace(port, shape=shape)
