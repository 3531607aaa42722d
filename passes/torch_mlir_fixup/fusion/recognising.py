"""Finds an op that a model has spelt out, so that the rules for that op see it."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.build.conditions import decline
from torch_mlir_fixup.build.tensors import Tensor, emit
from torch_mlir_fixup.build.tracing import CURRENT, Trace, current
from torch_mlir_fixup.decompositions.framework.registry import decomposes
from torch_mlir_fixup.facts import values
from torch_mlir_fixup.fusion.forms import constants_of
from torch_mlir_fixup.ir.graph import Node, Value

Spelling = Callable[[Tensor], Tensor]
_COMMUTATIVE = ("onnx.Add", "onnx.Mul")


def recognises(op: str, ending_in: str, **attrs: Any) -> Callable[[Spelling], Spelling]:
    """Register a function that spells out an op of one operand, with `ending_in` as its last op."""

    def register(spelling: Spelling) -> Spelling:
        def replace(*_: Tensor | None, **__: Any) -> Tensor:
            operand, result = _traced(spelling, current().build.opset)
            assert result.producer
            matched: dict[Value, Value] = {}
            if not _same_node(result.producer, current().node, matched):
                decline(f"it does not end a {op}")
            return emit(op, Tensor(matched[operand]), **attrs)[0]

        replace.__module__, replace.__name__ = spelling.__module__, spelling.__name__
        decomposes(ending_in, because=f"it ends a {op}, which has a kernel", name="spelt-out-ops")(replace)
        return spelling

    return register


@cache
def _traced(spelling: Spelling, opset: int) -> tuple[Value, Value]:
    operand = Value(fact=values.Tensor("f32", values.unknown_sizes(2)))
    origin = Node("onnx.Identity")
    token = CURRENT.set(Trace(origin, Builder([], origin, opset), current().context))
    try:
        return operand, spelling(Tensor(operand)).value
    finally:
        CURRENT.reset(token)


def _same_value(pattern: Value, value: Value, matched: dict[Value, Value]) -> bool:
    if pattern in matched:
        return matched[pattern] is value
    matched[pattern] = value
    if (number := pattern.tensor.constant) is not None:
        known = value.tensor.constant
        return known is not None and known.shape == () and bool(known == number)
    if pattern.producer is None:
        return value.tensor.dtype == pattern.tensor.dtype
    return value.producer is not None and _same_node(pattern.producer, value.producer, matched)


def _same_node(pattern: Node, node: Node, matched: dict[Value, Value]) -> bool:
    if pattern.kind != node.kind:
        return False
    if pattern.op.startswith("onnx.Reduce"):
        is_alike = _axes_from_the_end(pattern) == _axes_from_the_end(node)
        is_alike &= bool(pattern.attrs.get("keepdims", 1)) == bool(node.attrs.get("keepdims", 1))
        return is_alike and _same_value(pattern.operand(0), node.operand(0), matched)
    operands = list(node.reads())
    for order in (operands, operands[::-1])[: 1 + (node.kind in _COMMUTATIVE)]:
        attempt = dict(matched)
        if all(_same_value(a, b, attempt) for a, b in zip(pattern.reads(), order, strict=True)):
            matched.update(attempt)
            return True
    return False


def _axes_from_the_end(reduction: Node) -> set[int]:
    rank, given = reduction.operand(0).tensor.rank, reduction.optional_operand(1)
    axes = constants_of(given) if given else reduction.attrs.get("axes")
    return {axis % rank - rank for axis in axes} if axes and rank else set()
