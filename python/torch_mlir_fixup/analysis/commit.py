"""Writes the facts of an analysis into the types of a function."""

from __future__ import annotations

from torch_mlir_fixup.analysis.builder import Builder
from torch_mlir_fixup.facts.values import Tensor
from torch_mlir_fixup.ir.control import IFS, LOOPS, LoopView
from torch_mlir_fixup.ir.edits import rewrite
from torch_mlir_fixup.ir.graph import Block, Function, Node, Value
from torch_mlir_fixup.ir.types import NONE, TensorType, Type, common_type, same_in_mlir, type_of

# Ops whose operand types must be exactly what they were written as.
_EXACT = ("func.call", "torch.copy.", "torch.prim.ListConstruct", "torch.derefine", "torch.overwrite")


def commit_types(function: Function) -> None:
    """Retype ONNX results and the borders of all control flow. torch-mlir refines the other ops itself."""
    used = {value for node in function.body.walk() for value in node.operands}
    used.update(value for node in function.body.walk() for block in node.blocks for value in block.outputs)
    used.update(function.body.outputs)
    before: dict[Value, Type] = {}
    for node in function.body.walk():
        if node.is_onnx or node.op in IFS + LOOPS:
            for value in node.results + [arg for block in node.blocks for arg in block.args]:
                type = _true_type(node, value)
                # The stock importer gives the type `none` to an omitted result.
                if type and (value.type != NONE or value in used):
                    if not same_in_mlir(type, value.type):
                        before[value] = value.type
                    value.type = type

    def recast(node: Node, nodes: list[Node]) -> None:
        build = Builder(nodes, node, function.opset)
        if node.op == "torch.prim.If":
            for block in node.blocks:
                _cast_outputs(build, block, [result.type for result in node.results])
        elif node.op == "torch.prim.Loop":
            _recast_loop(build, LoopView(node))
        elif not node.is_onnx and (node.op.startswith(_EXACT) or not function.opset):
            node.operands = [build.cast(v, before[v]) if v in before else v for v in node.operands]

    if before or function.contains("torch.prim.If", "torch.prim.Loop"):
        rewrite(function.body, recast)
    function.declared = [value.type for value in function.body.outputs]


def _true_type(node: Node, value: Value) -> Type | None:
    if node.is_onnx:
        keeps_written = (
            not isinstance(value.fact, Tensor)
            and not isinstance(value.type, TensorType)
            and value.type != NONE
        )
        return None if keeps_written else type_of(value.fact)
    if isinstance(value.fact, Tensor) and isinstance(value.type, TensorType) and not value.type.mutable:
        type = type_of(value.fact)
        assert isinstance(type, TensorType)
        is_sharper = same_in_mlir(common_type(value.type, type), value.type)
        return type if is_sharper else None
    return None


def _cast_outputs(build: Builder, block: Block, types: list[Type], start: int = 0) -> None:
    block.outputs[start:] = map(build.within(block.nodes).cast, block.outputs[start:], types)


def _recast_loop(build: Builder, loop: LoopView) -> None:
    types = [arg.type for arg in loop.carried_args]
    for result, type in zip(loop.carried_results, types):
        result.type = type
    loop.node.operands[2:] = map(build.cast, loop.initial, types)
    _cast_outputs(build, loop.body, types, start=1)
