"""Python's `//` on numbers, for both exporters. They write ONNX's Div, which rounds -1 // 2 to 0."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

_ONNX_DOUBLE = 11


def _of_integers(op: Callable[..., Any], zero: Any, one: Any, a: Any, b: Any) -> Any:
    """Where the signs differ, the dividend first moves away from 0. For sizes, that step folds away."""
    if_negative = op("Max", op("Sub", b, one), zero)
    otherwise = op("Min", op("Add", b, one), zero)
    return op("Div", op("Sub", a, op("Where", op("Less", a, zero), if_negative, otherwise)), b)


def for_torchscript(graph: Any, a: Any, b: Any) -> Any:
    if graph.original_node.output().type().kind() != "IntType":
        a, b = (graph.op("Cast", value, to_i=_ONNX_DOUBLE) for value in (a, b))
        return graph.op("Floor", graph.op("Div", a, b))
    zero, one = (graph.op("Constant", value_t=torch.tensor(number)) for number in (0, 1))
    return _of_integers(graph.op, zero, one, a, b)


def for_torch_export(a: Any, b: Any) -> Any:
    from onnxscript import opset18

    def op(name: str, *operands: Any) -> Any:
        return getattr(opset18, name)(*operands)

    a, b, zero, one = (opset18.Constant(value_int=v) if isinstance(v, int) else v for v in (a, b, 0, 1))
    return _of_integers(op, zero, one, a, b)
