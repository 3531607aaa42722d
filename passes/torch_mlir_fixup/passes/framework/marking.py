"""Hands the verdicts on Ifs to the patterns, as marks."""

from __future__ import annotations

from torch_mlir_fixup.build.retype import commit_types
from torch_mlir_fixup.ir.control import branch, branch_name
from torch_mlir_fixup.ir.graph import Node
from torch_mlir_fixup.ir.marks import BOTH, set_marks
from torch_mlir_fixup.passes.framework.refusals import require_tensor_results
from torch_mlir_fixup.passes.framework.unit import Unit
from torch_mlir_fixup.passes.framework.verdicts import accept_verdicts


def mark_branches(unit: Unit) -> set[Node]:
    """Also writes the types that are true once the patterns have run. Returns the nodes that they remove."""
    prunes = accept_verdicts(unit)
    dead = {inner for node, prune in prunes.items() for inner in branch(node, not prune.taken).walk()}
    for node in unit.function.body.walk():
        if node in prunes:
            set_marks(node, branch_name(prunes[node].taken), prunes[node].check)
        elif node.kind == "onnx.If" and node not in dead:
            set_marks(node, BOTH)
    # Both branches of a `torch.prim.If` must yield its types, so a decided one keeps those it has.
    untouched = dead | {node for node in prunes if not node.is_onnx}
    commit_types(unit.function, untouched)
    # Until the patterns have run, the types hold for one branch only.
    unit.function.types_are_true = False
    return dead | set(prunes)


def prune_or_convert(unit: Unit) -> None:
    """The patterns do it when the function is written. An If that neither of them can take is refused."""
    require_tensor_results(unit, "onnx.If", spared=mark_branches(unit))
    unit.function.converts_ifs = True
