"""Cuts parts out of an ONNX model. A node with subgraphs stays whole."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import onnx

from torch_mlir_fixup.files import as_text
from torch_mlir_fixup.onnx_io.loading import free_names, in_topological_order


class GraphCutter:
    """Nodes go by their index in `nodes`, which lists no Constant: a part has those that it reads."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.model, graph = model, model.graph
        nodes = _in_running_order(graph)
        self.nodes = [node for node in nodes if node.op_type != "Constant"]
        self._constants = [node for node in nodes if node.op_type == "Constant"]
        self.reads = [free_names(node) - {""} for node in self.nodes]
        self.stored = {name for node in self._constants for name in node.output}
        self.stored |= {tensor.name for tensor in graph.initializer}
        self.stored |= {tensor.values.name for tensor in graph.sparse_initializer}

    def label(self, index: int) -> str:
        return f"{self.nodes[index].op_type} '{name_of(self.nodes[index])}'"

    def needed_for(self, outputs: list[str], among: Iterable[int]) -> list[int]:
        wanted, kept = set(outputs), []
        for index in sorted(among, reverse=True):
            if not wanted.isdisjoint(self.nodes[index].output):
                wanted |= self.reads[index]
                kept.append(index)
        return kept[::-1]

    def inputs_of(self, kept: list[int]) -> list[str]:
        made = {name for index in kept for name in self.nodes[index].output}
        read = {name for index in kept for name in self.reads[index]} - made - self.stored
        own = [info.name for info in self.model.graph.input if info.name in read]
        return own + sorted(read.difference(own))

    def cut(
        self, kept: list[int], outputs: list[str], info_of: Callable[[str], onnx.ValueInfoProto]
    ) -> onnx.ModelProto:
        """`info_of` declares each input and output of the part."""
        source, graph = self.model, self.model.graph
        read = {name for index in kept for name in self.reads[index]}.union(outputs)
        nodes = [node for node in self._constants if not read.isdisjoint(node.output)]
        nodes += [self.nodes[index] for index in kept]
        inner = {name for node in nodes for name in node.output}.difference(outputs)
        part = onnx.GraphProto(
            name=graph.name,
            node=nodes,
            input=map(info_of, self.inputs_of(kept)),
            output=map(info_of, outputs),
            initializer=[tensor for tensor in graph.initializer if tensor.name in read],
            sparse_initializer=[tensor for tensor in graph.sparse_initializer if tensor.values.name in read],
            value_info=[info for info in graph.value_info if info.name in inner],
        )
        # Before version 4, every initializer had to be an input as well.
        version = max(source.ir_version, 4)
        return onnx.ModelProto(
            ir_version=version, opset_import=source.opset_import, functions=source.functions, graph=part
        )


def name_of(node: onnx.NodeProto) -> str:
    """What messages call it."""
    return as_text(node.name or next(filter(None, node.output), ""))


def _in_running_order(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """The order of the file, if that is one."""
    to_come = {name for node in graph.node for name in node.output if name}
    for node in graph.node:
        if not to_come.isdisjoint(free_names(node)):
            return in_topological_order(graph)
        to_come.difference_update(node.output)
    return list(graph.node)
