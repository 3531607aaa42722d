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
_VIEWS = ("onnx.Reshape", "onnx.Transpose")
# These read no value, or take their result's type from an attribute, or read the bits.
_LEFT_ALONE = ("Shape", "Size", "Cast", "BitCast", "EyeLike", "Random", "Bernoulli", "Sequence", "Optional")

# onnxruntime runs these on float16 itself, so a Cast before them does round.
_WITH_A_KERNEL_OF_HALVES = """Attention Celu Clip DequantizeLinear Dropout GatherBlockQuantized
    GroupQueryAttention IsInf IsNaN LayerNormalization MatMulNBits Max Min Mod QMoE QuantizeLinear
    RMSNormalization RotaryEmbedding Round ScatterElements ScatterND Shrink Sign SimplifiedLayerNormalization
    SkipLayerNormalization SkipSimplifiedLayerNormalization TensorScatter"""
_ROUNDING = {f"onnx.{op}" for op in _WITH_A_KERNEL_OF_HALVES.split()}
_LARGEST_HALF = np.float32(np.finfo(np.float16).max)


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
    # Rounded results after a move. Their views are widened too, so that a kernel can read through those.
    moved: set[Value] = set()
    sources = _sources_of_casts(block)
    nodes: list[Node] = []
    for node in block.nodes:
        for inner in node.blocks:
            changed |= _widen(inner, opset, narrowed)
        build, halves = Builder(nodes, node, opset), list(filter(_is_half, node.operands))
        is_between = (
            node.kind in _MOVES
            and halves
            and (computed.keys() >= set(halves) or (node.kind in _VIEWS and node.operand(0) in moved))
            and stored.isdisjoint(node.results)
        )
        if node.kind in _MOVES and not (computed.keys().isdisjoint(halves) and moved.isdisjoint(halves)):
            moved.update(node.results)
        if node.kind == "onnx.Cast" and halves and not _is_half(node.results[0]):
            half = node.operand(0)
            node.operands[0] = computed.get(half) or widened.get(half, half)
        if not (_computes(node) or is_between):
            nodes.append(node)
            continue
        changed = True
        if node.kind == "onnx.Clip" and _is_f16(node.operand(0)):
            _spell_out_bounds(node, build)
        has_half_mask = node.kind == "onnx.Attention" and _is_f16(node.optional_operand(3))
        unrounded = {} if node.op in _ROUNDING or node.made_by else sources
        for index, value in enumerate(node.operands):
            if value and value in computed:
                node.operands[index] = computed[value]
            elif value and _is_half(value):
                source = unrounded.get(value, value)
                if source not in widened:
                    widened[source] = _as_float32(source, build)
                node.operands[index] = widened[source]
        if has_half_mask:
            _hide_by_infinity(node, build)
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


def _is_f16(value: Value | None) -> bool:
    return value is not None and value.tensor.dtype == "f16"


def _as_float32(value: Value, build: Builder) -> Value:
    return value if value.tensor.dtype == "f32" else build.onnx("Cast", value, to=TO_ONNX["f32"])


def _sources_of_casts(block: Block) -> dict[Value, Value]:
    """onnxruntime merges the model's Cast to float16 with its own Cast back, unless the model has one too."""
    casts = [node for node in block.nodes if node.kind == "onnx.Cast" and not node.made_by]
    cast_back = {node.operand(0) for node in casts if node.results[0].tensor.dtype in ("f32", "f64")}
    return {
        node.results[0]: node.operand(0)
        for node in casts
        if _is_f16(node.results[0]) and not _is_half(node.operand(0)) and node.results[0] not in cast_back
    }


def _hide_by_infinity(attention: Node, build: Builder) -> None:
    """The lowest number of a mask's type hides a key, which that of float16 would not do in float32."""
    mask = attention.operand(3)
    hides = build.onnx("LessOrEqual", mask, build.array(np.array(-_LARGEST_HALF)))
    attention.operands[3] = build.onnx("Where", hides, build.array(np.array(-np.inf, np.float32)), mask)


def _stores(node: Node) -> bool:
    return not _computes(node) and node.kind not in ("onnx.Shape", "onnx.Size")


def _spell_out_bounds(clip: Node, build: Builder) -> None:
    """A missing bound is the largest number of the type, and that of float32 would round to infinity."""
    low, high = clip.optional_operand(1), clip.optional_operand(2)
    clip.operands[1:] = (
        low or build.array(np.array(-_LARGEST_HALF)),
        high or build.array(np.array(_LARGEST_HALF)),
    )
