"""Replaces an If by its dominant branch.

%r = If(%c) { A } else { B }   =>   assert(%c)      only where the proof needs it
                                    %r = A
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from torch_mlir_fixup.analysis.builder import Builder
from torch_mlir_fixup.analysis.findings import Verdict
from torch_mlir_fixup.analysis.origins import describe_source, way_out
from torch_mlir_fixup.ir.control import CONTROL_FLOW, IFS, branch, branch_name
from torch_mlir_fixup.ir.graph import Block, Node, Value
from torch_mlir_fixup.passes.base import CheckingPass, Unit


@dataclass(frozen=True)
class PruneBranches(CheckingPass):
    """Prune each branch that a proof shows dominated. Declines where both branches can succeed."""

    flag = "fixup-prune-branches"

    def apply(self, unit: Unit) -> bool:
        if not unit.function.contains(*IFS):
            return False
        messages: dict[Node, str | None] = {}
        _cut_dead_branches(unit, unit.function.body, messages)

        def inline(node: Node, build: Builder) -> list[Value] | None:
            if node not in messages:
                return None
            taken, condition = unit.findings.verdicts.pop(node).taken, node.operand(0)
            if (message := messages[node]) is not None:
                build.check(condition if taken else build.negated(condition), message)
            live = branch(node, taken)
            build.nodes += live.nodes
            return live.outputs

        # The analysis took these branches already, so its facts stay true. Only forks refer to places.
        if unit.rewrite(inline, *IFS) and unit.findings.forks:
            unit.invalidate()
        return False


def _cut_dead_branches(unit: Unit, block: Block, messages: dict[Node, str | None]) -> None:
    """Outermost first, so that nothing inside a dead branch is reported as repaired, or refused."""
    for node in block.nodes:
        verdict = unit.findings.verdicts.get(node)
        if verdict and node.kind not in IFS:
            continue
        if verdict:
            messages[node] = message = _check_message(unit, node, verdict) if verdict.needs_check else None
            unit.record(
                node,
                "pruned",
                verdict.reason,
                proof=verdict.proof,
                branch=branch_name(verdict.taken),
                check=message,
            )
            dead = branch(node, not verdict.taken)
            for inner in dead.walk():
                if inner.kind in CONTROL_FLOW:
                    unit.findings.forget(inner)
                    unit.record(inner, "dropped", "it lies in a pruned branch")
            dead.nodes = []
        for inner_block in node.blocks:
            _cut_dead_branches(unit, inner_block, messages)


def _check_message(unit: Unit, node: Node, verdict: Verdict) -> str:
    condition = node.operand(0)
    if unit.strict:
        why = f"{verdict.reason}\n  condition: {describe_source(unit.function, condition)}"
        unit.allow_check(node, why, partial(way_out, unit.function, condition, verdict.taken))
    if verdict.message is not None:
        return verdict.message
    name = condition.name or (condition.producer.name if condition.producer else "")
    subject = f"condition '{name}'" if name else "its condition"
    return f"{node.label}: {subject} must be {str(verdict.taken).lower()}, because {verdict.reason}"
