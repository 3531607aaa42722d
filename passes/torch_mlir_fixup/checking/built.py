"""What the command made of a model, ready to run."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch_mlir_fixup.checking.feeds import Feed
from torch_mlir_fixup.checking.runners import Outputs, RunFailure, run_in_iree, run_with_coverage
from torch_mlir_fixup.ir.graph import Function, Program


@dataclass(frozen=True)
class Built:
    """Without a compiled module, the program runs as ONNX in onnxruntime."""

    program: Program
    compiled: Path | None
    # An archive that the compiled module reads under this scope.
    parameters: Path | None = None
    scope: str = ""

    @property
    def function(self) -> Function:
        return self.program.functions[0]

    def run(self, feeds: list[Feed], folder: Path) -> list[Outputs | RunFailure]:
        # A frozen input has left the signature.
        feeds = [{arg.name: feed[arg.name] for arg in self.function.body.args} for feed in feeds]
        if self.compiled:
            return run_in_iree(self.compiled, feeds, self.parameters, self.scope)
        return run_with_coverage(self.program, feeds, folder)[0]


# Builds a `ModelProto` with the user's options, in a scratch folder.
Build = Callable[[Any, Path], Built]
