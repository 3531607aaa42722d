"""Puts parts of a function inside Ifs that change nothing.

IREE merges two blocks that have equal ops and the same successors, and it may move ops to the end of a
block, behind a fence. Only a region of its own gives a block other successors.

The other branch of such an If yields sizes without a bound, against the defect of `small_sizes.py`.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from torch_mlir_fixup.analysis.allocations import CONSTANTS, is_dynamic, is_update_in_place, uncast
from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.build.opaque import Opaque
from torch_mlir_fixup.build.small_sizes import is_small
from torch_mlir_fixup.facts.dtypes import TORCH_DTYPES
from torch_mlir_fixup.ir.control import IFS, LoopView, branch, literal_of
from torch_mlir_fixup.ir.edits import rewrite
from torch_mlir_fixup.ir.graph import Block, Function, Node, Value
from torch_mlir_fixup.ir.types import INT, TensorType
from torch_mlir_fixup.limits import MAX_SYMBOLIC_ELEMENTS

_ON_THE_HOST = (*CONSTANTS, "torch.aten.tensor", "torch.prim.NumToTensor.Scalar")


def is_while_loop(node: Node) -> bool:
    return node.op == "torch.prim.Loop" and literal_of(node.operand(1)) is not True


def nest_joins(function: Function, opaque: Opaque) -> None:
    def nest(node: Node, nodes: list[Node]) -> list[Value] | None:
        build = Builder(nodes, node, function.opset)
        if node.results and node.kind in IFS:
            _nest_else_branch(node, build, opaque)
        elif node.results and node.op == "torch.prim.Loop":
            _unbound_initial_sizes(LoopView(node), build, opaque)
            return _behind_its_first_test(LoopView(node), build) if is_while_loop(node) else None
        return None

    rewrite(function.body, nest)


def _nest_else_branch(node: Node, outside: Builder, opaque: Opaque) -> None:
    block = branch(node, False)
    flows = zip(node.results, branch(node, True).outputs, block.outputs)
    has_small = any(_has_a_small_size(result, sources) for result, *sources in flows)
    if (has_small or all(map(_may_be_reordered, node.blocks))) and all(map(_has_placeholder, block.outputs)):
        nodes, block.nodes = block.nodes, []
        types = [result.type for result in node.results]
        inside = outside.within(nodes)
        outputs = list(map(inside.cast, block.outputs, types))
        block.outputs = _in_an_if(outside.within(block.nodes), opaque, nodes, outputs)


def _unbound_initial_sizes(loop: LoopView, build: Builder, opaque: Opaque) -> None:
    small = []
    for index, (initial, yielded) in enumerate(zip(loop.initial, loop.carried_yields)):
        source = uncast(yielded).producer
        is_our_buffer = source is not None and is_update_in_place(source) and yielded.tensor.rank == 1
        if _has_a_small_size(initial, [initial]) and _has_placeholder(initial) and not is_our_buffer:
            small.append(index)
    if small:
        for index, value in zip(small, _in_an_if(build, opaque, [], [loop.initial[i] for i in small])):
            loop.node.operands[2 + index] = value


def _behind_its_first_test(loop: LoopView, build: Builder) -> list[Value]:
    node = loop.node
    results = build.prim_if(node.operand(1), lambda inside: list(inside.keep(node)), lambda _: loop.initial)
    return _with_facts_of(node.results, results)


def _has_a_small_size(result: Value, sources: Sequence[Value]) -> bool:
    """Whether a dynamic size of it is small in all of the sources."""
    if not is_dynamic(result):
        return False
    assert isinstance(result.type, TensorType)
    shapes = [uncast(source).tensor.shape or () for source in sources]
    for written, *sizes in zip(result.type.shape or (), *shapes):
        if not isinstance(written, int) and all(map(is_small, sizes)):
            return True
    return False


def _may_be_reordered(block: Block) -> bool:
    """IREE delays the ops that wait for a number which the host reads from a tensor."""
    return any(_may_be_read(value) for node in block.nodes for value in node.operands if value)


def _may_be_read(value: Value) -> bool:
    type, source = value.type, value.producer
    if not (isinstance(type, TensorType) and type.is_static) or (source and source.kind in _ON_THE_HOST):
        return False
    return math.prod(size for size in type.shape or () if isinstance(size, int)) <= MAX_SYMBOLIC_ELEMENTS


def _in_an_if(build: Builder, opaque: Opaque, nodes: list[Node], outputs: list[Value]) -> list[Value]:
    def always(inside: Builder) -> list[Value]:
        inside.nodes += nodes
        return list(outputs)

    def never(inside: Builder) -> list[Value]:
        return [_placeholder(inside, opaque, value) for value in outputs]

    return _with_facts_of(outputs, build.prim_if(opaque.truth(build), always, never))


def _with_facts_of(old: list[Value], new: list[Value]) -> list[Value]:
    for before, after in zip(old, new):
        after.fact = before.fact
    return new


def _has_placeholder(value: Value) -> bool:
    type = value.type
    if isinstance(type, TensorType):
        return type.shape is not None and type.dtype in TORCH_DTYPES and not type.mutable
    return type == INT


def _placeholder(build: Builder, opaque: Opaque, like: Value) -> Value:
    type = like.type
    if not isinstance(type, TensorType):
        return opaque.zero(build)
    sizes = build.int_list(*(n if isinstance(n, int) else opaque.zero(build) for n in type.shape or ()))
    return build.torch("aten.zeros", type, sizes, TORCH_DTYPES[str(type.dtype)], None, None, None)
