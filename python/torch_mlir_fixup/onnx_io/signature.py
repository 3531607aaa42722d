"""What a model declares, as onnxruntime shows it. It reads every type, also those that we cannot compile."""

from __future__ import annotations

import onnx

from torch_mlir_fixup.facts.dtypes import INT64_MAX
from torch_mlir_fixup.files import as_text
from torch_mlir_fixup.onnx_io.editing import stored_tensors
from torch_mlir_fixup.runtime.description import Description, ModelMetadata, Port, Size

# Before it, an initializer had to be listed as an input, and onnxruntime takes it for a constant.
_DEFAULTS_SINCE = 4


def declared_by(model: onnx.ModelProto) -> Description:
    graph = model.graph
    stored = {tensor.name for tensor in graph.initializer}
    stored |= {tensor.values.name for tensor in graph.sparse_initializer}
    defaults = [info for info in graph.input if info.name in stored and model.ir_version >= _DEFAULTS_SINCE]
    return Description(
        [_port(info) for info in graph.input if info.name not in stored],
        [_port(info) for info in graph.output],
        _metadata(model),
        initializers=list(dict.fromkeys(as_text(name) for name, _ in stored_tensors(model))),
        defaults=[_port(info) for info in defaults],
    )


def _port(info: onnx.ValueInfoProto) -> Port:
    type = info.type.optional_type.elem_type if info.type.HasField("optional_type") else info.type
    tensor = type.tensor_type
    shape = [_size(dim) for dim in tensor.shape.dim] if tensor.HasField("shape") else None
    denotations = [as_text(dim.denotation).lower() for dim in tensor.shape.dim]
    return Port(
        as_text(info.name),
        _spelled(info.type),
        shape=shape,
        denotations=denotations if any(denotations) else [],
        element_type=tensor.elem_type,
    )


def _size(dim: onnx.TensorShapeProto.Dimension) -> Size:
    if dim.HasField("dim_value"):
        return dim.dim_value if dim.dim_value >= 0 else None
    return as_text(dim.dim_param) or None


def _spelled(type: onnx.TypeProto) -> str:
    match type.WhichOneof("value"):
        case "sequence_type":
            return f"seq({_spelled(type.sequence_type.elem_type)})"
        case "optional_type":
            return f"optional({_spelled(type.optional_type.elem_type)})"
        case "map_type":
            return f"map({type_name(type.map_type.key_type)},{_spelled(type.map_type.value_type)})"
        case "sparse_tensor_type":
            return f"sparse_tensor({type_name(type.sparse_tensor_type.elem_type)})"
    return f"tensor({type_name(type.tensor_type.elem_type)})"


def type_name(number: int) -> str:
    is_known = number in onnx.TensorProto.DataType.values()
    return str(onnx.TensorProto.DataType.Name(number if is_known else 0)).lower()


def _metadata(model: onnx.ModelProto) -> ModelMetadata:
    return ModelMetadata(
        as_text(model.producer_name),
        as_text(model.graph.name),
        as_text(model.domain),
        as_text(model.doc_string),
        as_text(model.graph.doc_string),
        model.model_version if model.HasField("model_version") else INT64_MAX,
        {as_text(entry.key): as_text(entry.value) for entry in model.metadata_props},
    )
