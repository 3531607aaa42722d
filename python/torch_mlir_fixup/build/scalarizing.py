"""Hides shape arithmetic from `torch-scalarize-shapes`, where that pass would change its result.

That pass rounds a quotient down, gives a remainder the dividend's sign, drops casts, computes narrow integers
in 64 bits, and takes a test of a size for 0 to be false. It does not look through a Max.
"""

from __future__ import annotations

import numpy as np

from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.facts.dims import Expr, bounds
from torch_mlir_fixup.facts.dtypes import INTEGER_RANGES, TO_NUMPY
from torch_mlir_fixup.ir.graph import Node, Value

_ARITHMETIC = {f"onnx.{op}" for op in ("Add", "Sub", "Mul", "Neg", "Div", "Mod", "Cast", "Equal")}


def hide_from_scalarizing(node: Node, build: Builder) -> None:
    if node.kind not in _ARITHMETIC or not _would_change(node):
        return
    for index, value in enumerate(node.operands):
        if value and _is_like_sizes(value):
            dtype = str(value.tensor.dtype)
            lowest = build.array(np.array(INTEGER_RANGES[dtype][0], TO_NUMPY[dtype]))
            node.operands[index] = build.onnx("Max", value, lowest)


def _is_like_sizes(value: Value) -> bool:
    tensor = value.tensor
    is_symbolic = any(isinstance(item, Expr) for item in tensor.integers or ())
    return is_symbolic and tensor.dtype != "i1" and value.producer is not None and (tensor.rank or 0) < 2


def _would_change(node: Node) -> bool:
    operands = [value.tensor for value in node.operands if value]
    if node.kind == "onnx.Equal":
        return any(0 in (operand.integers or ()) for operand in operands)
    if node.kind in ("onnx.Div", "onnx.Mod"):
        return any(bounds(item)[0] < 0 for operand in operands for item in operand.integers or ())
    result = node.results[0].tensor
    return result.dtype != "si64" and (node.kind != "onnx.Cast" or result.integers != operands[0].integers)
