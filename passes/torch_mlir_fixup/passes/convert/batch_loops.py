"""Runs all iterations of a Loop at once, if each only reduces a slice. See `fusion/batching/`."""

from __future__ import annotations

from torch_mlir_fixup.analysis.rules import Invalid
from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.build.operators import InvalidOp
from torch_mlir_fixup.build.tracing import CURRENT, DeclinedError, Trace
from torch_mlir_fixup.fusion.batching.loops import all_at_once
from torch_mlir_fixup.ir.control import LoopView
from torch_mlir_fixup.ir.graph import Node, Value
from torch_mlir_fixup.passes.framework.stages import BATCH_LOOPS
from torch_mlir_fixup.passes.framework.unit import Declined, Unit


def run(unit: Unit) -> bool:
    if not unit.target.fuses or unit.options.strict or not unit.function.contains("onnx.Loop"):
        return False
    context = unit.function_context()

    def batch(node: Node, build: Builder) -> list[Value] | Declined:
        if not unit.findings.doubtful.isdisjoint(node.reads()):
            return Declined("it rests on a type that was only declared")
        trace = Trace(node, Builder([], node, unit.function.opset), context)
        token = CURRENT.set(trace)
        try:
            results = [result.value for result in all_at_once(LoopView(node))]
        except (DeclinedError, Invalid, InvalidOp) as declined:
            return Declined(str(declined))
        finally:
            CURRENT.reset(token)
        build.nodes += trace.build.nodes
        unit.record(node, "decomposed", "each iteration only reduces a slice", rewrite=BATCH_LOOPS)
        for old, new in zip(node.results, results):
            new.name = old.name
        return results

    return unit.rewrite(batch, "onnx.Loop")
