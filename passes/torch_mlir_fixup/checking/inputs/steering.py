"""Which inputs control a function's branches, its trip counts, and the shapes that it allocates."""

from __future__ import annotations

from torch_mlir_fixup.analysis.findings import Findings
from torch_mlir_fixup.analysis.origins import Choice, choices
from torch_mlir_fixup.facts import arithmetic as ar
from torch_mlir_fixup.facts.dims import Dim
from torch_mlir_fixup.facts.values import single_integer
from torch_mlir_fixup.ir.control import ASSERT, LoopView
from torch_mlir_fixup.ir.graph import Function, Node, Value

_MANY_TRIPS = 6
# The first operand from which on an op takes sizes.
_SIZE_OPERANDS = {
    **dict.fromkeys(["Range", "ConstantOfShape", "HannWindow", "HammingWindow", "BlackmanWindow"], 0),
    **dict.fromkeys(["Expand", "Tile", "Pad", "Resize", "OneHot", "CenterCropPad", "AffineGrid"], 1),
    **dict.fromkeys(["Col2Im", "DFT", "STFT"], 1),
    "MelWeightMatrix": 0,
    "MaxUnpool": 2,
}


def branch_choices(function: Function) -> list[Choice]:
    conditions = [node.operand(0) for node in function.body.walk() if node.kind == "onnx.If"]
    return _choices([single_integer(value.fact) for value in conditions])


def check_choices(function: Function) -> list[Choice]:
    """Ways to pass and to break each run-time check. Where one breaks, the original must fail too."""
    conditions = []
    for node in function.body.walk():
        if node.op == ASSERT and (source := node.operand(0).producer) and source.operands:
            conditions.append(single_integer(source.operand(0).fact))
    return _choices(conditions)


def trip_choices(function: Function) -> list[Choice]:
    """Ways to zero, one and many trips."""
    conditions: list[Dim | None] = []
    for node in function.body.walk():
        if (trips := _trips(node)) is not None:
            conditions += [ar.equal(trips, 0), ar.equal(trips, 1), ar.at_least(trips, _MANY_TRIPS)]
    return [choice for choice in _choices(conditions) if choice.outcome]


def _choices(conditions: list[Dim | None]) -> list[Choice]:
    return list(dict.fromkeys(choice for condition in conditions for choice in choices(condition or 0)))


def _trips(node: Node) -> Dim | None:
    if node.kind == "onnx.Loop" and (limit := node.optional_operand(0)):
        return single_integer(limit.fact)
    if node.kind == "onnx.Scan":
        source = node.operand(len(node.operands) - node.attrs["num_scan_inputs"])
        if shape := source.tensor.shape:
            return shape[LoopView(node).scan_option("scan_input_axes", 0)]
    return None


def sets_the_amount_of_work(function: Function, findings: Findings, arg: Value) -> bool:
    """Whether large contents of `arg` might make a run take all memory, or for ever."""
    reached = {arg}
    # The second round follows what a loop carries back.
    for node in [*function.body.walk()] * 2:
        if node.kind in ("onnx.Shape", "onnx.Size") or reached.isdisjoint(node.reads()):
            continue
        sizes = node.operands[_SIZE_OPERANDS.get(node.kind.removeprefix("onnx."), len(node.operands)) :]
        if node.kind == "onnx.Loop":
            sizes = node.operands[:1]
        if node in findings.stop_early or not reached.isdisjoint(sizes):
            return True
        reached.update(node.results)
        for block in node.blocks:
            reached.update(block.args)
    return False
