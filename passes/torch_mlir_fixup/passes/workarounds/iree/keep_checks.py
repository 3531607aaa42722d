"""`iree-compile` strips run-time checks from `--iree-opt-level=O1` on."""

from __future__ import annotations

from torch_mlir_fixup.ir.control import ASSERT
from torch_mlir_fixup.passes.framework.unit import Unit

FLAG = "--iree-opt-strip-assertions=false"


def run(unit: Unit) -> bool:
    if unit.function.contains(ASSERT):
        unit.advise(FLAG, "from --iree-opt-level=O1 on, IREE would strip the run-time checks")
    return False
