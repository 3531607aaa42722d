"""The ops that combine the elements along some axes."""

from __future__ import annotations

from torch_mlir_fixup.facts.dims import bounds
from torch_mlir_fixup.fusion.elementwise import FLOATS, NUMBERS
from torch_mlir_fixup.fusion.forms import Coordinates, Form, Reader, Scan, constants_of, dims_of, whole
from torch_mlir_fixup.fusion.scalars import Scalar, where
from torch_mlir_fixup.ir.formulas import product
from torch_mlir_fixup.ir.graph import Node, Value

KINDS = {"ReduceSum": "add", "ReduceMean": "add", "ReduceMax": "max", "ReduceMin": "min", "ReduceProd": "mul"}


def reduction(node: Node, result: Value) -> Form | None:
    source, name, given = node.operand(0), node.op.removeprefix("onnx."), node.optional_operand(1)
    own, dtype = dims_of(source), source.tensor.dtype
    named = constants_of(given) if given else node.attrs.get("axes")
    if not named or 0 in own or dtype not in (FLOATS if name == "ReduceMean" else NUMBERS):
        return None
    axes, keeps = sorted({axis % len(own) for axis in named}), node.attrs.get("keepdims", 1)
    kept = [axis for axis in range(len(own)) if keeps or axis not in axes]
    sizes = tuple(1 if axis in axes else own[axis] for axis in kept)

    def element(reader: Reader, at: Coordinates) -> Scalar:
        def term(along: Coordinates) -> Scalar:
            coordinates = dict(zip(kept, at)) | dict(zip(axes, along))
            return reader.read(source, [coordinates[axis] for axis in range(len(own))])

        total = reader.reduce(KINDS[name], tuple(own[axis] for axis in axes), term)
        if name != "ReduceMean":
            return total
        count = Scalar.of_index(product(reader.size(own[axis]) for axis in axes), total.dtype)
        # onnxruntime's mean of nothing is 0.
        has_terms = all(bounds(own[axis])[0] for axis in axes)
        return total / (count if has_terms else where(count > 0, count, 1))

    return Form("reduction", sizes, whole(sizes, element))


def running_sum(node: Node, result: Value) -> Form | None:
    source, axes = node.operand(0), constants_of(node.operand(1))
    sizes = dims_of(source)
    if not axes or not sizes or source.tensor.dtype not in NUMBERS:
        return None
    scan = Scan(axes[0] % len(sizes), bool(node.attrs.get("exclusive")), bool(node.attrs.get("reverse")))
    return Form("scan", sizes, whole(sizes, lambda reader, at: reader.read(source, at)), scan=scan)
