"""The op that stands for a kernel of ours until the function is written."""

from __future__ import annotations

from dataclasses import dataclass

from torch_mlir_fixup.ir.graph import Node, Value

_DOMAIN = "torch_mlir_fixup"
KIND = f"{_DOMAIN}.Launch"


@dataclass(frozen=True)
class Launch:
    """The op has `operands` tensors for the kernel, then a scalar for each None in its result's shape.

    Any further operands are the integers of the kernel's formula.
    """

    kernel: object
    operands: int
    dtype: str
    sizes: tuple[int | None, ...]


def make_launch(launch: Launch, operands: list[Value], result: Value, like: Node | None) -> Node:
    node = Node("onnx.Launch", operands, [result], {".launch": launch}, like=like)
    node.domain = _DOMAIN
    return node


def as_launch(node: Node) -> Launch:
    launch: Launch = node.attrs[".launch"]
    return launch
