"""Merges the equal nodes that decompositions have made. Each layer of a decoder repeats its checks."""

from __future__ import annotations

from collections.abc import Hashable

from torch_mlir_fixup.ir.constants import Constant
from torch_mlir_fixup.ir.control import ASSERT
from torch_mlir_fixup.ir.effects import is_random
from torch_mlir_fixup.ir.graph import Block, Node, Value
from torch_mlir_fixup.ir.launches import KIND


def merge_twins(body: Block) -> None:
    _merge(body, {})


def _merge(block: Block, replaced: dict[Value, Value]) -> None:
    """A branch keeps its own nodes, since IREE has defects with a value that it takes from outside."""
    kept: list[Node] = []
    seen: dict[Hashable, Node] = {}
    for node in block.nodes:
        node.operands = [value and replaced.get(value, value) for value in node.operands]
        for inner in node.blocks:
            _merge(inner, replaced)
        key = _key(node)
        first = node if key is None else seen.setdefault(key, node)
        if first is node:
            kept.append(node)
        else:
            replaced.update(zip(node.results, first.results))
    block.nodes = kept
    block.outputs = [replaced.get(value, value) for value in block.outputs]


def _key(node: Node) -> Hashable:
    if not node.made_by or node.blocks:
        return None
    if node.op in (ASSERT, "torch.aten.Bool.Tensor"):
        # A check that may come late cannot stand in for one that may not.
        return node.op, node.operand(0), frozenset(node.attrs)
    if not node.is_onnx or is_random(node) or (node.domain and node.kind != KIND):
        return None
    attrs = frozenset((name, _plain(value)) for name, value in node.attrs.items())
    return node.op, tuple(node.operands), len(node.results), attrs


def _plain(value: object) -> Hashable:
    if isinstance(value, Constant) and (array := value.small_array()) is not None:
        return value.dtype, value.shape, array.tobytes()
    # Text tells the two zeros apart.
    if isinstance(value, float | list | tuple):
        return repr(value)
    return value if isinstance(value, Hashable) else id(value)
