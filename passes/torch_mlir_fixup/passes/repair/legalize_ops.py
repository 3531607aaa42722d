"""Rewrites the forms of ops that onnxruntime accepts, and that ONNX's inference or torch-mlir rejects."""

from __future__ import annotations

from torch_mlir_fixup.analysis.rules.elementwise import REDUCTIONS, is_never_empty
from torch_mlir_fixup.analysis.rules.indexing import replace
from torch_mlir_fixup.analysis.rules.products import GEMM_TAKES_ANY_RANK_SINCE
from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.facts.dtypes import TO_ONNX
from torch_mlir_fixup.facts.values import Shape, Tensor, is_constant
from torch_mlir_fixup.ir.graph import Node, Value
from torch_mlir_fixup.passes.framework.unit import Declined, Unit

_IS_PLAIN = Declined("it has its plain form")
_SOFTMAXES = ("onnx.Softmax", "onnx.LogSoftmax", "onnx.Hardmax")


def run(unit: Unit) -> bool:
    doubtful = unit.findings.doubtful

    def legalize(node: Node, build: Builder) -> list[Value] | Declined:
        if node.kind in _SOFTMAXES and doubtful.isdisjoint(node.operands):
            return _softmax(node, build, unit)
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
    if node.operand(0).tensor.rank != 1 or build.opset >= GEMM_TAKES_ANY_RANK_SINCE:
        return _IS_PLAIN
    node.operands[0] = build.onnx("Unsqueeze", node.operand(0), [0])
    return build.keep(node)


def _softmax(node: Node, build: Builder, unit: Unit) -> list[Value] | Declined:
    """onnxruntime takes any axis for an empty tensor."""
    source, axis = node.operand(0), node.attrs.get("axis", -1)
    if not (rank := source.tensor.rank) or -rank <= axis < rank or is_never_empty(source.tensor):
        return _IS_PLAIN
    is_empty = build.onnx("Equal", build.onnx("Size", source), 0)
    unit.check(build, node, is_empty, f"axis {axis} is out of range for rank {rank}")
    return [source]


def _cast_like(node: Node, build: Builder) -> list[Value] | Declined:
    dtype = node.results[0].tensor.dtype
    if dtype is None:
        return Declined("its element type is unknown")
    node.op, node.operands, node.attrs["to"] = "onnx.Cast", node.operands[:1], TO_ONNX[dtype]
    return build.keep(node)


def _concat(node: Node, build: Builder) -> list[Value] | Declined:
    """onnxruntime skips an empty operand, whatever its other sizes and its rank."""
    parts, axis = [value for value in node.operands if value], node.attrs.get("axis", 0)
    kept = [part for part in parts if not _adds_nothing(part.tensor, axis)]
    if not kept or len(kept) == len(parts):
        return _IS_PLAIN
    rest = {_other_sizes(part.tensor, axis) for part in parts}
    # If all are empty, the first gives the result its other sizes.
    keeps_the_sizes = kept[0] is parts[0] or any(is_never_empty(part.tensor) for part in kept)
    if len(rest) == 1 or not keeps_the_sizes:
        return _IS_PLAIN
    node.operands = list(kept)
    return build.keep(node)


def _adds_nothing(part: Tensor, axis: int) -> bool:
    shape = part.shape or ()
    return -len(shape) <= axis < len(shape) and shape[axis] == 0


def _other_sizes(part: Tensor, axis: int) -> Shape | None:
    return replace(part.shape, axis % len(part.shape)) if part.shape else None


_FORMS = {
    "onnx.Concat": _concat,
    "onnx.Constant": _constant,
    "onnx.Gemm": _gemm,
    "onnx.CastLike": _cast_like,
    **{f"onnx.{op}": _reduction for op in REDUCTIONS},
}
