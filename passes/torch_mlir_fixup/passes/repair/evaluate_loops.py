"""Removes a loop that never runs, and evaluates one that needs no run-time tensor data."""

from __future__ import annotations

from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.errors import Refusal
from torch_mlir_fixup.facts.values import Scalar, Tensor, is_constant
from torch_mlir_fixup.ir.control import LOOPS, LoopView
from torch_mlir_fixup.ir.edits import size_of
from torch_mlir_fixup.ir.effects import has_effect
from torch_mlir_fixup.ir.graph import Node, Value
from torch_mlir_fixup.ir.types import ListType
from torch_mlir_fixup.limits import MAX_UNROLLED_OPS
from torch_mlir_fixup.passes.framework.unit import Declined, Unit


def run(unit: Unit) -> bool:
    if not unit.function.contains(*LOOPS):
        return False
    findings = unit.findings
    # The body of a loop that is unrolled is analysed again first, with the trip number known.
    inner = {node for loop in findings.evaluated for node in loop.blocks[0].walk()}

    def evaluate(node: Node, build: Builder) -> list[Value] | Declined:
        trips, loop = findings.trips.get(node), LoopView(node)
        if trips is None or node in inner:
            return Declined("its trip count is unknown")
        if not findings.doubtful.isdisjoint(node.reads()):
            return Declined("it rests on a type that was only declared")
        if trips == 0:
            return _without_trips(unit, loop, build)
        if node in findings.evaluated and all(map(_is_literal, node.results)) and not has_effect(node):
            unit.record(node, "evaluated", f"its {trips} iterations need no run-time data")
            return [build.constant(result) for result in node.results]
        # A TorchScript list cannot pass through a compiled loop.
        carries_list = not node.is_onnx and any(isinstance(value.type, ListType) for value in node.results)
        if node not in findings.evaluated and not carries_list:
            return Declined("it carries run-time data")
        if trips * size_of(loop.body.nodes) > MAX_UNROLLED_OPS:
            return Declined(f"unrolled, it would pass {MAX_UNROLLED_OPS} ops")
        unit.record(node, "unrolled", f"it makes {trips} trips")
        return build.unrolled(loop, trips)

    return unit.rewrite(evaluate, *LOOPS)


def _is_literal(value: Value) -> bool:
    return isinstance(value.fact, Tensor | Scalar) and is_constant(value.fact)


def _without_trips(unit: Unit, loop: LoopView, build: Builder) -> list[Value]:
    node, empties = loop.node, []
    verdict = unit.findings.verdicts.get(node)
    for result in loop.scan_results:
        shape, dtype = result.tensor.static_shape, result.tensor.dtype
        if shape is None or dtype is None:
            why = verdict.reason if verdict else "its body has no ranks"
            raise Refusal(
                f"{node.label} has no iterations, and the rank of its scan output is unknown: {why}",
                node.location,
            )
        empties.append(build.zeros(dtype, shape))
    if verdict and verdict.needs_check:
        unit.check(
            build,
            node,
            build.negated(build.starts(loop)),
            f"its trip count must be 0, because {verdict.reason}",
        )
    if verdict:
        unit.record(node, "removed", verdict.reason, proof=verdict.proof)
    else:
        unit.record(node, "removed", "it makes no trips")
    return loop.initial + empties
