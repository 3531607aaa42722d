"""Whether a module is faster under IREE's threaded driver, which takes microseconds to start each kernel."""

from __future__ import annotations

import math

from torch_mlir_fixup.ir.graph import Function, Value
from torch_mlir_fixup.ir.launches import KIND

_PRODUCTS = (KIND, "onnx.MatMul", "onnx.Gemm", "onnx.Conv", "onnx.ConvTranspose")
# One dynamic size is a batch or a length, and may well be 1. Further ones are mostly the sides of an image.
_GUESSED_SIZE = 64
_FEWEST_MEAN_ELEMENTS = 2**15


def gains_from_threads(function: Function) -> bool:
    """Judged by the largest operand of its kernels, on average."""
    products = [node for node in function.body.walk() if node.kind in _PRODUCTS]
    sizes = [max(_guessed_elements(value) for value in node.operands if value) for node in products]
    return bool(sizes) and sum(sizes) / len(sizes) >= _FEWEST_MEAN_ELEMENTS


def _guessed_elements(value: Value) -> int:
    shape = value.tensor.shape or ()
    static = [size for size in shape if isinstance(size, int)]
    guessed: int = _GUESSED_SIZE ** max(len(shape) - len(static) - 1, 0)
    return math.prod(static) * guessed
