"""Copies that make the exporter keep the writes to a tensor's own name. They leave no trace in ONNX."""

from __future__ import annotations

from typing import Any

from torch_mlir_fixup.frontends.pytorch.rewrites.editing import insert, nodes_in
from torch_mlir_fixup.frontends.pytorch.script_ops import INDEXING, is_tensor, written_inputs


def _copy(graph: Any, before: Any, value: Any) -> Any:
    if value.type().kind() == "ListType":
        return insert(graph, before, "aten::list", [value], value.type())
    return insert(graph, before, "aten::clone", [value, None], value.type())


def copy_written_inputs(graph: Any, block: Any) -> None:
    """If an in-place op takes an input of a block, the exporter gives it a copy from the block's start.

    That copy lacks the writes that came before the op, and reads before the op never see a later trip's.
    """
    for value in block.inputs():
        uses = list(value.uses())
        if value.type().kind() == "TensorType" and any(written_inputs(use.user) for use in uses):
            copy = _copy(graph, next(iter(block.nodes())), value)
            for use in uses:
                use.user.replaceInput(use.offset, copy)


def copy_results_of_write(graph: Any, node: Any) -> None:
    """In `y += 1; y.add_(1)`, the exporter misses the second write, whose target it has made itself."""
    for result in node.outputs() if written_inputs(node) else ():
        if result.type().kind() == "TensorType" and (uses := list(result.uses())):
            copy = _copy(graph, node, result)
            copy.node().moveAfter(node)
            for use in uses:
                use.user.replaceInput(use.offset, copy)


def _first_name(value: Any) -> Any:
    """The exporter takes a tensor, and the results of the writes to it, for one variable."""
    while True:
        node = value.node()
        if targets := written_inputs(node):
            value = targets[0]
        elif node.kind() in INDEXING and is_tensor(value.type()):
            value = node.inputsAt(0)
        else:
            return value


def copy_yields(graph: Any, block: Any) -> None:
    """The exporter passes a write out of a block only if the block does not yield that variable already."""
    end, nodes = block.returnNode(), nodes_in(block)
    written = {_first_name(target).unique() for node in nodes for target in written_inputs(node)}
    written -= {value.unique() for node in nodes for value in node.outputs()}
    for position, value in enumerate(list(block.outputs())):
        if value.type().kind() in ("TensorType", "ListType") and _first_name(value).unique() in written:
            end.replaceInput(position, _copy(graph, end, value))
