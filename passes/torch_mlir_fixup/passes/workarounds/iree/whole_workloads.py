"""IREE can split a kernel's work by the wrong size, and then skips the rest with no error.

When two of the sizes that a kernel is launched with turn out to be equal, `deduplicateWorkloads` drops one
and renumbers the others wrongly. A kernel that is not split reads none of these numbers. Sizes that pass
through a loop or an If become equal late, so those models are at risk.
"""

from __future__ import annotations

from torch_mlir_fixup.ir.control import first_dynamic_crossing
from torch_mlir_fixup.passes.framework.unit import Unit

FLAG = "--iree-llvmcpu-disable-distribution"


def run(unit: Unit) -> bool:
    at_risk = first_dynamic_crossing(unit.function.body)
    if at_risk:
        unit.advise(FLAG, f"IREE can skip work on a tensor of dynamic size that leaves {at_risk.label}")
    return False
