"""From a file to a `ModelProto` whose external data is still on disk."""

from __future__ import annotations

import copy
import graphlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import onnx
import onnx.parser
from google.protobuf.message import DecodeError

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.files import check_nesting, decode, read_model
from torch_mlir_fixup.limits import MAX_PROTOBUF_NESTING


def load_model(path: Path) -> onnx.ModelProto:
    return parse_model(read_model(path), path, path.suffix.lower())


def parse_model(data: bytes, path: Path | str, suffix: str) -> onnx.ModelProto:
    try:
        if suffix in (".onnxtxt", ".onnxtext"):
            text = decode(data)
            check_nesting(text.encode(), path)
            return onnx.parser.parse_model(text)
        return onnx.load_model_from_string(data)
    except onnx.parser.ParseError as error:
        message = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
        lines = message.splitlines()
        raise FixupError(f"{path} is not valid ONNX text: {lines[0][:100]} {lines[-1][:300]}") from None
    except (DecodeError, ValueError, IndexError, RuntimeError):
        raise FixupError(
            f"{path} is not a readable ONNX model: it is truncated, of another format, "
            f"or nested more than {MAX_PROTOBUF_NESTING} levels deep"
        ) from None


def nested_nodes(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    for node in nodes:
        yield node
        for attribute in node.attribute:
            if attribute.type == onnx.AttributeProto.GRAPH:
                yield from nested_nodes(attribute.g.node)


def graphs_in(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    """The graph, and all its subgraphs."""
    yield graph
    for node in nested_nodes(graph.node):
        yield from (attribute.g for attribute in node.attribute if attribute.type == attribute.GRAPH)


def external_files(model: onnx.ModelProto) -> list[str]:
    """The files that its tensors refer to, wherever in the model those are."""
    return sorted({entry.value for tensor in tensors_in(model) for entry in _locations(tensor)})


def _locations(tensor: onnx.TensorProto) -> list[onnx.StringStringEntryProto]:
    is_external = tensor.data_location == tensor.EXTERNAL
    return [entry for entry in tensor.external_data if is_external and entry.key == "location"]


def tensors_in(message: Any) -> Iterator[onnx.TensorProto]:
    if isinstance(message, onnx.TensorProto):
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type:
            for part in [value] if hasattr(value, "ListFields") else value:
                yield from tensors_in(part)


def in_topological_order(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    nodes = list(graph.node)
    producers = {name: index for index, node in enumerate(nodes) for name in node.output if name}
    needs = {
        index: {producers[name] for name in free_names(node) if name in producers}
        for index, node in enumerate(nodes)
    }
    try:
        return [nodes[index] for index in graphlib.TopologicalSorter(needs).static_order()]
    except graphlib.CycleError as error:
        cycle = " -> ".join(f"'{nodes[index].name or nodes[index].output[0]}'" for index in error.args[1][:8])
        raise FixupError(f"the graph has a cycle: {cycle}") from None


def free_names(node: onnx.NodeProto) -> set[str]:
    names = set(node.input)
    for graph in (attribute.g for attribute in node.attribute if attribute.type == onnx.AttributeProto.GRAPH):
        used = {name for inner in graph.node for name in free_names(inner)}
        used.update(info.name for info in graph.output)
        local = {name for inner in graph.node for name in inner.output}
        names |= used - local - {info.name for info in graph.input} - {t.name for t in graph.initializer}
    return names


def apply_stock_options(
    model: onnx.ModelProto, opset_version: int | None, clear_domain: bool, expand_functions: bool
) -> onnx.ModelProto:
    """What the flags of `torch-mlir-import-onnx` do to a model before it is imported."""
    import onnx.inliner
    import onnx.version_converter

    try:
        if opset_version:
            model = onnx.version_converter.convert_version(model, opset_version)
        if clear_domain:
            model = copy.deepcopy(model)
            for node in nested_nodes(model.graph.node):
                node.ClearField("domain")
        if expand_functions:
            # The stock importer never expands these two.
            kept = [("", "CastLike"), ("", "Range")]
            typed = onnx.shape_inference.infer_shapes(model)
            model = onnx.inliner.inline_selected_functions(
                typed, kept, exclude=True, inline_schema_functions=True
            )
    except (
        RuntimeError,
        ValueError,
        onnx.version_converter.ConvertError,
        onnx.shape_inference.InferenceError,
        onnx.checker.ValidationError,
    ) as error:
        raise FixupError(f"onnx cannot convert the model as the flags ask: {error}") from None
    return model
