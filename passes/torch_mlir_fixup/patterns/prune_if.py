"""Inlines the branch that `fixup-decide-branches` has marked, behind its check where the proof needs one."""

from __future__ import annotations

from typing import Any

from torch_mlir import ir

from torch_mlir_fixup.ir.marks import CHECK
from torch_mlir_fixup.ir.types import BOOL
from torch_mlir_fixup.patterns.ifs import as_bool, branch_ops, cast, create, kept_branch, type_of


def prune_if(view: Any, rewriter: Any) -> str | None:
    """Returns why it declines, or None once it has replaced the op."""
    op = view.operation
    keep = kept_branch(op)
    if keep not in ("then", "else"):
        return "no branch of it is known to be the only one that can succeed"
    *body, terminator = branch_ops(op, keep == "then")
    with ir.InsertionPoint(op), op.location:
        if CHECK in op.attributes:
            condition = op.operands[0] if keep == "then" else _negated(op.operands[0])
            attributes = {"message": op.attributes[CHECK]}
            ir.Operation.create("torch.runtime.assert", [], [as_bool(condition)], attributes)
        for inner in body:
            inner.move_before(op)
        values = [cast(value, type_of(result)) for value, result in zip(terminator.operands, op.results)]
    rewriter.replace_op(op, values)
    return None


def _negated(condition: Any) -> Any:
    if type_of(condition) != BOOL:
        return create("torch.operator", type_of(condition), condition, name=ir.StringAttr.get("onnx.Not"))
    # The linalg pipeline has no lowering for `aten.__not__`.
    true = create("torch.constant.bool", BOOL, value=ir.BoolAttr.get(True))
    return create("torch.aten.ne.bool", BOOL, condition, true)
