"""What runs in the process of PyTorch, which prints, may crash, and may never end a scripted loop."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from torch_mlir_fixup.facts.values import Array
from torch_mlir_fixup.frontends.pytorch.archive import Kind
from torch_mlir_fixup.frontends.pytorch.failures import reported_as
from torch_mlir_fixup.frontends.pytorch.messages import Export, Feed, Request

if TYPE_CHECKING:
    from torch_mlir_fixup.frontends.pytorch.program import Program


# A process serves one file.
_programs: dict[Path, Program] = {}


def _program(request: Request) -> Program:
    if request.path not in _programs:
        with reported_as("PyTorch is installed, but does not start"):
            reader = _reader(request.kind)
        _programs[request.path] = reader(request)
    return _programs[request.path]


def _reader(kind: Kind) -> Callable[[Request], Program]:
    """TorchScript needs no onnxscript."""
    if kind is Kind.TORCHSCRIPT:
        from torch_mlir_fixup.frontends.pytorch.scripted import ScriptedProgram

        return ScriptedProgram
    from torch_mlir_fixup.frontends.pytorch.exported import ExportedProgram

    return ExportedProgram


def load(request: Request) -> None:
    _program(request)


def run(request: Request, feed: Feed) -> list[Array]:
    with reported_as("PyTorch fails"):
        return _program(request).run(feed)


def export(request: Request, onnx_path: Path) -> Export:
    from torch_mlir_fixup.frontends.pytorch.comparison import compare_export

    program = _program(request)
    notes = program.review()
    with reported_as("PyTorch fails on the example inputs"):
        wanted = program.run(program.examples)
        again = program.run(program.examples)
    notes += program.export(onnx_path, [f"output_{index}" for index in range(len(wanted))])
    notes += compare_export(onnx_path, program.examples, wanted, again)
    return Export(program.examples, notes)
