"""What `ai.onnx.ml` has and the graph cannot hold: outputs that are maps, and the version of the domain."""

from __future__ import annotations

import copy
import math

import numpy as np
import onnx

from torch_mlir_fixup.errors import Refusal
from torch_mlir_fixup.ir.constants import Constant
from torch_mlir_fixup.ir.graph import Block, Value
from torch_mlir_fixup.onnx_io.loading import free_names, in_topological_order, nested_nodes

DOMAIN = "ai.onnx.ml"
_NAN_IS_A_KEY_SINCE = 4


def map_keys(output: Value) -> list[int | str] | None:
    """The labels of the columns, if the model returns this tensor as maps."""
    node = output.producer
    if node is None or node.op != "onnx.ZipMap" or node.domain not in (DOMAIN, ""):
        return None
    return list(node.attrs.get("classlabels_strings") or node.attrs.get("classlabels_int64s", ()))


def with_maps_typed_as_tensors(model: onnx.ModelProto) -> onnx.ModelProto:
    """Each output of maps comes straight from a ZipMap of its own, and is declared as a tensor."""
    count = sum(map(_makes_maps, nested_nodes(model.graph.node)))
    if not count:
        return model
    if count > sum(map(_makes_maps, model.graph.node)):
        raise _misplaced("a ZipMap lies inside control flow")
    model = copy.deepcopy(model)
    graph = model.graph
    makers: dict[str, onnx.NodeProto] = {}
    for node in in_topological_order(graph):
        read = sorted(free_names(node) & makers.keys())
        if read and node.op_type != "Identity":
            raise _misplaced(f"{node.op_type} '{node.name}' reads the maps '{read[0]}'")
        if read:
            outputs = list(node.output)
            node.CopyFrom(makers[read[0]])
            node.output[:] = outputs
        if _makes_maps(node):
            makers.update(dict.fromkeys(node.output, node))
    for info in (*graph.output, *graph.value_info):
        if info.name in makers:
            info.type.CopyFrom(onnx.helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, None))
    return model


def without_maps(model: onnx.ModelProto) -> onnx.ModelProto:
    """A model that returns, in place of maps, the matrix that a compiled module returns."""
    model = with_maps_typed_as_tensors(model)
    for node in filter(_makes_maps, model.graph.node):
        width = len(next((item.ints or item.strings for item in node.attribute), ()))
        del node.attribute[:]
        node.op_type, node.domain = "FeatureVectorizer", DOMAIN
        node.attribute.append(onnx.helper.make_attribute("inputdimensions", [width]))
    return model


def restore_map_types(graph: onnx.GraphProto) -> None:
    """For a graph that was written with its ZipMaps typed as tensors."""
    makers = {node.output[0]: node for node in graph.node if _makes_maps(node)}
    for info in (*graph.output, *graph.value_info):
        if info.name in makers:
            has_strings = any(attribute.strings for attribute in makers[info.name].attribute)
            key = onnx.TensorProto.STRING if has_strings else onnx.TensorProto.INT64
            value = onnx.helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, None)
            info.type.CopyFrom(
                onnx.helper.make_sequence_type_proto(onnx.helper.make_map_type_proto(key, value))
            )


def settle_nan_keys(body: Block, model: onnx.ModelProto) -> None:
    """Respell each LabelEncoder with a NaN among its keys, so that its meaning needs no version."""
    versions = [entry.version for entry in model.opset_import if entry.domain == DOMAIN]
    for node in body.walk() if versions else ():
        keys = node.attrs.get("keys_floats") if node.kind == f"{DOMAIN}.LabelEncoder" else None
        if not isinstance(keys, tuple) or not any(isinstance(key, float) and math.isnan(key) for key in keys):
            continue
        if versions[-1] >= _NAN_IS_A_KEY_SINCE:
            node.attrs["keys_tensor"] = Constant.of_array(np.array(node.attrs.pop("keys_floats"), np.float32))
            continue
        for name, items in node.attrs.items():
            if isinstance(items, tuple) and len(items) == len(keys):
                node.attrs[name] = tuple(item for item, key in zip(items, keys) if not math.isnan(key))


def _makes_maps(node: onnx.NodeProto) -> bool:
    return node.op_type == "ZipMap" and node.domain in (DOMAIN, "")


def _misplaced(problem: str) -> Refusal:
    return Refusal(
        f"{problem}, but maps can only be outputs of the model\n  way out: export it with zipmap=False"
    )
