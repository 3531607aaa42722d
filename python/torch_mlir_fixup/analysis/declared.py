"""Which static dimensions that a model declares are worth keeping, although inference cannot confirm them."""

from __future__ import annotations

from torch_mlir_fixup.facts.dims import bounds
from torch_mlir_fixup.ir.graph import Function, Node, Value
from torch_mlir_fixup.ir.types import TensorType, Type

# The sizes of their results follow from the contents of an operand that is meant to give sizes. An op that
# counts hits, such as NonZero, is not among them: a size declared for it is that of the exporter's example.
_SIZED_BY_CONTENTS = """Reshape Expand Slice Pad Tile ConstantOfShape Range Resize TopK Split OneHot Col2Im
    CenterCropPad MaxUnpool AffineGrid STFT DFT HannWindow HammingWindow BlackmanWindow MelWeightMatrix
    Squeeze Unsqueeze ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd
    ReduceSum ReduceSumSquare"""
_OPS = {f"onnx.{op}" for op in _SIZED_BY_CONTENTS.split()}


def believable(node: Node, written: Type) -> Type:
    """Of the written type of a result whose rank nothing else tells. Sizes that vary may be stale."""
    if node.kind not in _OPS or not isinstance(written, TensorType) or written.shape is None:
        return written
    return TensorType(written.dtype, (None,) * len(written.shape), written.mutable)


def declared_sizes(function: Function) -> dict[Value, tuple[int, ...]]:
    """Reads the facts of the last analysis.

    After control flow, or after a dynamic size, exporters write what they saw once, so nothing is kept there.
    """
    kept: dict[Value, tuple[int, ...]] = {}
    # Values that are static once the sizes found so far are kept.
    settled: set[Value] = set()
    for node in function.body.nodes:
        if node.kind not in _OPS and not (settled and node.is_onnx):
            continue
        if node.after_control_flow or node.blocks or not _reads_static_sizes(node, settled):
            continue
        for value in node.results:
            if node.kind not in _OPS:
                if isinstance(value.type, TensorType) and value.type.is_static:
                    settled.add(value)
            elif (shape := _open_but_declared(value)) is not None:
                kept[value] = shape
                settled.add(value)
    return kept


def _reads_static_sizes(node: Node, settled: set[Value]) -> bool:
    return all(value.tensor.static_shape is not None or value in settled for value in node.operands if value)


def _open_but_declared(value: Value) -> tuple[int, ...] | None:
    found = value.tensor.shape
    if found is None or value.tensor.static_shape is not None:
        return None
    if not isinstance(value.type, TensorType) or not value.type.is_static:
        return None
    declared = tuple(size for size in value.type.shape or () if isinstance(size, int))
    is_possible = all(bounds(dim)[0] <= size <= bounds(dim)[1] for dim, size in zip(found, declared))
    return declared if len(declared) == len(found) and is_possible else None
