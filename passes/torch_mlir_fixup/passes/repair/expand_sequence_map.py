"""Writes a SequenceMap as a Loop, or as one copy of its body for each tensor where those are known.

%r = SequenceMap(%s) { f }   =>   %r = Loop(SequenceLength(%s), []) { SequenceInsert(%r, f(%s[%i])) }
"""

from __future__ import annotations

from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.facts.dtypes import TO_ONNX
from torch_mlir_fixup.facts.values import Sequence, Tensor
from torch_mlir_fixup.ir.edits import inline_copy, size_of
from torch_mlir_fixup.ir.graph import Block, Node, Value
from torch_mlir_fixup.ir.types import TensorType
from torch_mlir_fixup.limits import MAX_UNROLLED_OPS
from torch_mlir_fixup.passes.framework.unit import Declined, Unit

_OP = "onnx.SequenceMap"


def run(unit: Unit) -> bool:
    if not unit.function.contains(_OP):
        return False
    unit.analyze()

    def expand(node: Node, build: Builder) -> list[Value] | Declined:
        if not _is_well_formed(node):
            return Declined("its body does not fit its operands and results")
        first, *others = (value.fact for value in filter(None, node.operands))
        if not isinstance(first, Sequence) or not all(isinstance(fact, Sequence | Tensor) for fact in others):
            return Declined("it is unknown which of its operands are sequences")
        body = node.blocks[0]
        if first.items and len(first.items) * size_of(body.nodes) <= MAX_UNROLLED_OPS:
            unit.record(node, "unrolled", f"its sequence holds {len(first.items)} tensors")
            return _unrolled(node, build, len(first.items))
        if not all(value.tensor.dtype for value in body.outputs):
            return Declined("the element types of its results are unknown")
        unit.had_control_flow = True
        return _as_loop(node, build)

    return unit.rewrite(expand, _OP)


def _is_well_formed(node: Node) -> bool:
    if len(node.blocks) != 1 or not node.operands or None in node.operands:
        return False
    body = node.blocks[0]
    return (len(body.args), len(body.outputs)) == (len(node.operands), len(node.results))


def _applied(node: Node, build: Builder, position: Value | int) -> list[Value]:
    """A tensor among the operands goes whole to each call."""
    arguments = [
        build.onnx("SequenceAt", value, position) if isinstance(value.fact, Sequence) else value
        for value in filter(None, node.operands)
    ]
    return inline_copy(node.blocks[0], arguments, build.nodes, position if isinstance(position, int) else 0)


def _unrolled(node: Node, build: Builder, length: int) -> list[Value]:
    calls = [_applied(node, build, position) for position in range(length)]
    results = [build.onnx("SequenceConstruct", *column) for column in zip(*calls)]
    for new, old in zip(results, node.results):
        new.name = old.name
    return results


def _as_loop(node: Node, build: Builder) -> list[Value]:
    trip, going = Value(TensorType("si64", ())), Value(TensorType("i1", ()))
    so_far = [Value(result.type) for result in node.results]
    body = Block([trip, going, *so_far])
    inside = build.within(body.nodes)
    items = _applied(node, inside, trip)
    body.outputs = [going, *(inside.onnx("SequenceInsert", *pair) for pair in zip(so_far, items))]
    dtypes = [TO_ONNX[str(value.tensor.dtype)] for value in node.blocks[0].outputs]
    empties = [build.onnx("SequenceEmpty", dtype=dtype) for dtype in dtypes]
    length = build.onnx("SequenceLength", node.operand(0))
    results = [Value(result.type, result.name) for result in node.results]
    build.add("onnx.Loop", [length, None, *empties], results).blocks = [body]
    return results
