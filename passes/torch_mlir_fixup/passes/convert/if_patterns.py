"""Decides each If, and lets the two public patterns prune or convert it."""

from __future__ import annotations

from torch_mlir_fixup.ir.control import IFS
from torch_mlir_fixup.passes.framework.marking import prune_or_convert
from torch_mlir_fixup.passes.framework.unit import Unit


def run(unit: Unit) -> bool:
    if not unit.function.contains(*IFS):
        return False
    prune_or_convert(unit)
    return True
