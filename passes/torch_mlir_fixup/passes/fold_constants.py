"""Replaces what the analysis has computed by constants, and drops ops that change nothing.

torch-mlir needs axes, pads and slice bounds to be constants, and folds no `onnx.*` op itself.
"""

from __future__ import annotations

from dataclasses import dataclass

from torch_mlir_fixup.analysis.builder import Builder
from torch_mlir_fixup.facts.dtypes import TO_ONNX
from torch_mlir_fixup.facts.values import Scalar, Tensor, is_constant
from torch_mlir_fixup.ir.control import ASSERT
from torch_mlir_fixup.ir.effects import has_effect
from torch_mlir_fixup.ir.graph import Node, Value
from torch_mlir_fixup.ir.types import SCALAR_KINDS
from torch_mlir_fixup.passes.base import Pass, Unit


@dataclass(frozen=True)
class FoldConstants(Pass):
    """Fold small constants and no-ops. Declines whatever rests on a type that was only declared."""

    flag = "fixup-fold-constants"

    def apply(self, unit: Unit) -> bool:
        findings = unit.findings

        def fold(node: Node, build: Builder) -> list[Value] | None:
            if node.kind == "onnx.Identity":
                return [node.operand(0)]
            if findings.doubtful and not findings.doubtful.isdisjoint([*node.reads(), *node.results]):
                return None
            if node.op == ASSERT:
                return [] if is_constant(node.operand(0).fact) and node not in findings.unproven else None
            if (
                node.operands
                and node.results
                and all(map(_is_foldable, node.results))
                and not has_effect(node)
            ):
                return None if node.blocks else [build.constant(result) for result in node.results]
            return _simplify_onnx(node, build) if node.is_onnx else _simplify_torch(node, build)

        def fold_keeping_types(node: Node, build: Builder) -> list[Value] | None:
            values = fold(node, build)
            return values and [build.cast(new, old.type) for new, old in zip(values, node.results)]

        # Converted control flow needs its operand types exactly as they are written.
        is_converted = unit.function.contains("torch.prim.If", "torch.prim.Loop")
        unit.rewrite(fold_keeping_types if is_converted else fold)
        unit.remove_dead_code()
        return False


def _is_foldable(value: Value) -> bool:
    producer_is_onnx = bool(value.producer and value.producer.is_onnx)
    kind = Tensor if producer_is_onnx else Scalar
    return (
        isinstance(value.fact, kind)
        and is_constant(value.fact)
        and (producer_is_onnx or value.type in SCALAR_KINDS)
    )


def _simplify_onnx(node: Node, build: Builder) -> list[Value] | None:
    kind = node.kind
    if kind == "onnx.Constant" and "value" not in node.attrs and is_constant(node.results[0].fact):
        return [build.constant(node.results[0])]
    if kind.startswith("onnx.Reduce") and node.operand(0).tensor.shape == ():
        # onnxruntime ignores the axes for a scalar; ONNX's inference and torch-mlir reject them.
        del node.operands[1:]
        node.attrs.pop("axes", None)
    if kind not in ("onnx.Reshape", "onnx.Expand", "onnx.Cast", "onnx.CastLike", "onnx.Gemm"):
        return None
    source, result = node.operand(0), node.results[0]
    before, after = source.tensor, result.tensor
    if kind == "onnx.Gemm":
        # onnxruntime reads a vector as one row; the operator's definition and torch-mlir do not.
        node.operands[0] = build.onnx("Unsqueeze", source, [0]) if before.rank == 1 else source
    elif (
        after.shape is not None and after.dtype and (before.dtype, before.shape) == (after.dtype, after.shape)
    ):
        return [source]
    elif kind == "onnx.CastLike" and after.dtype:
        node.op, node.operands, node.attrs["to"] = "onnx.Cast", [source], TO_ONNX[after.dtype]
    return None


def _simplify_torch(node: Node, build: Builder) -> list[Value] | None:
    sources = [value.producer for value in node.operands if value]
    if node.op == "torch.prim.unchecked_cast" and sources[0] and sources[0].op == "torch.derefine":
        inner, type = sources[0].operand(0), node.results[0].type
        return [build.cast(inner, type)] if isinstance(inner.fact, Tensor) or inner.type == type else None
    # A list that nothing changes has known items, and then its constructor tells them.
    lists = [s for s in sources if s and s.op == "torch.prim.ListConstruct" and _is_listed(s.results[0])]
    if node.op == "torch.aten.add.t" and len(lists) == 2:
        result = build.torch(
            "prim.ListConstruct", node.results[0].type, *lists[0].operands, *lists[1].operands
        )
        result.fact = node.results[0].fact
        return [result]
    return None


def _is_listed(value: Value) -> bool:
    return getattr(value.fact, "items", None) is not None
