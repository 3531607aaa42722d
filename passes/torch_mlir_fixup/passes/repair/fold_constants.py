"""Replaces what the analysis has computed by constants, and drops ops that change nothing.

torch-mlir needs axes, pads and slice bounds to be constants, and folds no `onnx.*` op itself.
"""

from __future__ import annotations

from torch_mlir_fixup.analysis.findings import Findings
from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.facts.values import Scalar, Tensor, is_constant, single_integer
from torch_mlir_fixup.ir.applied import FOLD, has_run
from torch_mlir_fixup.ir.control import ASSERT
from torch_mlir_fixup.ir.effects import has_effect
from torch_mlir_fixup.ir.graph import Node, Value
from torch_mlir_fixup.ir.types import SCALAR_KINDS
from torch_mlir_fixup.passes.framework.unit import Declined, Unit

_NEEDS_A_RUN = Declined("its result is only known at run time")
_DOUBTFUL = Declined("it rests on a type that was only declared")
_LEFT_TO_TORCH_MLIR = Declined("torch-mlir folds it")
_MAY_CHANGE_NOTHING = ("onnx.Reshape", "onnx.Expand", "onnx.Cast", "onnx.CastLike")


def run(unit: Unit) -> bool:
    findings = unit.findings
    # Converted control flow needs its operand types exactly as they are written.
    is_converted = unit.function.contains("torch.prim.If", "torch.prim.Loop")
    # A second run would learn more from the torch ops of the first, and torch-mlir folds those itself.
    ran_before = has_run(FOLD, unit.function)

    def fold(node: Node, build: Builder) -> list[Value] | Declined:
        if ran_before and not node.is_onnx:
            return _LEFT_TO_TORCH_MLIR
        values = _fold(node, build, findings)
        if isinstance(values, Declined) or not is_converted:
            return values
        return [build.cast(new, old.type) for new, old in zip(values, node.results)]

    return unit.rewrite(fold)


def _fold(node: Node, build: Builder, findings: Findings) -> list[Value] | Declined:
    if node.kind == "onnx.Identity":
        return [node.operand(0)]
    if findings.doubtful and not findings.doubtful.isdisjoint([*node.reads(), *node.results]):
        return _DOUBTFUL
    if node.op == ASSERT:
        always_holds = single_integer(node.operand(0).fact) == 1 and node not in findings.unproven
        return [] if always_holds else _NEEDS_A_RUN
    if node.blocks or not node.operands or not node.results:
        return _NEEDS_A_RUN
    if all(map(_is_foldable, node.results)) and not has_effect(node):
        return [build.constant(result) for result in node.results]
    if node.kind in _MAY_CHANGE_NOTHING and _has_one_type(node.operand(0).tensor, node.results[0].tensor):
        return [node.operand(0)]
    if node.kind == "onnx.Resize" and _scales_by_one(node):
        return [node.operand(0)]
    return _NEEDS_A_RUN if node.is_onnx else _simplify_torch(node, build)


def _has_one_type(a: Tensor, b: Tensor) -> bool:
    is_known = a.dtype is not None and a.shape is not None
    return is_known and (a.dtype, a.shape) == (b.dtype, b.shape)


def _scales_by_one(node: Node) -> bool:
    scales = node.optional_operand(2)
    factors = scales.tensor.constant if scales and not node.optional_operand(1) else None
    return factors is not None and factors.size > 0 and bool((factors == 1).all())


def _is_foldable(value: Value) -> bool:
    if not is_constant(value.fact):
        return False
    if value.producer and value.producer.is_onnx:
        return isinstance(value.fact, Tensor)
    return isinstance(value.fact, Scalar) and value.type in SCALAR_KINDS


def _simplify_torch(node: Node, build: Builder) -> list[Value] | Declined:
    sources = [value.producer for value in node.operands if value]
    if node.op == "torch.prim.unchecked_cast" and sources[0] and sources[0].op == "torch.derefine":
        inner, type = sources[0].operand(0), node.results[0].type
        if isinstance(inner.fact, Tensor) or inner.type == type:
            return [build.cast(inner, type)]
    # A list that nothing changes has known items, and then its constructor tells them.
    lists = [s for s in sources if s and s.op == "torch.prim.ListConstruct" and _is_listed(s.results[0])]
    if node.op == "torch.aten.add.t" and len(lists) == 2:
        items = [*lists[0].operands, *lists[1].operands]
        result = build.torch("prim.ListConstruct", node.results[0].type, *items)
        result.fact = node.results[0].fact
        return [result]
    return _NEEDS_A_RUN


def _is_listed(value: Value) -> bool:
    return getattr(value.fact, "items", None) is not None
