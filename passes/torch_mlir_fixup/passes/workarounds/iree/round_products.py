"""Keeps a product of one node from fusing with a sum of another, which would skip its rounding.

IREE's `AddFastMathFlags` allows that for every product, so `a*b - a*b` is not 0. The sum gets a choice
between two equal numbers instead. A test for NaN would be cheaper, but LLVM can often decide that one.

Sub(Mul(%a, %b), %c)   =>   %p = Mul(%a, %b); Sub(Where(%p > 2^100, %p + 1, %p), %c)
"""

from __future__ import annotations

import numpy as np

from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.build.floats import SWALLOWS_ONE
from torch_mlir_fixup.facts.dtypes import TO_NUMPY
from torch_mlir_fixup.ir.applied import HOST_SIZES, has_run, mark
from torch_mlir_fixup.ir.graph import Node, Value
from torch_mlir_fixup.passes.framework.unit import Declined, Unit


def _kinds(names: str) -> tuple[str, ...]:
    return tuple(f"onnx.{name}" for name in names.split())


_NAME = "round-products"
_SUMS = _kinds("Add Sub Sum Mean")
# torch-mlir's code for these ends in a product.
_PRODUCTS = _kinds("Mul Pow DequantizeLinear Gelu HardSwish Mish")
# IREE may put their first operand straight into the reader's arithmetic. A reduction may be of one element.
_PASSING_ON = _kinds(
    """Neg Identity Cast Reshape Flatten Squeeze Unsqueeze Transpose Expand Slice Gather Split
    ReduceSum ReduceMean"""
)


def run(unit: Unit) -> bool:
    function = unit.function
    if not function.contains(*_SUMS) or has_run(_NAME, function) or has_run(HOST_SIZES, function):
        return False
    unit.commit_types()

    def separate(node: Node, build: Builder) -> list[Value] | Declined:
        fusable = {value for value in node.operands if value and _is_anothers_product(value, node)}
        if not fusable:
            return Declined("it takes no inexact product of another node")
        rounded = {value: _rounded(build, value) for value in node.operands if value and value in fusable}
        node.operands = [value and rounded.get(value, value) for value in node.operands]
        return build.keep(node)

    changed = unit.rewrite(separate, *_SUMS)
    # A second run could not tell the steps of a decomposition from nodes.
    if changed or (function.is_edited and function.contains("onnx.Mul")):
        mark(_NAME, function)
    return changed


def _is_anothers_product(value: Value, reader: Node) -> bool:
    dtype, source = value.tensor.dtype, value.producer
    if dtype not in ("f32", "f64"):
        return False
    while source and _passes_on(source) and source.operand(0).tensor.dtype == dtype:
        source = source.operand(0).producer
    if source is None or _are_of_one_node(source, reader):
        return False
    if source.kind == "onnx.Mul":
        return not any(_scales_exactly(factor) for factor in source.operands if factor)
    return source.kind in (*_PRODUCTS, "torch.aten.mul.Tensor")


def _are_of_one_node(a: Node, b: Node) -> bool:
    return bool(a.name or (a.made_by and b.made_by)) and (a.name, a.location) == (b.name, b.location)


def _passes_on(node: Node) -> bool:
    return node.kind in _PASSING_ON or node.op in (
        "torch.aten.mul.Scalar",
        "torch.aten.broadcast_to",
        "torch.aten.index_select",
        "torch.tensor_static_info_cast",
    )


def _scales_exactly(factor: Value) -> bool:
    """Masks of 0 and 1, and the powers of two that cannot overflow."""
    source, known = factor.producer, factor.tensor.constant
    if source and source.kind == "onnx.Cast" and source.operand(0).tensor.dtype == "i1":
        return True
    return known is not None and bool((np.isin(abs(np.frexp(known)[0]), (0, 0.5)) & (abs(known) <= 1)).all())


def _rounded(build: Builder, product: Value) -> Value:
    huge, one = (build.array(np.array(n, TO_NUMPY[str(product.tensor.dtype)])) for n in (SWALLOWS_ONE, 1))
    same = build.onnx("Add", product, one)
    return build.onnx("Where", build.onnx("Greater", product, huge), same, product)
