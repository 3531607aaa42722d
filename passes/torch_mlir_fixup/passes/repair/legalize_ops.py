"""Respells the forms that onnxruntime takes, and that ONNX's inference or torch-mlir does not."""

from __future__ import annotations

from torch_mlir_fixup.analysis.rules.elementwise import REDUCTIONS
from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.facts.dtypes import TO_ONNX
from torch_mlir_fixup.facts.values import is_constant
from torch_mlir_fixup.ir.graph import Node, Value
from torch_mlir_fixup.passes.framework.unit import Declined, Unit

_IS_PLAIN = Declined("it has its plain form")


def run(unit: Unit) -> bool:
    doubtful = unit.findings.doubtful

    def legalize(node: Node, build: Builder) -> list[Value] | Declined:
        respell = _FORMS.get(node.kind)
        if not respell or not doubtful.isdisjoint(node.operands):
            return _IS_PLAIN
        return respell(node, build)

    return unit.rewrite(legalize)


def _constant(node: Node, build: Builder) -> list[Value] | Declined:
    if "value" in node.attrs or not is_constant(node.results[0].fact):
        return _IS_PLAIN
    return [build.constant(node.results[0])]


def _reduction(node: Node, build: Builder) -> list[Value] | Declined:
    """onnxruntime ignores the axes for a scalar."""
    if node.operand(0).tensor.shape != () or not (node.optional_operand(1) or "axes" in node.attrs):
        return _IS_PLAIN
    del node.operands[1:]
    node.attrs.pop("axes", None)
    return build.keep(node)


def _gemm(node: Node, build: Builder) -> list[Value] | Declined:
    """onnxruntime reads a vector as one row."""
    if node.operand(0).tensor.rank != 1:
        return _IS_PLAIN
    node.operands[0] = build.onnx("Unsqueeze", node.operand(0), [0])
    return build.keep(node)


def _cast_like(node: Node, build: Builder) -> list[Value] | Declined:
    dtype = node.results[0].tensor.dtype
    if dtype is None:
        return Declined("its element type is unknown")
    node.op, node.operands, node.attrs["to"] = "onnx.Cast", node.operands[:1], TO_ONNX[dtype]
    return build.keep(node)


_FORMS = {
    "onnx.Constant": _constant,
    "onnx.Gemm": _gemm,
    "onnx.CastLike": _cast_like,
    **{f"onnx.{op}": _reduction for op in REDUCTIONS},
}
