"""The experimental ops of opsets below 10, which ONNX has dropped and onnxruntime still runs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.facts.dtypes import INT64_MAX
from torch_mlir_fixup.ir.graph import Node, Value

_ACTIVATIONS = {"onnx.ParametricSoftplus": "Softplus", "onnx.ScaledTanh": "Tanh"}
_IMAGE_RANK = 4


def affine(node: Node, build: Builder) -> list[Value]:
    scaled = _apply("Mul", _source(node), node.attrs.get("alpha", 1.0), build)
    return [_apply("Add", scaled, node.attrs.get("beta", 0.0), build)]


def scale(node: Node, build: Builder) -> list[Value]:
    return [_apply("Mul", _source(node), node.attrs.get("scale", 1.0), build)]


def scaled_activation(node: Node, build: Builder) -> list[Value]:
    inner = _apply("Mul", _source(node), _needed(node, "beta"), build)
    return [_apply("Mul", build.onnx(_ACTIVATIONS[node.op], inner), _needed(node, "alpha"), build)]


def dynamic_slice(node: Node, build: Builder) -> None:
    node.op = "onnx.Slice"


def image_scaler(node: Node, build: Builder) -> list[Value]:
    image, bias = _image(node, build), _needed(node, "bias")
    has_channels = build.onnx("Equal", _size(image, 1, build), len(bias))
    build.check(has_channels, f"{node.label}: its input must have {len(bias)} channels")
    scaled = _apply("Mul", image, node.attrs.get("scale", 1.0), build)
    return [_apply("Add", scaled, np.reshape(bias, (-1, 1, 1)), build)]


def crop(node: Node, build: Builder) -> list[Value]:
    """`scale` is the height and the width of the result. Without it, the far borders tell them."""
    image, border, sizes = _image(node, build), _needed(node, "border"), node.attrs.get("scale", ())
    if len(border) != 4 or len(sizes) not in (0, 2) or min((*border, *sizes)) < 0:
        raise FixupError(f"{node.label} is malformed: it needs four borders, and two sizes or none")
    left, top, right, bottom = border
    starts, margins = (top, left), (bottom, right)
    for index, axis in enumerate((2, 3)):
        least = starts[index] + max(margins[index], sizes[index] if sizes else 0)
        fits = build.onnx("GreaterOrEqual", _size(image, axis, build), least)
        build.check(fits, f"{node.label}: axis {axis} of its input must have a size of at least {least}")
    if sizes:
        ends = [start + size for start, size in zip(starts, sizes)]
    else:
        ends = [-margin or INT64_MAX for margin in margins]
    return [build.onnx("Slice", image, starts, ends, [2, 3])]


def mean_variance_normalization(node: Node, build: Builder) -> list[Value]:
    """Over those of the axes 0, 2 and 3 that exist, and across channels also over 1. It has no epsilon."""
    shape = build.onnx("Shape", source := _source(node))
    groups = [
        build.onnx("Slice", shape, [start], [end]) for start, end in ((0, 1), (1, 2), (2, 4), (4, INT64_MAX))
    ]
    sizes = build.onnx("Concat", *(build.reduce("ReduceProd", group, [0]) for group in groups), axis=0)
    grouped = build.onnx("Reshape", source, sizes, allowzero=1)
    axes: Sequence[int] = (0, 1, 2) if node.attrs.get("across_channels", 0) else (0, 2)
    result = build.onnx("Sub", grouped, build.reduce("ReduceMean", grouped, axes))
    if node.attrs.get("normalize_variance", 1):
        variance = build.reduce("ReduceMean", build.onnx("Mul", result, result), axes)
        result = build.onnx("Div", result, build.onnx("Sqrt", variance))
    return [build.onnx("Reshape", result, shape, allowzero=1)]


def _source(node: Node) -> Value:
    if len(node.operands) != 1 or len(node.results) != 1:
        raise FixupError(f"{node.label} is malformed: it needs one operand and one result")
    return node.operand(0)


def _image(node: Node, build: Builder) -> Value:
    rank = build.onnx("Size", build.onnx("Shape", image := _source(node)))
    build.check(
        build.onnx("Equal", rank, _IMAGE_RANK), f"{node.label}: its input must have rank {_IMAGE_RANK}"
    )
    return image


def _needed(node: Node, name: str) -> Any:
    if node.attrs.get(name, ()) == ():
        raise FixupError(f"{node.label} is malformed: it lacks the attribute '{name}'")
    return node.attrs[name]


def _size(image: Value, axis: int, build: Builder) -> Value:
    return build.onnx("Gather", build.onnx("Shape", image), axis)


def _apply(op: str, source: Value, numbers: Any, build: Builder) -> Value:
    return build.onnx(op, source, build.onnx("CastLike", build.array(np.array(numbers, np.float32)), source))
