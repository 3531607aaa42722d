"""IREE frees a buffer that is still in use, if an If or a loop has given it a second name.

Its `AutomaticReferenceCounting` takes each result of an If or a loop for a buffer of its own, although a
branch may yield one from outside, and it overlooks that a while loop reads its initial values. `local-sync`
ignores the early release. A driver with a queue obeys it, and then fails or hands the memory out again.

That pass has no switch, but it leaves alone a function that holds a call. A call cannot be in our own output,
which must keep torch-mlir's backend contract, so `keep_buffers.mlir` has IREE add one. Each buffer is then
freed with its last reference, as under `local-sync`.
"""

from __future__ import annotations

from pathlib import Path

from torch_mlir_fixup.build.opaque import is_fenced
from torch_mlir_fixup.ir.control import CONTROL_FLOW
from torch_mlir_fixup.ir.types import TensorType
from torch_mlir_fixup.passes.framework.unit import Unit

FLAG = f"--iree-preprocessing-transform-spec-filename={Path(__file__).resolve().with_suffix('.mlir')}"


def run(unit: Unit) -> bool:
    if is_fenced(unit.function):
        return False
    for node in unit.function.body.walk():
        if node.kind in CONTROL_FLOW and any(isinstance(value.type, TensorType) for value in node.results):
            unit.advise(FLAG, f"with threads, IREE can free too early a tensor that leaves {node.label}")
            break
    return False
