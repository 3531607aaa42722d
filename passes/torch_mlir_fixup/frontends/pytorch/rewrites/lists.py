"""Writes to a list in an inner loop.

    for ...:
        rows.append(a)
        for ...:
            rows.append(b)

The exporter orders the versions of `rows` partly by their age. The result of the second append is older than
the version that the outer loop yields, and that can make the inner loop yield the list without it. An insert
has no result until the exporter gives it one.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch

from torch_mlir_fixup.errors import Refusal
from torch_mlir_fixup.frontends.pytorch.rewrites.editing import insert, nodes_in
from torch_mlir_fixup.frontends.pytorch.script_graphs import place_of
from torch_mlir_fixup.frontends.pytorch.script_ops import written_inputs


def keep_write_in_inner_loop(graph: Any, node: Any) -> None:
    targets = written_inputs(node)
    if not targets or targets[0].type().kind() != "ListType" or not node.outputsSize():
        return
    if not _follows_another_write(node, targets[0]):
        return
    if node.kind() != "aten::append":
        raise Refusal(
            f"PyTorch's exporter may lose the write of {node.kind()} {place_of(node)}: "
            "it stands in an inner loop, after another write to the list\n"
            "  way out: let the inner loop build a list of its own"
        )
    items, item = node.inputs()
    length = insert(graph, node, "aten::len", [items], torch.IntType.get())
    graph.create("aten::insert", [items, length, item], 0).insertBefore(node)
    node.output().replaceAllUsesWith(items)
    node.destroy()


def _follows_another_write(write: Any, items: Any) -> bool:
    around = list(_around(write, items))
    loops = [node for node in around[:-1] if node.kind() == "prim::Loop"]
    if not loops:
        return False
    # The exporter unrolls a loop of constant length, and so repeats the loops inside it.
    if any(loop.inputsAt(0).node().kind() == "prim::Constant" for loop in loops[1:]):
        return True
    nodes = (node for block in around[-1].blocks() for node in nodes_in(block))
    writes = (node for node in nodes if items.unique() in (value.unique() for value in written_inputs(node)))
    return any(other.isBefore(loops[0]) for other in writes)


def _around(node: Any, items: Any) -> Iterator[Any]:
    """The Ifs and Loops that hold the node but not the list's definition, from the inside out."""
    while node.owningBlock() != items.node().owningBlock():
        node = node.owningBlock().owningNode()
        yield node
