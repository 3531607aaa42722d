"""The changes that a session makes to a `ModelProto`, for its options or for a feed."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np
import onnx

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.facts.values import Array
from torch_mlir_fixup.onnx_io.loading import graphs_in, tensors_in
from torch_mlir_fixup.onnx_io.tensors import TensorReader

# A model cannot hold more than 2 GB, so a larger array goes beside it.
_MOST_INLINE_BYTES = 2**24


def stored_tensors(model: onnx.ModelProto) -> Iterator[tuple[str, onnx.TensorProto]]:
    """Initializers and the values of Constant nodes, which onnxruntime treats alike."""
    for graph in graphs_in(model.graph):
        yield from ((tensor.name, tensor) for tensor in graph.initializer)
        for node in graph.node:
            if (
                node.op_type == "Constant"
                and node.output
                and node.attribute
                and node.attribute[0].HasField("t")
            ):
                yield node.output[0], node.attribute[0].t


def replace_initializers(model: onnx.ModelProto, arrays: Mapping[str, Array]) -> dict[str, memoryview]:
    """Returns the external data that the model then refers to. onnxruntime ignores an unknown name."""
    files: dict[str, memoryview] = {}
    for name, tensor in stored_tensors(model):
        if (array := arrays.get(name)) is None:
            continue
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type)
        if array.dtype != dtype:
            raise FixupError(f"initializer '{name}' is {dtype}, and the options replace it by {array.dtype}")
        if array.nbytes <= _MOST_INLINE_BYTES or dtype.hasobject:
            tensor.CopyFrom(onnx.numpy_helper.from_array(array, tensor.name))
            continue
        location = f"fixup.initializer.{len(files)}"
        files[location] = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
        tensor.CopyFrom(onnx.TensorProto(name=tensor.name, data_type=tensor.data_type, dims=array.shape))
        tensor.data_location = tensor.EXTERNAL
        tensor.external_data.add(key="location", value=location)
    return files


def require_external(model: onnx.ModelProto, arrays: Mapping[str, Array]) -> None:
    """What onnxruntime asks of `add_external_initializers`."""
    shapes = {name: list(tensor.dims) for name, tensor in external_initializers(model).items()}
    for name, array in arrays.items():
        if shapes.get(name) != list(array.shape):
            raise FixupError(
                f"add_external_initializers: the model has no initializer '{name}' "
                f"with external data and the shape {list(array.shape)}"
            )


def external_initializers(model: onnx.ModelProto) -> dict[str, onnx.TensorProto]:
    return {
        tensor.name: tensor for tensor in model.graph.initializer if tensor.data_location == tensor.EXTERNAL
    }


def inline_external_data(model: onnx.ModelProto, reader: TensorReader) -> None:
    for tensor in tensors_in(model):
        if tensor.data_location == tensor.EXTERNAL:
            tensor.raw_data = bytes(reader.constant(tensor, tensor.name).read() or b"")
            tensor.data_location = tensor.DEFAULT
            del tensor.external_data[:]


def fix_input_sizes(model: onnx.ModelProto, shapes: Mapping[str, Sequence[object]]) -> None:
    """Each number in `shapes` replaces the dynamic dimension in its place."""
    for info in model.graph.input:
        for dim, size in zip(info.type.tensor_type.shape.dim, shapes.get(info.name, ())):
            if isinstance(size, int):
                dim.dim_value = size


def set_input_shapes(model: onnx.ModelProto, shapes: Mapping[str, Sequence[int | None]]) -> None:
    """Whatever was declared to be a scalar may then be none, so it loses its declared shape."""
    if not shapes:
        return
    for graph in graphs_in(model.graph):
        for info in (*graph.value_info, *graph.output):
            if info.type.HasField("tensor_type") and not info.type.tensor_type.shape.dim:
                info.type.tensor_type.ClearField("shape")
    for info in model.graph.input:
        if info.name in shapes:
            dtype = info.type.tensor_type.elem_type
            info.type.CopyFrom(onnx.helper.make_tensor_type_proto(dtype, shapes[info.name]))


def remove_defaults(model: onnx.ModelProto, names: Collection[str]) -> None:
    """These inputs must then be fed."""
    initializers = model.graph.initializer
    for index in reversed(range(len(initializers))):
        if initializers[index].name in names:
            del initializers[index]
