"""IREE gives an If that only picks one of two tensors the sizes of the first, with no error.

Where both branches yield a value from outside, MLIR makes the If a select, and IREE makes that an elementwise
op. A Where that changes nothing keeps one value inside its branch.

%r = If(%c) { yield %a } else { yield %b }   =>   %r = If(%c) { yield Where(%c, %a, 0) } else { yield %b }
"""

from __future__ import annotations

from collections import Counter

from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.build.loop_forms import opaque_flag
from torch_mlir_fixup.build.opaque import where_true
from torch_mlir_fixup.ir.control import branch
from torch_mlir_fixup.ir.graph import Block, Node, Value
from torch_mlir_fixup.passes.framework.unit import Declined, Unit

# In some form, each of these gives back an operand, or computes a size for an op that does.
_MAY_FOLD_NAMES = """Add Cast Concat Constant Div Equal Expand Flatten Gather Identity Max Mean Min Mul Pad
    Pow Reshape Shape Slice Split Squeeze Sub Sum Tile Transpose Unsqueeze Where"""
_TORCH_NAMES = """aten.broadcast_to aten.cat aten.clone aten.contiguous aten.detach aten.dropout aten.reshape
    aten.slice.Tensor aten.to.dtype aten.view copy.to_tensor copy.to_vtensor prim.ListConstruct
    tensor_static_info_cast"""
_MAY_FOLD = {f"onnx.{name}" for name in _MAY_FOLD_NAMES.split()}
_MAY_FOLD |= {f"torch.{name}" for name in _TORCH_NAMES.split()}


def run(unit: Unit) -> bool:
    # Among ONNX operators, a `torch.prim.If` is one that we have made.
    kind = "onnx.If" if unit.function.opset else "torch.prim.If"
    if not unit.function.contains(kind):
        return False
    unit.commit_types()
    kinds = Counter(node.kind for node in unit.function.body.walk())

    def anchor(node: Node, build: Builder) -> list[Value] | Declined:
        then_block, else_block = branch(node, True), branch(node, False)
        at_risk = list(map(_may_differ_in_size, then_block.outputs, else_block.outputs))
        if not any(at_risk):
            return Declined("its branches yield equal or static sizes")
        inside = _stay_inside(then_block, kinds) | _stay_inside(else_block, kinds)
        changed = False
        for index, (first, second) in enumerate(zip(then_block.outputs, else_block.outputs)):
            if at_risk[index] and inside.isdisjoint((first, second)):
                then_block.outputs[index] = _unchanged(build, then_block, first, node.operand(0))
                changed = True
        return build.keep(node) if changed else Declined("a branch computes what it yields")

    return unit.rewrite(anchor, kind)


def _may_differ_in_size(first: Value, second: Value) -> bool:
    """A static tensor is cast inside its branch, which keeps it there."""
    a, b = first.tensor, second.tensor
    if a.dtype is None or getattr(first.type, "mutable", False):
        return False
    if a.shape is None or b.shape is None or a.shape == b.shape:
        return False
    return a.static_shape is None and b.static_shape is None


def _stay_inside(block: Block, kinds: Counter[str]) -> set[Value]:
    """The values of a branch that neither folding nor an equal op outside can replace."""
    own_kinds = Counter(node.kind for node in block.walk())
    inside: set[Value] = set()
    for node in block.nodes:
        may_fold = node.kind in _MAY_FOLD or bool(node.blocks)
        may_have_a_twin = kinds[node.kind] > own_kinds[node.kind] and not _is_anchor(node)
        if not (may_fold or may_have_a_twin) or not inside.isdisjoint(node.operands[:1]):
            inside.update(node.results)
    return inside


def _is_anchor(node: Node) -> bool:
    mask = node.operand(0).producer if node.op == "torch.aten.where.self" else None
    return mask is not None and mask.op == "torch.aten.logical_not"


def _unchanged(outside: Builder, block: Block, value: Value, condition: Value) -> Value:
    inside = outside.within(block.nodes)
    assert value.tensor.dtype
    if outside.opset:
        return inside.onnx("Where", inside.scalar(condition), value, inside.zeros(value.tensor.dtype, []))
    return where_true(inside, opaque_flag(outside, condition), value)
