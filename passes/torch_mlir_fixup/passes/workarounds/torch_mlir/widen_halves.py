"""Computes floats of 16 bits in float32, as onnxruntime does on a CPU. Only what is stored is rounded.

%b = Mul(%a, %a); %c = ReduceMean(%b)   =>   %w = Cast(%a); %c = Cast(ReduceMean(Mul(%w, %w)))
"""

from __future__ import annotations

import numpy as np

from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.facts.dtypes import TO_ONNX
from torch_mlir_fixup.facts.values import Tensor
from torch_mlir_fixup.ir.edits import substitute
from torch_mlir_fixup.ir.graph import Block, Node, Value
from torch_mlir_fixup.ir.types import UNTYPED, type_of
from torch_mlir_fixup.passes.framework.unit import Unit

_HALVES = ("f16", "bf16")
_MOVES = {
    f"onnx.{op}"
    for op in [
        "Compress",
        "Concat",
        "DepthToSpace",
        "Expand",
        "Flatten",
        "Gather",
        "GatherElements",
        "GatherND",
        "Identity",
        "Pad",
        "Reshape",
        "ReverseSequence",
        "Slice",
        "SpaceToDepth",
        "Split",
        "Squeeze",
        "Tile",
        "Transpose",
        "Trilu",
        "Unsqueeze",
        "Where",
    ]
}
# These read no value, or take their result's type from an attribute, or read the bits.
_LEFT_ALONE = ("Shape", "Size", "Cast", "BitCast", "EyeLike", "Random", "Bernoulli", "Sequence", "Optional")


def run(unit: Unit) -> bool:
    unit.analyze()
    narrowed: dict[Value, Value] = {}
    if not _widen(unit.function.body, unit.function.opset, narrowed):
        return False
    substitute(unit.function.body, narrowed)
    return True


def _is_half(value: Value | None) -> bool:
    return value is not None and value.tensor.dtype in _HALVES


def _computes(node: Node) -> bool:
    if not node.is_onnx or node.blocks or node.domain not in ("", "com.microsoft") or node.kind in _MOVES:
        return False
    if node.op.removeprefix("onnx.").startswith(_LEFT_ALONE) or "Sequence" in node.op:
        return False
    is_typed_by_an_attribute = any(map(_is_half, node.results)) and node.attrs.get("output_dtype")
    return any(map(_is_half, node.operands)) and not is_typed_by_an_attribute


def _widen(block: Block, opset: int, narrowed: dict[Value, Value]) -> bool:
    """`narrowed` gets the rounded value that takes the place of each result."""
    changed = False
    # What other ops than those that compute read in 16 bits.
    stored = {*block.outputs, *(value for node in block.nodes if _stores(node) for value in node.reads())}
    computed: dict[Value, Value] = {}
    widened: dict[Value, Value] = {}
    nodes: list[Node] = []
    for node in block.nodes:
        for inner in node.blocks:
            changed |= _widen(inner, opset, narrowed)
        build, halves = Builder(nodes, node, opset), list(filter(_is_half, node.operands))
        is_between = (
            node.kind in _MOVES
            and halves
            and computed.keys() >= set(halves)
            and stored.isdisjoint(node.results)
        )
        if (
            node.kind == "onnx.Cast"
            and node.operand(0) in computed
            and node.attrs.get("to") == TO_ONNX["f32"]
        ):
            node.operands[0] = computed[node.operand(0)]
        if not (_computes(node) or is_between):
            nodes.append(node)
            continue
        changed = True
        if node.kind == "onnx.Clip" and node.operand(0).tensor.dtype == "f16":
            _spell_out_bounds(node, build)
        for value in filter(None, halves):
            if value not in computed and value not in widened:
                widened[value] = build.onnx("Cast", value, to=TO_ONNX["f32"])
        node.operands = [value and computed.get(value, widened.get(value, value)) for value in node.operands]
        nodes.append(node)
        for index, old in enumerate(node.results):
            if _is_half(old):
                fact = Tensor("f32", old.tensor.shape)
                computed[old] = node.results[index] = wide = Value(type_of(fact) or UNTYPED, fact=fact)
                wide.producer = node
                narrowed[old] = build.onnx("Cast", wide, to=TO_ONNX[str(old.tensor.dtype)])
                narrowed[old].name = old.name
    block.nodes = nodes
    return changed


def _stores(node: Node) -> bool:
    return not _computes(node) and node.kind not in ("onnx.Shape", "onnx.Size")


def _spell_out_bounds(clip: Node, build: Builder) -> None:
    """A missing bound is the largest number of the type, and that of float32 would round to infinity."""
    largest = np.float32(np.finfo(np.float16).max)
    low, high = clip.optional_operand(1), clip.optional_operand(2)
    clip.operands[1:] = low or build.array(np.array(-largest)), high or build.array(np.array(largest))
