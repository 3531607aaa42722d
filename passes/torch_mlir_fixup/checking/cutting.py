"""Cuts parts out of an ONNX model. A node with subgraphs stays whole."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import onnx
from onnx import helper

from torch_mlir_fixup.checking.feeds import Feed
from torch_mlir_fixup.facts.values import Array
from torch_mlir_fixup.onnx_io.loading import free_names, in_topological_order
from torch_mlir_fixup.options import CompileOptions


class Cutter:
    """Nodes go by their index in `nodes`, which lists no Constant: a part has those that it reads."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self._model, graph = model, model.graph
        nodes = _in_running_order(graph)
        self.nodes = [node for node in nodes if node.op_type != "Constant"]
        self._constants = [node for node in nodes if node.op_type == "Constant"]
        self._reads = [free_names(node) - {""} for node in self.nodes]
        self._stored = {name for node in self._constants for name in node.output}
        self._stored |= {tensor.name for tensor in graph.initializer}
        self._stored |= {tensor.values.name for tensor in graph.sparse_initializer}
        self._declared: dict[str, onnx.ValueInfoProto] = {
            info.name: info for info in (*graph.output, *graph.input)
        }
        self._inferred = _inferred_types(model)

    def label(self, index: int) -> str:
        node = self.nodes[index]
        return f"{node.op_type} '{node.name or next(filter(None, node.output), '')}'"

    def live_after(self, last: int) -> list[str]:
        """What the nodes up to `last` hand on to later ones, or to the caller."""
        needed = {info.name for info in self._model.graph.output}.union(*self._reads[last + 1 :])
        return [name for node in self.nodes[: last + 1] for name in node.output if name in needed]

    def needed_for(self, outputs: list[str], among: Iterable[int]) -> list[int]:
        wanted, kept = set(outputs), []
        for index in sorted(among, reverse=True):
            if not wanted.isdisjoint(self.nodes[index].output):
                wanted |= self._reads[index]
                kept.append(index)
        return kept[::-1]

    def inputs_of(self, kept: list[int]) -> list[str]:
        made = {name for index in kept for name in self.nodes[index].output}
        read = {name for index in kept for name in self._reads[index]} - made - self._stored
        own = [info.name for info in self._model.graph.input if info.name in read]
        return own + sorted(read.difference(own))

    def part(self, kept: list[int], outputs: list[str], values: Feed) -> onnx.ModelProto:
        """`values` give the types at the cuts. An output that is not among them gets none."""
        source, graph = self._model, self._model.graph
        read = {name for index in kept for name in self._reads[index]}
        nodes = [node for node in self._constants if not read.isdisjoint(node.output)]
        nodes += [self.nodes[index] for index in kept]
        inner = {name for node in nodes for name in node.output}.difference(outputs)
        part = onnx.GraphProto(
            name=graph.name,
            node=nodes,
            input=[self._info(name, values.get(name)) for name in self.inputs_of(kept)],
            output=[self._info(name, values.get(name)) for name in outputs],
            initializer=[tensor for tensor in graph.initializer if tensor.name in read],
            sparse_initializer=[tensor for tensor in graph.sparse_initializer if tensor.values.name in read],
            value_info=[info for info in graph.value_info if info.name in inner],
        )
        # Before version 4, every initializer had to be an input as well.
        version = max(source.ir_version, 4)
        return onnx.ModelProto(
            ir_version=version, opset_import=source.opset_import, functions=source.functions, graph=part
        )

    def _info(self, name: str, value: Array | None) -> onnx.ValueInfoProto:
        declared = self._declared.get(name)
        if declared and (value is None or declared.type.tensor_type.HasField("shape")):
            return declared
        if value is None:
            return onnx.ValueInfoProto(name=name)
        # Many faults need a dynamic size, so a size is static only if it was so in the whole model.
        inferred = self._inferred.get(name, [])
        shape: list[int | None] = [None] * value.ndim
        if len(inferred) == value.ndim:
            shape = [size if size == known else None for size, known in zip(value.shape, inferred)]
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), shape)


def options_for_part(options: CompileOptions, part: onnx.ModelProto) -> CompileOptions:
    """The user's options, without assumptions about inputs that the part lacks."""
    inputs = {info.name for info in part.graph.input}
    dims = {dim.dim_param for info in part.graph.input for dim in info.type.tensor_type.shape.dim}
    return replace(
        options,
        input_shapes={name: shape for name, shape in options.input_shapes.items() if name in inputs},
        input_values={name: value for name, value in options.input_values.items() if name in inputs},
        dims={name: size for name, size in options.dims.items() if name in dims},
    )


def _in_running_order(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """The order of the file, if that is one."""
    to_come = {name for node in graph.node for name in node.output if name}
    for node in graph.node:
        if not to_come.isdisjoint(free_names(node)):
            return in_topological_order(graph)
        to_come.difference_update(node.output)
    return list(graph.node)


def _inferred_types(model: onnx.ModelProto) -> dict[str, list[int | None]]:
    try:
        graph = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, ValueError, RuntimeError):
        graph = model.graph
    shapes = {}
    for info in (*graph.value_info, *graph.output):
        sizes = info.type.tensor_type.shape.dim
        shapes[info.name] = [dim.dim_value if dim.HasField("dim_value") else None for dim in sizes]
    return shapes
