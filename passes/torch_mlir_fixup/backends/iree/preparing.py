"""What a program needs before it is written for our own run of IREE."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from pathlib import Path

from torch_mlir_fixup.backends.iree import NO_CONST_EVAL
from torch_mlir_fixup.backends.iree.calling import call_kernels
from torch_mlir_fixup.backends.iree.hosting import serve_a_session
from torch_mlir_fixup.backends.iree.parameters import Parameters
from torch_mlir_fixup.devices.gpus import Gpu
from torch_mlir_fixup.ir.graph import Program
from torch_mlir_fixup.limits import MOST_EMBEDDED_BYTES, MOST_GROWTH_OF_WEIGHTS

_SCOPE = "fixup.weights"
_FEWEST_ELEMENTS = 2**14
_SCRIPT = Path(__file__).resolve().with_name("keep_subnormals.mlir")
# IREE's other interpreter, which caches a script, deadlocks on this one if it has threads.
_KEEP_SUBNORMALS = (
    "--iree-hal-preprocess-executables-with="
    f'builtin.module(iree-preprocessing-transform-interpreter{{transform-spec-path="{_SCRIPT}"}})'
)
# No ONNX op is left for IREE to lower.
_ALWAYS = (_KEEP_SUBNORMALS, "--iree-input-type=torch")


class Preparation:
    """Edits the program, which is not written yet, so that it suits IREE.

    If it `may_archive`, weights that IREE would need gigabytes to embed stay in a file beside the module.
    """

    def __init__(
        self,
        program: Program,
        unfused: Collection[str],
        gpu: Gpu | None,
        keeps_weights: bool,
        may_archive: bool,
    ) -> None:
        self.functions = call_kernels(program, unfused, gpu) + "\n" + serve_a_session(program)
        self.weights = Parameters(_SCOPE, _FEWEST_ELEMENTS, are_imported=True)
        if keeps_weights:
            self.weights.take_from(program)
        self.has_archive = may_archive and self.weights.size() > MOST_EMBEDDED_BYTES

    def flags(self, path: Path) -> Sequence[str]:
        """Large weights go round torch-mlir and the text of the module, in the file `path`."""
        if not self.weights.names:
            return _ALWAYS
        self.weights.save_one_by_one(path)
        # It would store what it computes of the weights beside them. The module does that when it loads.
        flags = [*_ALWAYS, NO_CONST_EVAL]
        flags.append(f"--iree-opt-const-expr-max-size-increase-threshold={MOST_GROWTH_OF_WEIGHTS}")
        if not self.has_archive:
            flags += [
                f"--iree-parameter-import={_SCOPE}={path}",
                f"--iree-parameter-import-maximum-size={2**62}",
            ]
        return flags
