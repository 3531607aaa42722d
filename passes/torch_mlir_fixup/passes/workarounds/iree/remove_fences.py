"""Takes the ops of `fence-joins` out of our own MLIR, on its way to a target that does without them."""

from __future__ import annotations

from torch_mlir_fixup.build.opaque import FENCED, remove_opaque_ops
from torch_mlir_fixup.passes.framework.unit import Unit


def run(unit: Unit) -> bool:
    # A build that strips assertions would lose the fences, and has to use the flags instead.
    is_unwanted = FENCED in unit.target.spared_stages or unit.options.strict
    return is_unwanted and remove_opaque_ops(unit.function)
