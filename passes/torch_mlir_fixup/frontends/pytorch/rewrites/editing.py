"""Walking a TorchScript graph, and adding nodes to it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch


def blocks_in(block: Any) -> Iterator[Any]:
    yield block
    for node in block.nodes():
        for inner in node.blocks():
            yield from blocks_in(inner)


def nodes_in(block: Any) -> list[Any]:
    return [node for inner in blocks_in(block) for node in inner.nodes()]


def insert(graph: Any, before: Any, kind: str, operands: list[Any], type: Any = None) -> Any:
    with graph.insert_point_guard(before):
        values = [item if isinstance(item, torch.Value) else graph.insertConstant(item) for item in operands]
        return graph.insertNode(graph.create(kind, values)).output().setType(type or torch.TensorType.get())
