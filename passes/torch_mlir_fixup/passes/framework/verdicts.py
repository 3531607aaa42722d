"""Turns the analysis' verdicts on Ifs into decisions, for the graph's prune and for the patterns alike."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

from torch_mlir_fixup.analysis.findings import Verdict
from torch_mlir_fixup.analysis.origins import describe_source, way_out
from torch_mlir_fixup.ir.control import CONTROL_FLOW, IFS, branch, branch_name
from torch_mlir_fixup.ir.graph import Block, Node
from torch_mlir_fixup.passes.framework.unit import Unit


class Prune(NamedTuple):
    """The branch that stays, and the message of its run-time check if it needs one."""

    taken: bool
    check: str | None


def accept_verdicts(unit: Unit) -> dict[Node, Prune]:
    """Report each If that can be pruned. Under `--strict`, refuse one that needs a check."""
    prunes: dict[Node, Prune] = {}
    _visit(unit, unit.function.body, prunes)
    return prunes


def _visit(unit: Unit, block: Block, prunes: dict[Node, Prune]) -> None:
    """Nothing inside a dead branch, or inside a loop that cannot run, is reported as repaired or refused."""
    verdicts = unit.findings.verdicts
    for node in block.nodes:
        if node not in verdicts:
            for inner in node.blocks:
                _visit(unit, inner, prunes)
        elif node.kind in IFS:
            prunes[node] = _accept(unit, node, verdicts[node])
            _visit(unit, branch(node, prunes[node].taken), prunes)


def _accept(unit: Unit, node: Node, verdict: Verdict) -> Prune:
    message = _check_message(unit, node, verdict) if verdict.needs_check else None
    if verdict.trusts_names:
        unit.note(
            f"under --strict, {node.label} is pruned with no check, trusting that sizes of one name are equal"
        )
    side = branch_name(verdict.taken)
    unit.record(node, "pruned", verdict.reason, proof=verdict.proof, branch=side, check=message)
    for inner in branch(node, not verdict.taken).walk():
        if inner.kind in CONTROL_FLOW:
            unit.record(inner, "dropped", "it lies in a pruned branch")
    return Prune(verdict.taken, message)


def _check_message(unit: Unit, node: Node, verdict: Verdict) -> str:
    condition = node.operand(0)
    if unit.options.strict:
        why = f"{verdict.reason}\n  condition: {describe_source(unit.function, condition)}"
        unit.allow_check(node, why, partial(way_out, unit.function, condition, verdict.taken))
    if verdict.message is not None:
        return verdict.message
    name = condition.name or (condition.producer.name if condition.producer else "")
    subject = f"condition '{name}'" if name else "its condition"
    return f"{node.label}: {subject} must be {str(verdict.taken).lower()}, because {verdict.reason}"
