"""`iree-compile` turns float64 into float32 unless it is told not to."""

from __future__ import annotations

from torch_mlir_fixup.ir.graph import Value
from torch_mlir_fixup.passes.framework.unit import Unit

FLAG = "--iree-input-demote-f64-to-f32=false"


def run(unit: Unit) -> bool:
    body = unit.function.body
    users = [f"input '{arg.name}'" for arg in body.args if _is_float64(arg)]
    for node in () if users else body.walk():
        if any(map(_is_float64, node.results)):
            users.append(node.label)
            break
    if users:
        unit.advise(FLAG, f"IREE would compute {users[0]} in float32, not float64")
    return False


def _is_float64(value: Value) -> bool:
    return getattr(value.type, "dtype", None) == "f64"
