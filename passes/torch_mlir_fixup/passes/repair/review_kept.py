"""Ends the repair: an If or a loop that is left must have ranks, and goes into the report."""

from __future__ import annotations

from torch_mlir_fixup.ir.control import CONTROL_FLOW, IFS
from torch_mlir_fixup.passes.framework.refusals import require_ranks
from torch_mlir_fixup.passes.framework.unit import Unit


def run(unit: Unit) -> bool:
    if not unit.had_control_flow:
        return False
    require_ranks(unit)
    for node in unit.function.body.walk():
        if node.kind in CONTROL_FLOW and not node.made_by:
            reason = "both branches can run" if node.kind in IFS else "it needs run-time data"
            unit.record(node, "kept", reason)
    return False
