"""PyTorch files as input, through PyTorch's own loader and ONNX exporter.

Only `worker.py` and what it imports use PyTorch, and they run in another process.
"""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.extras import need
from torch_mlir_fixup.facts.values import Array
from torch_mlir_fixup.frontends.pytorch.archive import Kind, identify
from torch_mlir_fixup.frontends.pytorch.messages import Export, Feed, Request
from torch_mlir_fixup.limits import CHECK_SECONDS_PER_RUN, PYTORCH_EXPORT_SECONDS
from torch_mlir_fixup.passes.framework.assumptions import parse_shape
from torch_mlir_fixup.processes import ChildFailure, Worker


class PyTorchProcess:
    def __init__(self, request: Request) -> None:
        self._request, self._worker = request, Worker("PyTorch")

    def call(self, function: str, *args: object, seconds: float) -> Any:
        """The result of a function of `worker.py`. Any failure is a `FixupError`."""
        try:
            return self._worker.call(f"{__name__}.worker:{function}", self._request, *args, seconds=seconds)
        except ChildFailure as failure:
            raise FixupError(f"{failure} on {self._request.path}") from None

    def close(self) -> None:
        self._worker.close()


class PyTorchFile:
    def __init__(self, path: Path, examples: Feed | None, input_shapes: Mapping[str, Any]) -> None:
        kind = identify(path)
        exporter_needs = ["onnxscript"] if kind is Kind.EXPORTED else []
        need(f"reading {path.name}", "torch", "torch", "onnxruntime", *exporter_needs)
        shapes = {
            name: parse_shape(text, f"--input-shape {name}={text}") for name, text in input_shapes.items()
        }
        self._request = Request(path, kind, examples, shapes)

    def export(self, onnx_path: Path) -> Export:
        """Write the ONNX model. Raises unless it equals PyTorch on the example inputs."""
        with closing(PyTorchProcess(self._request)) as process:
            export: Export = process.call("export", onnx_path, seconds=PYTORCH_EXPORT_SECONDS)
        return export

    def original(self) -> Original:
        return Original(PyTorchProcess(self._request))


class Original:
    """The program as PyTorch runs it."""

    def __init__(self, process: PyTorchProcess) -> None:
        self._process = process

    def run(self, feed: Feed) -> list[Array] | str:
        """The outputs, or why there are none."""
        try:
            # Loading is no part of a run, so it has a limit of its own.
            self._process.call("load", seconds=PYTORCH_EXPORT_SECONDS)
            outputs: list[Array] = self._process.call("run", feed, seconds=CHECK_SECONDS_PER_RUN)
        except FixupError as error:
            return str(error)
        return outputs

    def close(self) -> None:
        self._process.close()
