"""Brings a function into the form that every other pass expects: opset 17 or newer, and no dead code."""

from __future__ import annotations

from torch_mlir_fixup.build.opsets import upgrade_opset
from torch_mlir_fixup.ir.edits import remove_dead_code
from torch_mlir_fixup.passes.framework.unit import Unit


def run(unit: Unit) -> bool:
    upgraded = upgrade_opset(unit.function)
    removed = remove_dead_code(unit.function.body)
    # Dead code alone is no reason to rewrite a function that has nothing to repair.
    return upgraded or (removed and (unit.had_control_flow or bool(unit.function.opset)))
