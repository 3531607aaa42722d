"""IREE can split a kernel's work by the wrong size, and then skips the rest with no error.

When two of the sizes that a kernel is launched with turn out to be equal, `deduplicateWorkloads` drops one
and renumbers the others wrongly. A kernel that is not split reads none of these numbers. Sizes that pass
through a loop or an If become equal late, so those models are at risk.
"""

from __future__ import annotations

from torch_mlir_fixup.build.opaque import is_fenced
from torch_mlir_fixup.ir.control import ASSERT, SIZES_OUT_OF_RANGE, first_dynamic_crossing
from torch_mlir_fixup.ir.graph import Node
from torch_mlir_fixup.passes.framework.unit import Unit

FLAG = "--iree-llvmcpu-disable-distribution"


def _bounds_a_size_from_data(node: Node) -> bool:
    """IREE repeats the clamp that goes with this check inside a kernel, which then computes its own size."""
    return node.op == ASSERT and node.attrs["message"].endswith(SIZES_OUT_OF_RANGE)


def run(unit: Unit) -> bool:
    at_risk = first_dynamic_crossing(unit.function.body)
    if at_risk and not is_fenced(unit.function):
        unit.advise(FLAG, f"IREE can skip work on a tensor of dynamic size that leaves {at_risk.label}")
    elif any(map(_bounds_a_size_from_data, unit.function.body.walk())):
        unit.advise(FLAG, "IREE may be unable to split a kernel whose size comes from the data")
    return False
