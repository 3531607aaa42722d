"""A kernel's result has the sizes that it is launched with."""

from __future__ import annotations

from torch_mlir_fixup.analysis.rules.call import Call, rule
from torch_mlir_fixup.facts import arithmetic as ar
from torch_mlir_fixup.facts.values import Fact, Tensor, single_integer
from torch_mlir_fixup.ir.launches import KIND, as_launch


@rule(KIND, prefix="")
def _launch(call: Call) -> Fact:
    launch = as_launch(call.node)
    given = (ar.as_size(single_integer(fact)) for fact in call.facts[launch.operands :])
    return Tensor(launch.dtype, tuple(next(given) if size is None else size for size in launch.sizes))
