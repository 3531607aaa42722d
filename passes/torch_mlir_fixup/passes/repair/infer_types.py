"""Writes the inferred shape and type of every value, function results and loop-carried values included.

A written type survives only where inference is blind.
"""

from __future__ import annotations

from torch_mlir_fixup.passes.framework.unit import Unit


def run(unit: Unit) -> bool:
    changed = unit.commit_types()
    if believed := list(dict.fromkeys(unit.findings.believed)):
        others = f" and {len(believed) - 1} more nodes" if believed[1:] else ""
        unit.note(f"declared types are kept, unchecked, for {believed[0].label}{others}")
    return changed
