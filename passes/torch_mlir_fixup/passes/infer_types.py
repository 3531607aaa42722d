"""Writes the true type of every value, function results and loop-carried values included."""

from __future__ import annotations

from dataclasses import dataclass

from torch_mlir_fixup.passes.base import Pass, Unit


@dataclass(frozen=True)
class InferTypes(Pass):
    """Retype every value. A written type survives only where inference is blind."""

    flag = "fixup-infer-types"

    def apply(self, unit: Unit) -> bool:
        unit.commit_types()
        if believed := list(dict.fromkeys(unit.findings.believed)):
            others = f" and {len(believed) - 1} more nodes" if believed[1:] else ""
            unit.report.notes.append(f"declared types are kept, unchecked, for {believed[0].label}{others}")
        return False
