"""The process that runs PyTorch. It answers the calls of `process.py` until its input ends."""

from __future__ import annotations

import os
import pickle
import signal
import sys
import traceback
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.facts.values import Array
from torch_mlir_fixup.tools.pytorch.archive import Kind
from torch_mlir_fixup.tools.pytorch.failures import reported_as
from torch_mlir_fixup.tools.pytorch.messages import Export, Feed, Request

if TYPE_CHECKING:
    from torch_mlir_fixup.tools.pytorch.program import Program


class Worker:
    def __init__(self, request: Request) -> None:
        self._request = request

    @cached_property
    def _program(self) -> Program:
        with reported_as("PyTorch is installed, but does not start"):
            from torch_mlir_fixup.tools.pytorch.exported import ExportedProgram
            from torch_mlir_fixup.tools.pytorch.scripted import ScriptedProgram
        if self._request.kind is Kind.TORCHSCRIPT:
            return ScriptedProgram(self._request)
        return ExportedProgram(self._request)

    def load(self) -> None:
        _ = self._program

    def run(self, feed: Feed) -> list[Array]:
        with reported_as("PyTorch fails"):
            return self._program.run(feed)

    def export(self, onnx_path: Path) -> Export:
        from torch_mlir_fixup.tools.pytorch.comparison import compare_export

        program = self._program
        notes = program.review()
        with reported_as("PyTorch fails on the example inputs"):
            wanted = program.run(program.examples)
            again = program.run(program.examples)
        with reported_as(f"PyTorch's exporter cannot write {self._request.path} as ONNX"):
            program.export(onnx_path, [f"output_{index}" for index in range(len(wanted))])
        notes += compare_export(onnx_path, program.examples, wanted, again)
        return Export(program.examples, notes)


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    if not os.environ.get("TORCH_MLIR_FIXUP_DEBUG"):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    worker = None
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        request, method, args = pickle.load(sys.stdin.buffer)
        worker = worker or Worker(request)
        try:
            answer = getattr(worker, method)(*args)
        except FixupError as error:
            answer = error
        except Exception as error:
            traceback.print_exc()
            answer = FixupError(
                f"internal error, please report it ({error!r}); TORCH_MLIR_FIXUP_DEBUG=1 shows where"
            )
        pickle.dump(answer, answers)
        answers.flush()


if __name__ == "__main__":
    serve()
