"""`onnx.If` to `torch.prim.If`. Each result has the join of the branches' types.

onnx.If(%c) { yield %b : [?] }, { yield %a : [1] }
=>  prim.If(Bool(%c)) { yield tensor_static_info_cast(%a) : [?] } else { yield %b : [?] }
"""

from __future__ import annotations

from dataclasses import dataclass

from torch_mlir_fixup.analysis.builder import Builder
from torch_mlir_fixup.ir.control import branch
from torch_mlir_fixup.ir.graph import Node, Value
from torch_mlir_fixup.passes.base import Pass, Unit
from torch_mlir_fixup.passes.refusals import require_convertible


@dataclass(frozen=True)
class ConvertIf(Pass):
    """Convert `onnx.If`. Refuses branches of different ranks."""

    flag = "fixup-convert-if"

    def apply(self, unit: Unit) -> bool:
        require_convertible(unit, "onnx.If")
        unit.rewrite(_convert, "onnx.If")
        return False


def _convert(node: Node, build: Builder) -> list[Value]:
    results = build.prim_if_of(node.operand(0), branch(node, True), branch(node, False))
    for new, old in zip(results, node.results):
        new.fact = old.fact
    return [build.cast(new, old.type) for new, old in zip(results, node.results)]
