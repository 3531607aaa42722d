"""The host waits for IREE's kernels at each condition that it reads, which costs more than a small kernel.

So a check moves behind the small ops that cannot fail, and shares one wait with the checks among them. An If
that only picks one of two flags reads no condition at all.

assert(%a); %b = Less(%n, %m); assert(%b)   =>   %b = Less(%n, %m); assert(%a); assert(%b)
If(%c) { yield %p } else { yield %q }       =>   Where(%c, %p, %q)
"""

from __future__ import annotations

from math import prod

from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.build.opaque import is_fenced
from torch_mlir_fixup.ir.control import ASSERT, branch
from torch_mlir_fixup.ir.graph import Block, Node, Value
from torch_mlir_fixup.ir.types import TensorType
from torch_mlir_fixup.limits import MAX_SYMBOLIC_ELEMENTS
from torch_mlir_fixup.passes.framework.unit import Declined, Unit

_ONNX_NAMES = """Abs Add And Cast Concat Constant Equal Greater GreaterOrEqual Less LessOrEqual Max Min Mul
    Not Or Sub Where"""
_TORCH_NAMES = """aten.Bool.Tensor aten.item aten.ne.int aten.select.int aten.tensor constant.bool
    constant.int constant.none prim.ListConstruct prim.NumToTensor.Scalar"""
_CANNOT_FAIL = {f"onnx.{name}" for name in _ONNX_NAMES.split()}
_CANNOT_FAIL |= {f"torch.{name}" for name in _TORCH_NAMES.split()}
# These cannot either, if all operands but the first are constant.
_WITH_CONSTANTS = {f"onnx.{name}" for name in ("ReduceMin", "ReduceProd", "Reshape", "Squeeze", "Unsqueeze")}


def run(unit: Unit) -> bool:
    if not unit.function.opset or is_fenced(unit.function) or not unit.function.contains(ASSERT, "onnx.If"):
        return False
    unit.commit_types()
    has_selected = unit.rewrite(_select, "onnx.If")
    return _delay_checks(unit.function.body) or has_selected


def _select(node: Node, build: Builder) -> list[Value] | Declined:
    inner = [each for block in node.blocks for each in block.nodes]
    pairs = list(zip(branch(node, True).outputs, branch(node, False).outputs))
    if any(each.kind != "onnx.Constant" for each in inner):
        return Declined("a branch has work to do")
    if not all(_is_flag(value) for pair in pairs for value in pair):
        return Declined("it yields more than flags")
    build.nodes += inner
    return [build.onnx("Where", build.scalar(node.operand(0)), *pair) for pair in pairs]


def _is_flag(value: Value) -> bool:
    return value.tensor.dtype == "i1" and value.tensor.shape == ()


def _delay_checks(block: Block) -> bool:
    nodes: list[Node] = []
    waiting: list[Node] = []
    changed = False
    for node in block.nodes:
        if node.op == ASSERT:
            waiting.append(node)
            continue
        if not _is_small_and_safe(node):
            nodes += waiting
            waiting.clear()
        for inner in node.blocks:
            changed |= _delay_checks(inner)
        nodes.append(node)
    nodes += waiting
    changed |= nodes != block.nodes
    block.nodes = nodes
    return changed


def _is_small_and_safe(node: Node) -> bool:
    if node.kind in _WITH_CONSTANTS:
        if any(value and value.tensor.constant is None for value in node.operands[1:]):
            return False
    elif node.kind not in _CANNOT_FAIL:
        return False
    types = [value.type for value in (*node.operands, *node.results) if value]
    return all(_is_small(type) for type in types if isinstance(type, TensorType))


def _is_small(type: TensorType) -> bool:
    count = prod(size for size in type.shape or () if isinstance(size, int))
    return type.is_static and 0 < count <= MAX_SYMBOLIC_ELEMENTS
