"""Elementwise ops on floats that torch-mlir gets wrong at NaN or at infinity, or lacks."""

from __future__ import annotations

import operator
from functools import reduce

import numpy as np

from torch_mlir_fixup.build.tensors import Tensor, emit, tensor
from torch_mlir_fixup.build.tracing import current, op_name
from torch_mlir_fixup.decompositions import decomposes, op, require
from torch_mlir_fixup.facts.dtypes import TO_NUMPY


def _is_of_the_model() -> bool:
    """It still is once its operands have been stretched."""
    node = current().node
    return all(node.kind in getattr(maker, "ops", ()) for maker in node.made_by)


@decomposes("Clip", because="torch-mlir loses NaN, takes unsigned for signed, and has other default bounds")
def clip(x: Tensor, low: Tensor | None, high: Tensor | None) -> Tensor:
    if not x.is_integer and x.dtype in TO_NUMPY:
        # onnxruntime clips the infinities, too.
        largest = np.finfo(TO_NUMPY[x.dtype]).max
        low = tensor(-largest) if low is None else low
        high = tensor(largest) if high is None else high
    if low is not None:
        x = op.Where(x < low.reshape(), low.reshape(), x)
    if high is not None:
        x = op.Where(x > high.reshape(), high.reshape(), x)
    return x


@decomposes("Max", "Min", because="torch-mlir drops a NaN of the first operand")
def extreme_of_nan(*operands: Tensor) -> Tensor:
    require(len(operands) == 2 and not operands[0].is_integer, "it is not of two floats")
    require(_is_of_the_model(), "its decomposition has seen to NaN")
    a, b = operands
    require(a.constant is None or np.isnan(a.constant).any(), "its first operand holds no NaN")
    b_wins = b > a if current().node.op == "onnx.Max" else b < a
    return op.Where(b_wins | op.IsNaN(b), b, a)


@decomposes("Max", "Min", "Sum", "Mean", because="torch-mlir takes the shape of the first two for the result")
def pairwise(*operands: Tensor) -> Tensor:
    require(len(operands) > 2, "it has at most two operands")
    name = op_name()
    if name in ("Sum", "Mean"):
        total: Tensor = reduce(operator.add, operands)
        return total if name == "Sum" else total / len(operands)
    result = operands[0]
    for x in operands[1:]:
        extreme = emit(name, result, x)[0]
        result = extreme if x.is_integer else op.Where(op.IsNaN(result), result, extreme)
    return result


@decomposes("Softsign", because="torch-mlir lowers it only from opset 22")
def softsign(x: Tensor) -> Tensor:
    return x / (1 + abs(x))


@decomposes("Reciprocal", because="torch-mlir stops the run at 0 and at NaN")
def reciprocal(x: Tensor) -> Tensor:
    return 1 / x


@decomposes("Sign", because="torch-mlir makes 0 of NaN")
def sign_of_nan(x: Tensor) -> Tensor:
    require(not x.is_integer, "it is of integers")
    return op.Where(op.IsNaN(x), x, op.Sign(x))


@decomposes("Shrink", because="torch-mlir lacks it for integers")
def shrink(x: Tensor, *, bias: float, lambd: float) -> Tensor:
    require(x.is_integer, "it is of floats")
    real = x.to("f32")
    return op.Where(real < -lambd, real + bias, op.Where(real > lambd, real - bias, 0)).to(x.dtype)
