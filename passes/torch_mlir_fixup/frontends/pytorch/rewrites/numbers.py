"""Conversions between Python's numbers, which the exporter would erase."""

from __future__ import annotations

from typing import Any

import torch

from torch_mlir_fixup.frontends.pytorch.rewrites.editing import insert
from torch_mlir_fixup.frontends.pytorch.script_ops import is_tensor

# TorchScript's numbers for element types.
_INT64, _FLOAT, _DOUBLE = 4, 6, 7
_ARITHMETIC = {f"aten::{name}" for name in ("add", "sub", "mul", "div", "neg", "pow", "sqrt", "Float")}


def keep_number_types(graph: Any, node: Any) -> None:
    """The exporter drops `int()`, and computes Python's floats in float32: `int(90 * 0.7)` must be 62."""
    kind = node.kind()
    if kind not in ("aten::Int", "aten::floor", "aten::ceil", "aten::pow"):
        return
    operand = node.inputsAt(0)
    kinds = operand.type().kind(), node.output().type().kind()
    if kind == "aten::pow":
        if kinds == ("IntType", "FloatType"):
            tensor = _as_tensor(graph, node, operand, _FLOAT)
            node.replaceInput(0, insert(graph, node, "aten::Float", [tensor], torch.FloatType.get()))
    elif kinds == ("TensorType", "IntType"):
        if operand.node().kind() != "prim::NumToTensor":
            node.replaceInput(0, _truncated(graph, node, operand))
    elif kinds in (("FloatType", "IntType"), ("NumberType", "IntType")):
        exact = _in_double(graph, node, operand)
        if kind != "aten::Int":
            exact = insert(graph, node, kind, [exact])
        whole = insert(graph, node, "aten::select", [_truncated(graph, node, exact), 0, 0])
        node.output().replaceAllUsesWith(insert(graph, node, "aten::Int", [whole], torch.IntType.get()))


def _in_double(graph: Any, before: Any, number: Any) -> Any:
    """The number as a vector of one double. The exporter narrows any double of rank 0."""
    node = number.node()
    is_of_numbers = not any(is_tensor(operand.type()) for operand in node.inputs())
    if node.kind() not in _ARITHMETIC or number.type().kind() != "FloatType" or not is_of_numbers:
        return insert(graph, before, "aten::reshape", [_as_tensor(graph, before, number, _DOUBLE), [1]])
    operands = [_in_double(graph, before, operand) for operand in node.inputs()]
    if node.kind() == "aten::Float":
        return operands[0]
    alpha = [1] if node.kind() in ("aten::add", "aten::sub") else []
    return insert(graph, before, node.kind(), operands + alpha)


def _as_tensor(graph: Any, before: Any, number: Any, dtype: int) -> Any:
    return insert(graph, before, "aten::scalar_tensor", [number, dtype, None, None, None])


def _truncated(graph: Any, before: Any, tensor: Any) -> Any:
    return insert(graph, before, "aten::to", [tensor, _INT64, False, False, None])
