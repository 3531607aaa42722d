"""Inlines ONNX functions. `onnx.inliner` drops default attributes, and opsets that only functions import."""

from __future__ import annotations

import graphlib
import itertools
from collections.abc import Iterable, Iterator, Mapping

import onnx

from torch_mlir_fixup.build.opsets import TARGET_OPSET
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.limits import MAX_INLINED_OPS, MAX_NESTING
from torch_mlir_fixup.onnx_io.loading import nested_nodes

_Key = tuple[str, str, str]


def inline_functions(model: onnx.ModelProto) -> onnx.ModelProto:
    """A copy without functions. As in onnxruntime, the model's own opsets come before a function's."""
    functions = {(f.domain, f.name, f.overload): f for f in model.functions}
    _check_calls(model, functions)
    inlined = onnx.ModelProto()
    inlined.CopyFrom(model)
    del inlined.functions[:]
    for function in model.functions:
        imported = {entry.domain.removeprefix("ai.onnx") for entry in inlined.opset_import}
        missing = [e for e in function.opset_import if e.domain.removeprefix("ai.onnx") not in imported]
        inlined.opset_import.extend(missing)
    for entry in inlined.opset_import[len(model.opset_import) :]:
        if entry.domain in ("", "ai.onnx"):
            # Without a standard opset of its own, a model runs under onnxruntime's newest.
            entry.version = max(entry.version, TARGET_OPSET)
    _Inliner(functions).inline_in(inlined.graph)
    return inlined


def _key(node: onnx.NodeProto) -> _Key:
    return node.domain, node.op_type, node.overload


def _check_calls(model: onnx.ModelProto, functions: Mapping[_Key, onnx.FunctionProto]) -> None:
    calls = {key: [_key(node) for node in nested_nodes(f.node)] for key, f in functions.items()}
    sizes: dict[_Key, int] = {}
    depths: dict[_Key, int] = {}
    try:
        for key in graphlib.TopologicalSorter(calls).static_order():
            sizes[key] = sum(sizes[inner] for inner in calls[key]) if key in calls else 1
            depths[key] = 1 + max((depths[inner] for inner in calls.get(key, ())), default=0)
    except graphlib.CycleError as error:
        raise FixupError(f"the model's function '{error.args[1][0][1]}' calls itself") from None
    if sum(sizes.get(_key(node), 1) for node in nested_nodes(model.graph.node)) > MAX_INLINED_OPS:
        raise FixupError(f"inlining its functions makes the model larger than {MAX_INLINED_OPS} ops")
    if max(depths.values()) > MAX_NESTING:
        raise FixupError(
            f"the model's functions nest more than {MAX_NESTING} levels deep, which is the limit"
        )


class _Inliner:
    def __init__(self, functions: Mapping[_Key, onnx.FunctionProto]) -> None:
        self._functions, self._calls = functions, itertools.count()

    def inline_in(self, graph: onnx.GraphProto) -> None:
        nodes = list(self._inlined(list(graph.node)))
        del graph.node[:]
        graph.node.extend(nodes)

    def _inlined(self, nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
        for node in nodes:
            if function := self._functions.get(_key(node)):
                prefix = f"{node.name or node.op_type}.{next(self._calls)}/"
                yield from self._inlined(instantiate(function, node, prefix))
                continue
            for attribute in node.attribute:
                if attribute.type == attribute.GRAPH:
                    self.inline_in(attribute.g)
            yield node


def instantiate(function: onnx.FunctionProto, call: onnx.NodeProto, prefix: str) -> list[onnx.NodeProto]:
    """The function's nodes for one call. Its own names start with `prefix`."""
    if len(call.input) > len(function.input) or len(call.output) > len(function.output):
        raise FixupError(f"the call '{call.name}' of '{function.name}' has too many inputs or outputs")
    names = {"": "", **dict(itertools.zip_longest(function.input, call.input, fillvalue=""))}
    passed_on = []
    for inner, outer in zip(function.output, call.output):
        if outer and inner in names:
            passed_on.append(onnx.helper.make_node("Identity", [names[inner]], [outer]))
        elif outer:
            names[inner] = outer
    values = {attribute.name: attribute for attribute in (*function.attribute_proto, *call.attribute)}
    body = onnx.GraphProto(node=function.node)
    _bind(body, names, values, prefix)
    return [*body.node, *passed_on]


def _bind(
    graph: onnx.GraphProto, names: dict[str, str], values: Mapping[str, onnx.AttributeProto], prefix: str
) -> None:
    local = [item.name for group in (graph.input, graph.initializer) for item in group]
    names = {name: outer for name, outer in names.items() if name not in local}
    for group in (graph.input, graph.output, graph.initializer, graph.value_info):
        for item in group:
            item.name = names.get(item.name, prefix + item.name)
    for node in graph.node:
        node.name = prefix + node.name if node.name else ""
        node.input[:] = [names.get(name, prefix + name) for name in node.input]
        node.output[:] = [names.get(name, prefix + name) for name in node.output]
        for attribute in list(node.attribute):
            own_name, reference = attribute.name, attribute.ref_attr_name
            if reference in values:
                attribute.CopyFrom(values[reference])
                attribute.name = own_name
            elif reference:
                node.attribute.remove(attribute)
            elif attribute.type == attribute.GRAPH:
                _bind(attribute.g, names, values, prefix)
