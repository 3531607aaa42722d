"""Replaces an If by its dominant branch.

%r = If(%c) { A } else { B }   =>   assert(%c)      only where the proof needs it
                                    %r = A
"""

from __future__ import annotations

from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.ir.control import IFS, branch
from torch_mlir_fixup.ir.graph import Node, Value
from torch_mlir_fixup.passes.framework.unit import Declined, Unit
from torch_mlir_fixup.passes.framework.verdicts import accept_verdicts


def run(unit: Unit) -> bool:
    if not unit.function.contains(*IFS):
        return False
    prunes = accept_verdicts(unit)
    for node, prune in prunes.items():
        branch(node, not prune.taken).nodes = []

    def inline(node: Node, build: Builder) -> list[Value] | Declined:
        if node not in prunes:
            return Declined("both branches can succeed")
        taken, message = prunes[node]
        if message is not None:
            condition = node.operand(0)
            build.check(condition if taken else build.negated(condition), message)
        live = branch(node, taken)
        build.nodes += live.nodes
        return live.outputs

    return unit.rewrite(inline, *IFS)
