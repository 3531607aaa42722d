"""What a program needs before it is written for our own run of IREE."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from pathlib import Path

from torch_mlir_fixup.backends.iree.calling import call_kernels
from torch_mlir_fixup.backends.iree.parameters import Parameters
from torch_mlir_fixup.ir.graph import Program

_SCOPE = "fixup.weights"
_FEWEST_ELEMENTS = 2**14


class Preparation:
    """Edits the program, which is not written yet, so that it suits IREE."""

    def __init__(self, program: Program, apart: Collection[str], keeps_weights: bool) -> None:
        self.kernels = call_kernels(program, apart)
        self._weights = Parameters(_SCOPE, _FEWEST_ELEMENTS, are_imported=True)
        if keeps_weights:
            self._weights.take_from(program)

    def flags(self, folder: Path) -> Sequence[str]:
        """Large weights go round torch-mlir and the text of the module, and IREE reads them in itself."""
        if not self._weights.names:
            return []
        self._weights.save_one_by_one(path := folder / "weights.safetensors")
        return [
            f"--iree-parameter-import={_SCOPE}={path}",
            f"--iree-parameter-import-maximum-size={2**62}",
            # It would store what it computes of the weights beside them. The module does that when it loads.
            "--iree-opt-const-eval=false",
        ]
