"""Raises a function to opset 17, the oldest that torch-mlir lowers throughout.

`onnx.version_converter` is of no use here: it infers shapes over the whole model first, from the very
annotations that an If makes false. These adapters need no shapes, and work on MLIR input too.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from torch_mlir_fixup.build import experimental_ops
from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.facts.dtypes import INT64_MAX
from torch_mlir_fixup.ir.edits import rewrite
from torch_mlir_fixup.ir.graph import Block, Function, Node, Value
from torch_mlir_fixup.ir.validity import check_nodes

OLDEST_OPSET, TARGET_OPSET = 7, 17

# Edits the node in place and returns None, or returns the values that replace it.
Adapter = Callable[[Node, Builder], Sequence[Value] | None]


def upgrade_opset(function: Function) -> bool:
    opset = function.opset
    check_nodes(function)
    if not 0 < opset < TARGET_OPSET:
        return False

    def adapt(node: Node, nodes: list[Node]) -> Sequence[Value] | None:
        if opset < OLDEST_OPSET and ("broadcast" in node.attrs or (node.op == "onnx.Reshape" and opset < 5)):
            raise FixupError(
                f"{node.label} is of opset {opset}, older than {OLDEST_OPSET}: pass --opset-version 17"
            )
        build = Builder(nodes, node, TARGET_OPSET)
        for since, ops, adapter in _ADAPTERS:
            if opset < since and node.kind.removeprefix("onnx.") in ops and (values := adapter(node, build)):
                return values
        return None

    rewrite(function.body, adapt)
    function.opset = TARGET_OPSET
    return True


def _to_operands(*names: str, dtype: type = np.int64) -> Adapter:
    def adapter(node: Node, build: Builder) -> None:
        given = [node.attrs.pop(name, None) for name in names]
        while given and given[-1] is None:
            given.pop()
        for value in given:
            operand = None if value is None else build.array(np.array(value, dtype))
            is_bound = dtype is np.float32 and node.op in ("onnx.Clip", "onnx.Pad")
            if operand and is_bound:
                operand = build.onnx("CastLike", operand, node.operands[0])
            node.operands.append(operand)

    return adapter


def _top_k(node: Node, build: Builder) -> None:
    if "k" in node.attrs:
        node.operands.append(build.array(np.array([node.attrs.pop("k")], np.int64)))


def _scatter(node: Node, build: Builder) -> None:
    node.op = "onnx.ScatterElements"


def _resize(node: Node, build: Builder) -> None:
    if (mode := node.attrs.get("mode", "nearest")) not in ("nearest", "linear", "cubic"):
        raise FixupError(
            f"{node.label} has the mode '{mode}', but onnxruntime takes only nearest, linear and cubic"
        )
    if len(node.operands) != 2:
        return
    source, scales = node.operands
    node.attrs["coordinate_transformation_mode"] = "asymmetric"
    if mode == "nearest":
        # The old ops round down when they enlarge, and up when they shrink. Scales of 1 fold away later.
        node.attrs["nearest_mode"] = "floor"
        if node.op == "onnx.Resize":
            one = build.array(np.ones((), np.float32))
            source = build.onnx("Resize", source, None, build.onnx("Max", scales, one), **node.attrs)
            scales, node.attrs["nearest_mode"] = build.onnx("Min", scales, one), "ceil"
    node.op, node.operands = "onnx.Resize", [source, None, scales]


def _dropout(node: Node, build: Builder) -> list[Value] | None:
    """The old op never drops, whatever its ratio, and onnxruntime leaves its mask all false."""
    node.attrs.pop("is_test", None)
    node.attrs.pop("ratio", None)
    if len(node.results) < 2:
        return None
    source = node.operand(0)
    return [source, build.zeros("i1", build.onnx("Shape", source))]


def _dropout_with_typed_mask(node: Node, build: Builder) -> list[Value] | None:
    """The oldest mask has the type of the data."""
    if not (results := _dropout(node, build)):
        return None
    source, mask = results
    return [source, build.onnx("CastLike", mask, source)]


def _resize_without_empty_operands(node: Node, build: Builder) -> None:
    mode = node.attrs.get("coordinate_transformation_mode")
    if mode != "tf_crop_and_resize" and len(node.operands) > 2:
        node.operands[1] = None
    if node.optional_operand(3):
        node.operands[2] = None


def _softmax(node: Node, build: Builder) -> list[Value] | None:
    """The old ops flatten all axes from `axis` on. Where that is only the last, both Reshapes fold away."""
    axis, node.attrs["axis"] = node.attrs.get("axis", 1), -1
    if axis == -1:
        return None
    shape = build.onnx("Shape", source := node.operand(0))
    flat = build.reduce("ReduceProd", build.onnx("Slice", shape, [axis], [INT64_MAX]), [0])
    target = build.onnx("Concat", build.onnx("Slice", shape, [0], [axis]), flat, axis=0)
    rows = build.onnx(node.op[5:], build.onnx("Reshape", source, target, allowzero=1), axis=-1)
    result = build.onnx("Reshape", rows, shape, allowzero=1)
    result.name = node.results[0].name
    return [result]


def _batch_normalization(node: Node, build: Builder) -> None:
    if not node.attrs.pop("spatial", 1) or len(node.results) > 1:
        raise FixupError(f"{node.label} is in a training or per-element form that opset 14 removed")
    node.attrs.pop("is_test", None)


def _roi_align(node: Node, build: Builder) -> None:
    node.attrs.setdefault("coordinate_transformation_mode", "output_half_pixel")


def _batched_scan(node: Node, build: Builder) -> None:
    """Opset 8's Scan has a batch axis and a length for each batch: a Scan over the batches holds it."""
    lengths, *operands = node.operands
    states = len(operands) - node.attrs["num_scan_inputs"]
    outer = Block([Value() for _ in operands + [lengths] * bool(lengths)])
    inside = build.within(outer.nodes)
    sources = outer.args[: len(operands)]
    if lengths:
        count = inside.onnx("Unsqueeze", outer.args[-1], [0])
        missing = inside.onnx("Sub", inside.onnx("Shape", sources[-1], end=1), count)
        sources[states:] = [inside.onnx("Slice", source, [0], count) for source in sources[states:]]
    renamed = {"directions": "scan_input_directions"}
    attrs = {renamed.get(key, key): value for key, value in node.attrs.items()}
    inner = inside.add("onnx.Scan", sources, [Value() for _ in node.results], **attrs)
    inner.blocks = node.blocks
    outer.outputs = list(inner.results)
    for index in range(states, len(outer.outputs) if lengths else 0):
        rows = outer.outputs[index]
        gap = inside.zeros("f32", inside.onnx("Concat", missing, inside.onnx("Shape", rows, start=1), axis=0))
        outer.outputs[index] = inside.onnx("Concat", rows, inside.onnx("CastLike", gap, rows), axis=0)
    node.operands = operands + [lengths] * bool(lengths)
    node.attrs, node.blocks = {"num_scan_inputs": len(node.operands)}, [outer]


_ADAPTERS: list[tuple[int, tuple[str, ...], Adapter]] = [
    (2, ("Pad",), _to_operands("paddings")),
    (9, ("Scan",), _batched_scan),
    (9, ("Upsample",), _to_operands("scales", dtype=np.float32)),
    (9, ("MeanVarianceNormalization",), experimental_ops.mean_variance_normalization),
    (10, ("Affine",), experimental_ops.affine),
    (10, ("Crop",), experimental_ops.crop),
    (10, ("DynamicSlice",), experimental_ops.dynamic_slice),
    (10, ("ImageScaler",), experimental_ops.image_scaler),
    (10, ("ParametricSoftplus", "ScaledTanh"), experimental_ops.scaled_activation),
    (10, ("Scale",), experimental_ops.scale),
    (10, ("Slice",), _to_operands("starts", "ends", "axes")),
    (10, ("TopK",), _top_k),
    (11, ("Upsample", "Resize"), _resize),
    (11, ("Scatter",), _scatter),
    (11, ("Clip",), _to_operands("min", "max", dtype=np.float32)),
    (11, ("Pad",), _to_operands("pads")),
    (11, ("Pad",), _to_operands("value", dtype=np.float32)),
    (10, ("Dropout",), _dropout_with_typed_mask),
    (12, ("Dropout",), _dropout),
    (13, ("Resize",), _resize_without_empty_operands),
    (13, ("Squeeze", "Unsqueeze", "ReduceSum"), _to_operands("axes")),
    (13, ("Split",), _to_operands("split")),
    (13, ("Softmax", "LogSoftmax", "Hardmax"), _softmax),
    (14, ("BatchNormalization",), _batch_normalization),
    (16, ("RoiAlign",), _roi_align),
]
