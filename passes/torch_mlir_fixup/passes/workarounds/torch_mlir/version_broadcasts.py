"""Adds a fast path without the gathers of `dynamic-broadcast`, for runs in which nothing is broadcast.

One test of the sizes picks the version, so IREE fuses the ops as it does after the stock importer.

%y = Add(stretch(%a, %n), stretch(%b, %n))
    =>   %y = If(size(%a) == size(%b)) { Add(%a, %b) } else { Add(stretch(%a, %n), stretch(%b, %n)) }
"""

from __future__ import annotations

from collections.abc import Container
from functools import reduce

from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.build.host_integers import HostIntegers
from torch_mlir_fixup.build.stretching import STRETCHES
from torch_mlir_fixup.facts import arithmetic as ar
from torch_mlir_fixup.facts.dims import Dim
from torch_mlir_fixup.facts.values import single_integer
from torch_mlir_fixup.ir.control import ASSERT, IFS
from torch_mlir_fixup.ir.edits import clone_nodes, rewrite
from torch_mlir_fixup.ir.effects import is_random
from torch_mlir_fixup.ir.graph import Block, Node, Value
from torch_mlir_fixup.ir.types import BOOL, INT, TensorType
from torch_mlir_fixup.passes.framework.unit import Unit

_YIELD = "torch.prim.If.yield"
_CONSTANTS = ("onnx.Constant", "torch.vtensor.literal", "torch.constant.")


def run(unit: Unit) -> bool:
    function = unit.function
    marked = [node for node in function.body.walk() if STRETCHES in node.attrs]
    if not marked:
        return False
    # Under --strict nothing fences the If, which would then need flags of IREE's.
    if not unit.options.strict:
        unit.commit_types()
        _version_block(function.body, HostIntegers(), function.opset)
    for node in function.body.walk():
        node.attrs.pop(STRETCHES, None)
    return True


def _version_block(block: Block, outer: HostIntegers, opset: int) -> None:
    integers = HostIntegers(outer)
    integers.learn(block.args)
    nodes: list[Node] = []
    straight: list[Node] = []
    for index, node in enumerate([*block.nodes, None]):
        # IREE cannot draw random numbers inside an If.
        if node and not node.blocks and not is_random(node):
            straight.append(node)
            continue
        if any(STRETCHES in each.attrs for each in straight):
            later = {*block.outputs, *(value for each in block.nodes[index:] for value in each.reads())}
            straight = _versions(straight, later, integers, opset)
        nodes += straight
        integers.learn(value for each in straight for value in each.results)
        straight = []
        if node:
            # On every trip of a loop, the copies at a join would cost more than the gathers.
            for inner in node.blocks if node.kind in IFS else ():
                _version_block(inner, integers, opset)
            nodes.append(node)
            integers.learn(node.results)
    block.nodes = nodes


def _test_of(node: Node) -> Dim | None:
    """The condition of a check, or whether the operand of a gather has the size of the result already."""
    if node.op == ASSERT:
        return single_integer(node.operand(0).fact)
    axis = single_integer(node.operand(1).fact)
    own, wanted = node.operand(0).tensor.shape, node.results[0].tensor.shape
    return ar.equal(own[axis], wanted[axis]) if own and wanted and isinstance(axis, int) else None


def _versions(nodes: list[Node], later: set[Value], outer: HostIntegers, opset: int) -> list[Node]:
    """`later` holds what is read behind these nodes. `outer` knows the sizes before them."""
    tests = {node: _test_of(node) for node in nodes if STRETCHES in node.attrs}
    needless = {node: test for node, test in tests.items() if test and outer.knows(test)}
    before, inside = _split_off_shared(nodes)
    leaving = [value for node in inside for value in node.results if value in later]
    can_leave = all(isinstance(value.type, TensorType) or value.type == INT for value in leaving)
    if all(node.op == ASSERT for node in needless) or not leaving or not can_leave:
        return nodes
    build, integers = Builder(before, next(iter(needless)), opset), HostIntegers(outer)
    truths = [integers.make(build, test) for test in dict.fromkeys(needless.values())]
    product = reduce(lambda a, b: build.torch("aten.mul.int", INT, a, b), truths)
    condition = build.torch("aten.gt.int", BOOL, product, 0)
    blocks = [_copy(inside, leaving, without=needless), _copy(inside, leaving, without=())]
    build.add("torch.prim.If", [condition], leaving).blocks = blocks
    return before


def _split_off_shared(nodes: list[Node]) -> tuple[list[Node], list[Node]]:
    """Both versions read one copy of the weights, and of the integers that need none of their tensors."""
    shared: list[Node] = []
    inside: list[Node] = []
    made_inside: set[Value] = set()
    for node in nodes:
        is_scalar = node.op != ASSERT and not any(isinstance(v.type, TensorType) for v in node.results)
        reads_data = node.op != "torch.aten.size.int" and any(
            isinstance(value.type, TensorType) for value in node.reads()
        )
        may_fail = node.op in ("torch.aten.floordiv.int", "torch.aten.remainder.int")
        is_shared = is_scalar and not reads_data and not may_fail and made_inside.isdisjoint(node.reads())
        if is_shared or (node.kind.startswith(_CONSTANTS) and not node.operands):
            shared.append(node)
        else:
            inside.append(node)
            made_inside.update(node.results)
    return shared, inside


def _copy(nodes: list[Node], outputs: list[Value], without: Container[Node]) -> Block:
    mapping: dict[Value, Value] = {}
    copies = clone_nodes(nodes, mapping)
    block = Block(nodes=copies, outputs=[mapping[value] for value in outputs], terminator=_YIELD)
    dropped = {copy for node, copy in zip(nodes, copies) if node in without}
    rewrite(block, lambda node, _: [node.operand(0) for _ in node.results] if node in dropped else None)
    return block
