"""IREE can give a result of an If or a loop the dynamic size that it has in the other branch of a later If.

Such a tensor has no op that tells its size, so `findSizeValue` asks any op that reads it. If its size was
picked by the same condition, each branch of the later If knows a size of its own, and either may answer.
A copy before that If has an op that tells.

%y = If(%c) { Abs(%looped) } else { ... }   =>   %own = Slice(Pad(%looped)); %y = If(%c) { Abs(%own) } ...
"""

from __future__ import annotations

from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.facts.values import single_integer
from torch_mlir_fixup.ir.edits import substitute
from torch_mlir_fixup.ir.graph import Node, Value
from torch_mlir_fixup.passes.framework.unit import Declined, Unit

_KEEP_THE_BUFFER = {f"onnx.{name}" for name in ("Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze")}
_KEEP_THE_BUFFER |= {"torch.tensor_static_info_cast"}
_KEEP_THE_CONDITION = {"onnx.Cast", "onnx.Not", *_KEEP_THE_BUFFER}
# Two conditions that agree for this many ops are taken for one.
_DEPTH = 4


def run(unit: Unit) -> bool:
    if not unit.function.contains("onnx.If"):
        return False
    unit.commit_types()
    picked_sizes: list[Value] = []

    def copy_operands(node: Node, build: Builder) -> list[Value] | Declined:
        condition = _origin(node.operand(0), _KEEP_THE_CONDITION)
        is_repeated = any(_may_be_merged(condition, earlier, _DEPTH) for earlier in picked_sizes)
        if any(map(_is_dynamic, node.results)):
            picked_sizes.append(condition)
        at_risk = list(filter(_has_no_size_of_its_own, _read_in_both_branches(node))) if is_repeated else []
        if not at_risk:
            return Declined("no tensor that both branches read has a size that depends on its condition")
        copies = {value: _copied(build, value) for value in at_risk}
        for block in node.blocks:
            substitute(block, copies)
        return build.keep(node)

    return unit.rewrite(copy_operands, "onnx.If")


def _copied(build: Builder, value: Value) -> Value:
    """IREE sees through every plainer copy."""
    rank = value.tensor.rank or 1
    padded = build.onnx("Pad", value, [*[0] * rank, 1, *[0] * (rank - 1)])
    return build.onnx("Slice", padded, [0], build.size(value, 0), [0])


def _origin(value: Value, through: set[str]) -> Value:
    while value.producer and value.producer.kind in through:
        value = value.producer.operand(0)
    return value


def _may_be_merged(a: Value | None, b: Value | None, depth: int) -> bool:
    if a is b or a is None or b is None:
        return a is b
    known = single_integer(a.fact)
    if known is not None and known == single_integer(b.fact):
        return True
    if not (a.producer and b.producer and a.producer.kind == b.producer.kind):
        return False
    pairs = zip(a.producer.operands, b.producer.operands)
    return not depth or all(_may_be_merged(first, second, depth - 1) for first, second in pairs)


def _is_dynamic(value: Value) -> bool:
    return value.tensor.dtype is not None and value.tensor.static_shape is None


def _read_in_both_branches(node: Node) -> list[Value]:
    first, second = (
        [*(value for inner in block.nodes for value in inner.reads()), *block.outputs]
        for block in node.blocks
    )
    also_read = set(second)
    return [value for value in dict.fromkeys(first) if value in also_read]


def _has_no_size_of_its_own(value: Value) -> bool:
    source = _origin(value, _KEEP_THE_BUFFER).producer
    return _is_dynamic(value) and source is not None and bool(source.blocks)
