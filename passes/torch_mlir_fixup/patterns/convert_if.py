"""`onnx.If` to `torch.prim.If`. Each result has the join of the branches' types.

onnx.If(%c) { yield %b : [?] }, { yield %a : [1] }
=>  prim.If(Bool(%c)) { yield tensor_static_info_cast(%a) : [?] } else { yield %b : [?] }
"""

from __future__ import annotations

from typing import Any

from torch_mlir import ir

from torch_mlir_fixup.ir.marks import BOTH, MARKS
from torch_mlir_fixup.ir.types import SCALAR_KINDS, TensorType, Type, common_type
from torch_mlir_fixup.patterns.ifs import as_bool, branch_ops, cast, is_onnx_if, kept_branch, type_of


def convert_if(view: Any, rewriter: Any) -> str | None:
    """Returns why it declines, or None once it has replaced the op."""
    op = view.operation
    if not is_onnx_if(op) or kept_branch(op) not in (None, BOTH):
        return "it is no onnx.If with two live branches"
    branches = [branch_ops(op, taken) for taken in (True, False)]
    if any(len(ops[-1].operands) != len(op.results) for ops in branches):
        return "a branch does not yield one value for each result"
    joins = []
    for result, a, b in zip(op.results, branches[0][-1].operands, branches[1][-1].operands):
        join = _join(type_of(a), type_of(b))
        if join is None:
            return "no ranked type holds what both branches yield"
        if kept_branch(op) is None and common_type(join, type_of(result)) != type_of(result):
            return "its result type says more than its branches do"
        joins.append(join)
    with ir.InsertionPoint(op), op.location:
        new = _make_if(op, joins, branches)
        values = [cast(value, type_of(result)) for value, result in zip(new.results, op.results)]
    rewriter.replace_op(op, values)
    return None


def _join(a: Type, b: Type) -> Type | None:
    if a == b and a in SCALAR_KINDS:
        return a
    if not (isinstance(a, TensorType) and isinstance(b, TensorType)):
        return None
    join = common_type(a, b)
    assert isinstance(join, TensorType)
    return None if join.shape is None or join.dtype is None else join


def _make_if(op: Any, types: list[Type], branches: list[list[Any]]) -> Any:
    attributes = {key: value for key, value in op.attributes.items() if key not in ("name", *MARKS)}
    results = [ir.Type.parse(str(type)) for type in types]
    new = ir.Operation.create("torch.prim.If", results, [as_bool(op.operands[0])], attributes, regions=2)
    for region, (*body, terminator) in zip(new.regions, branches):
        block = region.blocks.append()
        for inner in body:
            block.append(inner)
        with ir.InsertionPoint(block), terminator.location:
            ir.Operation.create("torch.prim.If.yield", [], list(map(cast, terminator.operands, types)))
    return new
