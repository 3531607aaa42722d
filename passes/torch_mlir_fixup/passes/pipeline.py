"""The order of the passes."""

from __future__ import annotations

from dataclasses import dataclass

from torch_mlir_fixup.ir.control import CONTROL_FLOW, IFS
from torch_mlir_fixup.ir.graph import Program
from torch_mlir_fixup.limits import MAX_REPAIR_ROUNDS, SINK_BUDGET
from torch_mlir_fixup.passes.assume import Assume
from torch_mlir_fixup.passes.base import CheckingPass, Pass, Unit
from torch_mlir_fixup.passes.convert_if import ConvertIf
from torch_mlir_fixup.passes.convert_loop import ConvertLoop
from torch_mlir_fixup.passes.convert_scan import ConvertScan
from torch_mlir_fixup.passes.evaluate_loops import EvaluateLoops
from torch_mlir_fixup.passes.expand_squeeze import ExpandSqueeze
from torch_mlir_fixup.passes.flatten import Flatten
from torch_mlir_fixup.passes.fold_constants import FoldConstants
from torch_mlir_fixup.passes.infer_types import InferTypes
from torch_mlir_fixup.passes.inline_calls import InlineCalls
from torch_mlir_fixup.passes.lower_sequences import LowerSequences
from torch_mlir_fixup.passes.prune_branches import PruneBranches
from torch_mlir_fixup.passes.refusals import require_ranks
from torch_mlir_fixup.passes.report import Report
from torch_mlir_fixup.passes.safe_loops import SafeLoops
from torch_mlir_fixup.passes.sink_consumers import SinkConsumers
from torch_mlir_fixup.passes.value_semantics import ValueSemantics
from torch_mlir_fixup.passes.workarounds.bounded_sizes import BoundedSizes
from torch_mlir_fixup.passes.workarounds.constant_scatter import ConstantScatter
from torch_mlir_fixup.passes.workarounds.dynamic_broadcast import DynamicBroadcast
from torch_mlir_fixup.passes.workarounds.dynamic_squeeze import DynamicSqueeze
from torch_mlir_fixup.passes.workarounds.empty_reshape import EmptyReshape
from torch_mlir_fixup.passes.workarounds.flat_reshape import FlatReshape
from torch_mlir_fixup.passes.workarounds.nearest_upsample import NearestUpsample
from torch_mlir_fixup.passes.workarounds.negated_slice import NegatedSlice
from torch_mlir_fixup.passes.workarounds.reflect_pad import ReflectPad
from torch_mlir_fixup.passes.workarounds.strided_conv import StridedConv
from torch_mlir_fixup.passes.workarounds.vector_lengths import VectorLengths

_CONVERT: list[type[Pass]] = [ConvertScan, ConvertIf, SafeLoops, ConvertLoop]
_WORKAROUNDS: list[type[Pass]] = [
    VectorLengths,
    DynamicBroadcast,
    ReflectPad,
    DynamicSqueeze,
    EmptyReshape,
    FlatReshape,
    StridedConv,
    NegatedSlice,
    ConstantScatter,
    BoundedSizes,
]


@dataclass(frozen=True)
class Repair(Assume, CheckingPass):
    """The repair stage alone, whose result is still made of ONNX operators and run-time checks."""

    flag = "onnx-fixup-repair"
    sink_budget: int = SINK_BUDGET

    def run(self, program: Program, units: list[Unit]) -> None:
        InlineCalls().run(program, units)
        Assume(self.input_shapes, self.dims, self.input_values).run(program, units)
        for unit in units:
            self.apply(unit)

    def apply(self, unit: Unit) -> bool:
        # Each of these makes work for the others. Most models are done after one round.
        steps = [
            PruneBranches(),
            EvaluateLoops(),
            FoldConstants(),
            ExpandSqueeze(),
            SinkConsumers(self.sink_budget),
            LowerSequences(),
            ValueSemantics(),
        ]
        while unit.rounds <= MAX_REPAIR_ROUNDS and any(step.apply(unit) for step in steps):
            unit.rounds += 1
        InferTypes().apply(unit)
        require_ranks(unit)
        for node in unit.function.body.walk():
            if node.kind in CONTROL_FLOW:
                is_if = node.kind in IFS
                unit.record(node, "kept", "both branches can run" if is_if else "it needs run-time data")
        return False


@dataclass(frozen=True)
class Pipeline(Repair):
    """Repair the control flow, convert it, and work around upstream's defects."""

    flag = "onnx-fixup-pipeline"

    def apply(self, unit: Unit) -> bool:
        super().apply(unit)
        decided = len(unit.report.decisions)
        for step in _CONVERT + _WORKAROUNDS:
            step().apply(unit)
        has_new_check = any(decision.check for decision in unit.report.decisions[decided:])
        has_scalar_code = unit.function.contains("torch.prim.Loop", "torch.aten.size.int")
        if unit.function.opset and (has_new_check or has_scalar_code):
            # The analysis learns more from either, so do now what a second run would.
            unit.invalidate()
            PruneBranches().apply(unit)
            FoldConstants().apply(unit)
            unit.commit_types()
            for step in _WORKAROUNDS:
                step().apply(unit)
        return False


_REPAIR: list[type[Pass]] = [
    InlineCalls,
    Assume,
    ValueSemantics,
    PruneBranches,
    EvaluateLoops,
    FoldConstants,
    ExpandSqueeze,
    SinkConsumers,
    LowerSequences,
    InferTypes,
]
_ALL: list[type[Pass]] = [Pipeline, Repair, *_REPAIR, *_CONVERT, *_WORKAROUNDS, Flatten, NearestUpsample]
PASSES = {kind.flag: kind for kind in _ALL}


def run_pass(step: Pass, program: Program, report: Report) -> None:
    report.notes += program.notes
    strict = isinstance(step, CheckingPass) and step.strict
    step.run(program, [Unit(function, report, strict) for function in program.functions])
