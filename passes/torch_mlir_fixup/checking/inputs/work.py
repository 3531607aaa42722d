"""Estimates what a run costs. It counts elements and reads no clock, so the runs are the same each time."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping

from torch_mlir_fixup.checking.inputs.symbolic import Evaluator, Variable
from torch_mlir_fixup.facts.dims import Dim
from torch_mlir_fixup.ir.graph import Function, Node

# What a multiply-add costs, and an element that is sent back and compared, beside one that is written.
_PRODUCT, _OUTPUT = 1 / 32, 16
_UNKNOWN_SIZE = 8
_SUMS = """
    ReduceSum ReduceMean ReduceL1 ReduceL2 ReduceSumSquare ReduceLogSum ReduceLogSumExp GlobalAveragePool
    GlobalLpPool Softmax LogSoftmax InstanceNormalization GroupNormalization MeanVarianceNormalization"""
# Their time is not in proportion to their elements.
_SLOW = """
    Loop Scan RNN GRU LSTM TopK Unique NonMaxSuppression NonZero Compress CumSum DFT STFT Det RoiAlign
    ScatterElements ScatterND Attention"""


class Work:
    """It reads the facts once, when it is made."""

    def __init__(self, function: Function) -> None:
        self._weights: Counter[tuple[Dim, ...]] = Counter()
        self._tensors: set[tuple[Dim, ...]] = set()
        ops = set()
        for node in function.body.walk():
            ops.add("foreign" if node.domain else node.op.removeprefix("onnx."))
            for value in node.results:
                shape = value.tensor.shape or ()
                self._tensors.add(shape)
                self._weights[shape] += 2
                if depth := _depth(node):
                    self._weights[(*shape, *depth)] += _PRODUCT  # type: ignore[assignment]
        for value in (*function.body.args, *function.body.outputs):
            self._tensors.add(value.tensor.shape or ())
            self._weights[value.tensor.shape or ()] += _OUTPUT
        self.has_sums = not ops.isdisjoint(_SUMS.split())
        self.has_slow_ops = not ops.isdisjoint(["foreign", *_SLOW.split()])

    def of(self, values: Mapping[Variable, int]) -> float:
        evaluate = Evaluator(values)
        return sum(weight * _elements(shape, evaluate) for shape, weight in self._weights.items())

    def is_known(self, values: Mapping[Variable, int]) -> bool:
        evaluate = Evaluator(values)
        return all(evaluate(size) is not None for shape in self._tensors for size in shape)


def _elements(shape: tuple[Dim, ...], evaluate: Evaluator) -> int:
    return math.prod(_UNKNOWN_SIZE if size is None else abs(size) for size in map(evaluate, shape))


def _depth(node: Node) -> tuple[Dim, ...]:
    """The sizes that a product sums over."""
    if "Conv" in node.op and (weights := node.optional_operand(3 if "QLinear" in node.op else 1)):
        return (weights.tensor.shape or ())[1:]
    if ("MatMul" in node.op or "Gemm" in node.op) and (left := node.optional_operand(0)):
        return (left.tensor.shape or ())[-1:]
    return ()
