"""What the command made of a model, ready to run."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch_mlir_fixup.checking.inputs.feeds import Feed
from torch_mlir_fixup.checking.running.runners import Outputs, RunFailure, run_in_iree, run_with_coverage
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.ir.graph import Function, Program
from torch_mlir_fixup.limits import LOADING_SECONDS
from torch_mlir_fixup.options import CompileOptions
from torch_mlir_fixup.processes import Worker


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


def require_that_it_runs_here(options: CompileOptions) -> None:
    if not options.runs_iree or not options.iree_flags:
        return
    from torch_mlir_fixup.backends.iree.flags import gpu_of, processor_of

    way_out = "compile without --check and use --check-module on such a machine"
    if processor := processor_of(options.iree_flags):
        obstacle = processor.why_not_here()
    elif not (gpu := gpu_of(options.iree_flags)):
        # VMVX is IREE's interpreter, which runs on any CPU.
        is_interpreted = any(flag.endswith("backends=vmvx") for flag in options.iree_flags)
        obstacle = None if is_interpreted else "it is compiled for several devices"
        way_out = "compile a module for each"
    elif options.format != "vmfb":
        obstacle, way_out = "MLIR output holds none of our remedies for a GPU", "write a .vmfb"
    else:
        with closing(Worker("IREE")) as worker:
            obstacle = worker.call(f"{__name__}:_why_no_gpu", gpu.driver, seconds=LOADING_SECONDS)
    if obstacle:
        raise FixupError(
            f"--check cannot run the module here: {obstacle}\n"
            f"  way out: check without the flags that name the target, or {way_out}"
        )


def _why_no_gpu(driver: str) -> str | None:
    from torch_mlir_fixup.runtime.device import gpu_with

    try:
        gpu_with(driver)
    except FixupError as error:
        return str(error)
    return None


# Builds a `ModelProto` with the user's options, in a scratch folder.
Build = Callable[[Any, Path], Built]
