"""Removes control flow for backends that have none. It reads the torch backend form.

%r = prim.If(%c) { yield tanh(%x) } else { yield sigmoid(%x) }   =>   %r = where(%c, tanh(%x), sigmoid(%x))
"""

from __future__ import annotations

from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.build.opaque import remove_opaque_ops
from torch_mlir_fixup.ir.control import LoopView
from torch_mlir_fixup.ir.edits import size_of
from torch_mlir_fixup.ir.effects import PRODUCTS, aten_name, cannot_fail
from torch_mlir_fixup.ir.graph import Node, Value
from torch_mlir_fixup.ir.types import INT, TensorType
from torch_mlir_fixup.limits import MAX_FLATTENED_TRIPS, MAX_SELECTED_OPS, MAX_UNROLLED_OPS
from torch_mlir_fixup.passes.framework.unit import Declined, Unit

_FLAG = TensorType("i1", ())


def run(unit: Unit) -> bool:
    if not unit.function.contains("torch.prim.If", "torch.prim.Loop"):
        return False
    if was_fenced := remove_opaque_ops(unit.function):
        unit.note("flatten has undone fence-joins; run that again if the module goes to IREE")
    known_trips = unit.findings.trips

    def flatten(node: Node, build: Builder) -> list[Value] | Declined:
        if node.op == "torch.prim.If":
            if reason := why_not_select(node):
                return Declined(reason)
            unit.record(node, "selected", "both branches are cheap, and safe for every input")
            return _select(node, build)
        trips = known_trips.get(node, 0)
        if not 0 < trips <= MAX_FLATTENED_TRIPS or trips * size_of([node]) > MAX_UNROLLED_OPS:
            return Declined("its trip count is unknown, or too large")
        unit.record(node, "unrolled", f"it makes {trips} trips")
        return build.unrolled(LoopView(node), trips)

    return unit.rewrite(flatten, "torch.prim.If", "torch.prim.Loop") or was_fenced


def why_not_select(node: Node) -> str | None:
    if not all(isinstance(value.type, TensorType) and value.type.is_static for value in node.results):
        return "its results are not tensors of one static shape"
    nodes = [inner for block in node.blocks for inner in block.nodes]
    if unsafe := [inner for inner in nodes if not cannot_fail(inner)]:
        return f"{unsafe[-1].label} in a branch is not safe for every input"
    work = [aten_name(inner) for inner in nodes if inner.op.startswith("torch.aten.")]
    if len(work) > MAX_SELECTED_OPS or not PRODUCTS.isdisjoint(work):
        return "its branches cost too much to run both"
    return None


def _select(node: Node, build: Builder) -> list[Value]:
    mask = _as_tensor(node.operand(0), build)
    for block in node.blocks:
        build.nodes += block.nodes
    return [
        build.torch("aten.where.self", result.type, mask, then_value, else_value)
        for result, then_value, else_value in zip(node.results, *(block.outputs for block in node.blocks))
    ]


def _as_tensor(condition: Value, build: Builder) -> Value:
    """The tensor that the condition was read from, if there is one, so that no scalar is left."""
    source = condition.producer
    tensor = source.operand(0) if source and source.op == "torch.aten.Bool.Tensor" else None
    if not tensor or not isinstance(tensor.type, TensorType) or not tensor.type.is_static:
        number = build.torch("aten.Int.bool", INT, condition)
        tensor = build.torch("prim.NumToTensor.Scalar", TensorType("si64", ()), number)
    assert isinstance(tensor.type, TensorType)
    dtype = tensor.type.dtype
    if tensor.type.shape:
        tensor = build.torch("aten.view", TensorType(dtype, ()), tensor, build.int_list())
    return tensor if dtype == "i1" else build.torch("aten.ne.Scalar", _FLAG, tensor, 0)
