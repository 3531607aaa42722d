"""Marks the branch that each If keeps, and writes the types that are true once the patterns have run."""

from __future__ import annotations

from torch_mlir_fixup.ir.control import IFS
from torch_mlir_fixup.passes.framework.marking import mark_branches
from torch_mlir_fixup.passes.framework.unit import Unit


def run(unit: Unit) -> bool:
    if not unit.function.contains(*IFS):
        return unit.commit_types()
    mark_branches(unit)
    return True
