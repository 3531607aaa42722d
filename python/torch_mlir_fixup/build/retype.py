"""Writes the facts of an analysis into the types of a function."""

from __future__ import annotations

from collections.abc import Container

from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.facts.values import Tensor
from torch_mlir_fixup.ir.control import CONTROL_FLOW, LoopView
from torch_mlir_fixup.ir.edits import rewrite
from torch_mlir_fixup.ir.graph import Block, Function, Node, Value
from torch_mlir_fixup.ir.types import NONE, TensorType, Type, common_type, same_in_mlir, type_of


def commit_types(function: Function, untouched: Container[Node] = ()) -> bool:
    """Retype ONNX results and the borders of all control flow. Returns whether any type changed.

    In TorchScript form, torch-mlir refines the other ops itself.
    """
    nodes = list(function.body.walk())
    before: dict[Value, Type] = {}
    omitted = _omitted_results(function, nodes)
    for node in nodes:
        is_retyped = node.is_onnx or node.op in CONTROL_FLOW or (function.opset and _takes_any_type(node))
        if not is_retyped or node in untouched:
            continue
        for value in node.results + [arg for block in node.blocks for arg in block.args]:
            type = _true_type(node, value)
            if type and value not in omitted:
                if not same_in_mlir(type, value.type):
                    before[value] = value.type
                value.type = type
    casts: list[Node] = []
    if not all(node.is_onnx for node in nodes):
        casts = _cast_where_types_must_match(function, before)
    declared, function.declared = function.declared, [value.type for value in function.body.outputs]
    return bool(before or casts) or not all(map(same_in_mlir, declared, function.declared))


def _omitted_results(function: Function, nodes: list[Node]) -> set[Value]:
    """The stock importer gives the type `none` to a result that the model omits."""
    omitted = {value for node in nodes for value in node.results if value.type == NONE}
    if omitted:
        omitted.difference_update(function.body.outputs, *(node.reads() for node in function.body.nodes))
    return omitted


def _takes_any_type(node: Node) -> bool:
    return node.op.startswith(("torch.aten.", "torch.prims."))


def _cast_where_types_must_match(function: Function, before: dict[Value, Type]) -> list[Node]:
    known = set(function.body.walk())

    def recast(node: Node, nodes: list[Node]) -> None:
        if node.is_onnx:
            return
        build = Builder(nodes, node, function.opset)
        if node.op == "torch.prim.If":
            for block in node.blocks:
                _cast_outputs(build, block, [result.type for result in node.results])
        elif node.op == "torch.prim.Loop":
            _recast_loop(build, LoopView(node))
        elif not (function.opset and (_takes_any_type(node) or node.op == "torch.tensor_static_info_cast")):
            node.operands = [build.cast(v, before[v]) if v in before else v for v in node.operands]
            for block in node.blocks:
                _cast_outputs(build, block, [before.get(value, value.type) for value in block.outputs])

    rewrite(function.body, recast)
    return [node for node in function.body.walk() if node not in known]


def _true_type(node: Node, value: Value) -> Type | None:
    if node.is_onnx:
        is_tensor = isinstance(value.fact, Tensor) or isinstance(value.type, TensorType)
        return type_of(value.fact) if is_tensor or value.type == NONE else None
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
