"""Edits that every pass shares: rewriting in one sweep, cloning, and removing dead code."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterable, Sequence
from itertools import compress

from torch_mlir_fixup.ir.control import IFS, LOOPS, LoopView
from torch_mlir_fixup.ir.effects import has_own_effect
from torch_mlir_fixup.ir.graph import Block, Node, Value

# Given a node and the list of nodes before it, a pattern either returns None, or appends what
# replaces the node and returns the values that replace its results.
Pattern = Callable[[Node, list[Node]], Sequence[Value] | None]


def rewrite(block: Block, pattern: Pattern, replaced: dict[Value, Value] | None = None) -> bool:
    """Offer every node to `pattern`, inner ones first. Returns whether any was replaced."""
    replaced = {} if replaced is None else replaced
    changed = False
    nodes: list[Node] = []
    for node in block.nodes:
        if replaced:
            node.operands = [value and replaced.get(value, value) for value in node.operands]
        for inner in node.blocks:
            changed |= rewrite(inner, pattern, replaced)
        results = list(node.results)
        values = pattern(node, nodes)
        if values is None:
            nodes.append(node)
        else:
            changed = True
            replaced.update(zip(results, values))
    block.nodes = nodes
    block.outputs = [replaced.get(value, value) for value in block.outputs]
    return changed


def substitute(block: Block, replaced: dict[Value, Value]) -> None:
    rewrite(block, lambda node, before: None, replaced)


def clone_nodes(nodes: Iterable[Node], mapping: dict[Value, Value]) -> list[Node]:
    """Copy nodes, using and extending `mapping` from old values to new ones."""

    def copies(values: list[Value]) -> list[Value]:
        mapping.update((value, Value(value.type, value.name, value.fact)) for value in values)
        return [mapping[value] for value in values]

    result = []
    for node in nodes:
        blocks = []
        for block in node.blocks:
            args = copies(block.args)
            inner = clone_nodes(block.nodes, mapping)
            outputs = [mapping.get(value, value) for value in block.outputs]
            blocks.append(Block(args, inner, outputs, block.terminator, block.terminator_location))
        operands = [value and mapping.get(value, value) for value in node.operands]
        copy = Node(node.op, operands, copies(node.results), dict(node.attrs), blocks, like=node)
        copy.domain, copy.proto, copy.written = node.domain, node.proto, node.written
        result.append(copy)
    return result


def inline_copy(block: Block, args: Iterable[Value], into: list[Node], serial: int = 0) -> list[Value]:
    """Append a copy of the block's nodes, and return what it yields for these arguments.

    Copies that stand for several runs of the block need their own `serial`, or their seeded ops draw alike.
    """
    mapping = dict(zip(block.args, args))
    copy = Block(nodes=clone_nodes(block.nodes, mapping))
    for node in copy.walk() if serial else ():
        if node.is_onnx and not node.domain and (seed := node.attrs.get("seed")) is not None:
            # A float32 holds 24 bits.
            node.attrs["seed"] = type(seed)(zlib.crc32(f"{seed} {serial}".encode()) % 2**24)
    into += copy.nodes
    return [mapping.get(value, value) for value in block.outputs]


def size_of(nodes: Iterable[Node]) -> int:
    return sum(1 + sum(size_of(block.nodes) for block in node.blocks) for node in nodes)


def remove_dead_code(body: Block) -> bool:
    """Drop unused nodes, and unused results of Ifs and loops. Returns whether anything went."""
    needs: dict[Value | Node, list[Value | Node | None]] = {}
    work: list[Value | Node | None] = list(body.outputs)
    _collect_needs(body, None, needs, work)
    live: set[Value | Node] = set()
    while work:
        item = work.pop()
        if item is not None and item not in live:
            live.add(item)
            if item in needs:
                work += needs[item]
            elif isinstance(item, Value):
                work.append(item.producer)
            else:
                work += item.operands
    return _sweep(body, live)


def _collect_needs(
    block: Block,
    parent: Node | None,
    needs: dict[Value | Node, list[Value | Node | None]],
    roots: list[Value | Node | None],
) -> None:
    for node in block.nodes:
        if has_own_effect(node):
            roots += node, parent
        if not node.blocks:
            continue
        if node.kind in IFS:
            needs[node] = [parent, *node.operands]
            for index, result in enumerate(node.results):
                needs[result] = [node, *(inner.outputs[index] for inner in node.blocks)]
        elif node.kind in LOOPS:
            loop = LoopView(node)
            needs[node] = [parent, loop.limit, loop.condition, loop.next_condition, *loop.scan_inputs]
            for initial, arg, yielded, result in zip(
                loop.initial, loop.carried_args, loop.carried_yields, loop.carried_results
            ):
                needs[result], needs[arg] = [node, arg], [initial, yielded]
            for yielded, result in zip(loop.scan_yields, loop.scan_results):
                needs[result] = [node, yielded]
        else:
            needs[node] = [parent, *node.operands, *(v for inner in node.blocks for v in inner.outputs)]
        for inner in node.blocks:
            _collect_needs(inner, node, needs, roots)


def _sweep(block: Block, live: set[Value | Node]) -> bool:
    count = len(block.nodes)
    block.nodes = [node for node in block.nodes if node in live]
    changed = len(block.nodes) != count
    for node in block.nodes:
        if not node.blocks:
            continue
        count = len(node.results)
        if node.kind in IFS:
            keep = [result in live for result in node.results]
            node.results = list(compress(node.results, keep))
            for inner in node.blocks:
                inner.outputs = list(compress(inner.outputs, keep))
        elif node.kind in LOOPS:
            loop = LoopView(node)
            loop.keep_scan_outputs([result in live for result in loop.scan_results])
            keep = [arg in live for arg in loop.carried_args]
            groups = loop.initial, loop.carried_args, loop.carried_yields, loop.carried_results
            loop.set_carried(*(list(compress(group, keep)) for group in groups))
        changed |= len(node.results) != count
        for inner in node.blocks:
            changed |= _sweep(inner, live)
    return changed
