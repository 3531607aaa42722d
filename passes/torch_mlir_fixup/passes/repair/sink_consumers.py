"""Moves the consumers of an If into both branches, as far as the branches' ranks differ.

%r = If(%c) { yield %a } else { yield %b }        %y = If(%c) { yield Reshape(Relu(%a)) }
%y = Reshape(Relu(%r))                       =>          else { yield Reshape(Relu(%b)) }
"""

from __future__ import annotations

from torch_mlir_fixup.analysis.origins import way_out
from torch_mlir_fixup.errors import Refusal
from torch_mlir_fixup.ir.control import IFS
from torch_mlir_fixup.ir.edits import clone_nodes, size_of
from torch_mlir_fixup.ir.graph import Block, Node
from torch_mlir_fixup.limits import MAX_REPAIR_ROUNDS
from torch_mlir_fixup.passes.framework.unit import Unit


def run(unit: Unit) -> bool:
    if not unit.function.contains(*IFS):
        return False
    if not any(fork.consumers for fork in unit.findings.forks.values()):
        return False
    _sink_in(unit, unit.function.body)
    return True


def _sink_in(unit: Unit, block: Block) -> None:
    """Forks that share nodes wait for the next round, when the first of them has new facts."""
    forks = unit.findings.forks
    order = {node: index for index, node in enumerate(block.nodes)}
    touched: set[Node] = set()
    weights: list[Node] = []
    for node in list(block.nodes):
        consumers = forks[node].consumers if node in forks else []
        if consumers and touched.isdisjoint([node, *consumers]) and all(c in order for c in consumers):
            start, end = order[node], max(order[consumer] for consumer in consumers) + 1
            before, moved, after = _split(block.nodes[start + 1 : end], node, consumers)
            if touched.isdisjoint(moved):
                _spend(unit, node, moved)
                touched.update([node, *moved])
                weights += _take_weights(moved)
                # Blanks keep every position in `order` valid, until dead code is removed.
                span = [*before, _sunk(node, moved), *after]
                block.nodes[start:end] = span + [Node("onnx.Identity") for _ in moved]
                order.update(zip(span, range(start, end)))
        if node not in touched:
            for inner in node.blocks:
                _sink_in(unit, inner)
    block.nodes[:0] = weights


def _spend(unit: Unit, node: Node, moved: list[Node]) -> None:
    size, budget = size_of(moved), unit.options.sink_budget
    unit.copied_ops += size
    if unit.copied_ops > budget + unit.original_size or unit.rounds >= MAX_REPAIR_ROUNDS:
        raise Refusal(
            f"{node.label} yields two ranks, and copying its consumers into both branches "
            f"passes the budget of {budget} ops or {MAX_REPAIR_ROUNDS} rounds\n"
            f"  way out: {way_out(unit.function, node.operand(0))}; or raise --sink-budget",
            node.location,
        )
    unit.record(node, "sunk", f"both branches can run and their ranks differ; {size} ops moved into each")


def _split(nodes: list[Node], fork: Node, consumers: list[Node]) -> tuple[list[Node], list[Node], list[Node]]:
    """The nodes that stay before the If, that move into it, and that follow it."""
    dependent, tainted = set(), set(fork.results)
    for node in nodes:
        if not tainted.isdisjoint(node.reads()):
            dependent.add(node)
            tainted.update(node.results)
    moved = set(consumers)
    for node in reversed(nodes):
        if node in moved:
            moved.update(
                value.producer for value in node.reads() if value.producer in dependent and value.producer
            )
    before = [node for node in nodes if node not in dependent]
    after = [node for node in nodes if node in dependent and node not in moved]
    return before, [node for node in nodes if node in moved], after


def _take_weights(moved: list[Node]) -> list[Node]:
    """Take the constants out of the regions that are about to be copied, so that the copies share them."""
    constants = []
    for block in [block for node in moved for block in node.blocks]:
        constants += [node for node in block.nodes if node.kind == "onnx.Constant"]
        block.nodes = [node for node in block.nodes if node.kind != "onnx.Constant"]
        constants += _take_weights(block.nodes)
    return constants


def _sunk(fork: Node, moved: list[Node]) -> Node:
    """The If yields every value of the moved nodes; dead code removal keeps those that are used."""
    values = fork.results + [result for node in moved for result in node.results]
    for block in fork.blocks:
        mapping = dict(zip(fork.results, block.outputs))
        block.nodes += clone_nodes(moved, mapping)
        block.outputs = [mapping[value] for value in values]
    fork.results = []
    for value in values:
        fork.add_result(value)
    return fork
