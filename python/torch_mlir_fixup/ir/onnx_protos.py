"""Attributes, constants and types as ONNX protos. Importing this module imports `onnx`, which is slow."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import onnx

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.facts.dtypes import STRING, TO_ONNX
from torch_mlir_fixup.ir.constants import Constant, Raw
from torch_mlir_fixup.ir.schemas import signature_of
from torch_mlir_fixup.ir.types import ListType, OptionalType, TensorType, Type


def raw_data(constant: Constant) -> Raw:
    raw = constant.read()
    if raw is None:
        raise FixupError(
            f"a constant of shape {list(constant.shape)} is elided or unreadable, so ONNX cannot hold it"
        )
    return raw


def make_tensor(constant: Constant, name: str = "") -> onnx.TensorProto:
    tensor = onnx.TensorProto(name=name, data_type=TO_ONNX[constant.dtype], dims=constant.shape)
    if constant.dtype == STRING:
        tensor.string_data.extend(constant.strings)
    else:
        tensor.raw_data = bytes(raw_data(constant))
    return tensor


def make_type(type: Type) -> onnx.TypeProto:
    if isinstance(type, ListType):
        return onnx.helper.make_sequence_type_proto(make_type(type.element))
    if isinstance(type, OptionalType):
        return onnx.helper.make_optional_type_proto(make_type(type.element))
    if isinstance(type, TensorType) and type.dtype in TO_ONNX:
        return onnx.helper.make_tensor_type_proto(TO_ONNX[type.dtype], type.shape)
    return onnx.TypeProto()


def _attribute_value(value: Any) -> Any:
    if isinstance(value, Constant):
        return make_tensor(value)
    if isinstance(value, TensorType | ListType | OptionalType):
        return make_type(value)
    if isinstance(value, str):
        return value.encode(errors="surrogateescape")
    return [_attribute_value(item) for item in value] if isinstance(value, tuple) else value


def make_node(
    op: str, inputs: Iterable[str], outputs: Iterable[str], attrs: dict[str, Any], original: Any = None
) -> onnx.NodeProto:
    """`original` is the proto that the node was read from, if any."""
    node = onnx.NodeProto(op_type=op, input=inputs, output=outputs)
    for name, value in attrs.items():
        if name[0] != ".":
            kind = _kind_of_list(op, name, original) if value == () else None
            node.attribute.append(onnx.helper.make_attribute(name, _attribute_value(value), attr_type=kind))
    return node


def _kind_of_list(op: str, name: str, original: Any) -> Any:
    """An empty list does not tell what it is a list of."""
    for attribute in getattr(original, "attribute", ()):
        if attribute.name == name:
            return attribute.type
    signature = signature_of(op, onnx.defs.onnx_opset_version())
    return getattr(onnx.AttributeProto, signature.attributes.get(name, "INTS") if signature else "INTS")
