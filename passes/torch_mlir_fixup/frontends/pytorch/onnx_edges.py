"""Mends the ONNX ops that treat a NaN, an infinity or an empty axis otherwise than all of PyTorch's ops do.

The exporters write them for many ops, such as ReduceMax for `max`, `amax`, `aminmax` and a norm.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

import onnx
from onnx import GraphProto, NodeProto, TensorProto, helper

_FLOATS = (TensorProto.FLOAT16, TensorProto.BFLOAT16, TensorProto.FLOAT, TensorProto.DOUBLE)


class _Replacement:
    """The nodes that stand for `node`. The last one gives its first result."""

    def __init__(self, node: NodeProto) -> None:
        self.node = node
        self.nodes: list[NodeProto] = []

    def add(self, op_type: str, *inputs: str, **attributes: object) -> str:
        name = f"{self.node.output[0]}/edge_{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, inputs, [name], name, None, None, None, **attributes))
        return name

    def again(self, op_type: str, *inputs: str) -> str:
        """Another op with the node's attributes."""
        name = self.add(op_type, *inputs)
        self.nodes[-1].attribute.extend(self.node.attribute)
        return name

    def original(self) -> str:
        name = self.again(self.node.op_type, *self.node.input)
        self.nodes[-1].output.extend(self.node.output[1:])
        return name

    def number(self, value: float, like: str) -> str:
        return self.add("CastLike", self.add("Constant", value_float=value), like)

    def nan_flags(self, x: str) -> str:
        return self.add("Cast", self.add("Not", self.add("Equal", x, x)), to=TensorProto.FLOAT)

    def is_set(self, flags: str) -> str:
        return self.add("Greater", flags, self.add("Constant", value_float=0.0))

    def nan_where(self, flags: str) -> None:
        result = self.original()
        self.add("Where", self.is_set(flags), self.number(math.nan, result), result)


def _extreme(new: _Replacement) -> None:
    x, *axes = new.node.input
    new.nan_where(new.again(new.node.op_type.replace("Min", "Max"), new.nan_flags(x), *axes))


def _position_of_extreme(new: _Replacement) -> None:
    """The first NaN wins."""
    flags = new.nan_flags(new.node.input[0])
    options = {"axis": 0, "keepdims": 1} | {attribute.name: attribute.i for attribute in new.node.attribute}
    axes = new.add("Constant", value_ints=[options["axis"]])
    count = new.add("ReduceSum", flags, axes, keepdims=options["keepdims"])
    new.add("Where", new.is_set(count), new.again("ArgMax", flags), new.original())


def _scattered_extreme(new: _Replacement) -> None:
    if not any(attribute.s in (b"max", b"min") for attribute in new.node.attribute):
        return
    x, indices, updates = new.node.input
    axis = {attribute.name: attribute.i for attribute in new.node.attribute if attribute.name == "axis"}
    flags = new.nan_flags(x), indices, new.nan_flags(updates)
    new.nan_where(new.add(new.node.op_type, *flags, reduction="add", **axis))


def _mean(new: _Replacement) -> None:
    """The mean of nothing is NaN. With an empty operand, each element of the result is such a mean."""
    result = new.original()
    is_empty = new.add("Equal", new.add("Size", new.node.input[0]), new.add("Constant", value_int=0))
    new.add("Where", is_empty, new.number(math.nan, result), result)


def _clip(new: _Replacement) -> None:
    """A bound that is left out is the largest finite number."""
    x, low, high = [*new.node.input, "", ""][:3]
    if bool(low) != bool(high):
        new.add("Max" if low else "Min", x, low or high)


def _sign(new: _Replacement) -> None:
    [x] = new.node.input
    new.add("Where", new.add("Equal", x, x), new.original(), new.number(0.0, x))


_MENDS: dict[str, Callable[[_Replacement], None]] = {
    "ArgMax": _position_of_extreme,
    "ArgMin": _position_of_extreme,
    "Clip": _clip,
    "GlobalMaxPool": _extreme,
    "MaxPool": _extreme,
    "ReduceMax": _extreme,
    "ReduceMean": _mean,
    "ReduceMin": _extreme,
    "ScatterElements": _scattered_extreme,
    "Sign": _sign,
}


def mend_edges(model: onnx.ModelProto) -> None:
    if not any(node.op_type in _MENDS for graph in _graphs(model.graph) for node in graph.node):
        return
    types = _types(model)
    for graph in _graphs(model.graph):
        for position, node in reversed(list(enumerate(graph.node))):
            if node.domain or node.op_type not in _MENDS or _has_no_edge(node, types.get(node.input[0])):
                continue
            _MENDS[node.op_type](new := _Replacement(node))
            if new.nodes:
                new.nodes[-1].output[0] = node.output[0]
                del graph.node[position]
                for added in reversed(new.nodes):
                    graph.node.insert(position, added)


def separate_results(model: onnx.ModelProto) -> None:
    """onnxruntime cannot run a branch that yields one value twice."""
    for graph in _graphs(model.graph):
        names = [result.name for result in graph.output]
        for position, name in enumerate(names):
            if name in names[:position]:
                graph.output[position].name = f"{name}/again_{position}"
                graph.node.append(helper.make_node("Identity", [name], [graph.output[position].name]))


def _has_no_edge(node: NodeProto, operand: onnx.TypeProto.Tensor | None) -> bool:
    if operand is None or not operand.elem_type:
        return False
    if operand.elem_type not in _FLOATS:
        return True
    is_never_empty = operand.HasField("shape") and all(size.dim_value for size in operand.shape.dim)
    return node.op_type == "ReduceMean" and is_never_empty


def _types(model: onnx.ModelProto) -> dict[str, onnx.TypeProto.Tensor]:
    graphs = _graphs(onnx.shape_inference.infer_shapes(model).graph)
    infos = (info for graph in graphs for info in (*graph.input, *graph.value_info, *graph.output))
    return {info.name: info.type.tensor_type for info in infos}


def _graphs(graph: GraphProto) -> Iterator[GraphProto]:
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _graphs(attribute.g)
    yield graph
