"""IREE's VM can lose a size where two paths meet, with no error. No flag avoids that.

`backends/iree/registers.py` finds the defect where we run IREE ourselves. Elsewhere we can only warn.
"""

from __future__ import annotations

from torch_mlir_fixup.build.opaque import is_fenced
from torch_mlir_fixup.ir.control import first_dynamic_crossing
from torch_mlir_fixup.passes.framework.unit import Unit


def run(unit: Unit) -> bool:
    at_risk = first_dynamic_crossing(unit.function.body)
    if at_risk and not is_fenced(unit.function):
        unit.report.warnings.append(
            f"in rare cases iree-compile overwrites a size that leaves {at_risk.label}; "
            "-o FILE.vmfb finds and avoids that"
        )
    return False
