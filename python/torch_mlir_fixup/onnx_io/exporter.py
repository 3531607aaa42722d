"""Graph to ONNX, for the result of the repair stage."""

from __future__ import annotations

import itertools
from pathlib import Path
from typing import BinaryIO

import numpy as np
import onnx

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.facts.dtypes import STRING, TO_ONNX, byte_size
from torch_mlir_fixup.files import whole_file
from torch_mlir_fixup.ir.constants import Constant
from torch_mlir_fixup.ir.control import ASSERT
from torch_mlir_fixup.ir.graph import Block, Function, Node, Program, Value
from torch_mlir_fixup.ir.onnx_protos import make_node, make_tensor, make_type, raw_data
from torch_mlir_fixup.ir.types import TensorType, Type
from torch_mlir_fixup.onnx_io.classical import map_keys, restore_map_types

# protobuf holds 2 GiB; the rest is room for the graph.
MAX_INLINE_BYTES = 2**31 - 2**27
_PAGE = 4096
_GRAPH_ATTRIBUTES = {"onnx.If": ("else_branch", "then_branch")}
_MODEL_FIELDS = ("producer_name", "producer_version", "domain", "model_version", "doc_string")
_INT = TensorType("si64", ())


def save_onnx(program: Program, path: Path) -> None:
    constants = {node.attrs.get("value") for node in _main(program).body.walk() if node.op == "onnx.Constant"}
    if sum(byte_size(c.dtype, c.shape) for c in constants if c) <= MAX_INLINE_BYTES:
        with whole_file(path) as file:
            file.write(export_onnx(program).SerializeToString())
        return
    # A data file that exists may belong to the input, or to an older output that must stay whole.
    numbers = itertools.chain([""], (f".{number}" for number in itertools.count(1)))
    names = (path.with_name(f"{path.name}{number}.data") for number in numbers)
    data_path = next(name for name in names if not name.exists())
    with whole_file(path) as file, whole_file(data_path) as data:
        file.write(export_onnx(program, (data, data_path.name)).SerializeToString())


def _main(program: Program) -> Function:
    public = [function for function in program.functions if function.public]
    if len(public) != 1 or not public[0].opset:
        raise FixupError("ONNX output needs exactly one public function, made of ONNX operators")
    return public[0]


def export_onnx(program: Program, data: tuple[BinaryIO, str] | None = None) -> onnx.ModelProto:
    function, source = _main(program), program.source or onnx.ModelProto()
    model = onnx.ModelProto(
        **{name: getattr(source, name) for name in _MODEL_FIELDS if source.HasField(name)}
    )
    model.metadata_props.extend(source.metadata_props)
    model.opset_import.append(onnx.helper.make_opsetid("", function.opset))
    model.ir_version = max(source.ir_version, onnx.helper.find_min_ir_version_for(model.opset_import, True))
    versions = {entry.domain: entry.version for entry in source.opset_import}
    for domain in sorted({node.domain for node in function.body.walk()} - {""}):
        model.opset_import.append(onnx.helper.make_opsetid(domain, versions.get(domain, 1)))
    _Exporter(function, data).main_graph(model.graph)
    model.graph.doc_string = source.graph.doc_string
    model.graph.metadata_props.extend(source.graph.metadata_props)
    originals = {info.name: info for info in (*source.graph.input, *source.graph.output)}
    for info in (*model.graph.input, *model.graph.output):
        if original := originals.get(info.name):
            _copy_notes(original, info)
    for info, original in zip(model.graph.output, source.graph.output):
        _keep_dim_names(original, info)
    restore_map_types(model.graph)
    return model


def _copy_notes(
    source: onnx.NodeProto | onnx.ValueInfoProto, target: onnx.NodeProto | onnx.ValueInfoProto
) -> None:
    if source.doc_string:
        target.doc_string = source.doc_string
    target.metadata_props.extend(source.metadata_props)


def _keep_dim_names(original: onnx.ValueInfoProto, info: onnx.ValueInfoProto) -> None:
    old, new = original.type.tensor_type, info.type.tensor_type
    if info.type.HasField("tensor_type") and not new.HasField("shape") and old.HasField("shape"):
        new.shape.CopyFrom(old.shape)
    elif len(old.shape.dim) == len(new.shape.dim):
        for before, after in zip(old.shape.dim, new.shape.dim):
            if before.dim_param and not after.HasField("dim_value"):
                after.dim_param = before.dim_param


def _is_tensor(value: Value) -> bool:
    return isinstance(value.type, TensorType) and map_keys(value) is None


class _Names:
    def __init__(self, reserved: list[str]) -> None:
        self._taken, self._counter = set(reserved), itertools.count(1)

    def fresh(self, wanted: str) -> str:
        name = wanted
        while not name or name in self._taken:
            name = f"{wanted}_{next(self._counter)}"
        self._taken.add(name)
        return name


class _Exporter:
    def __init__(self, function: Function, data: tuple[BinaryIO, str] | None) -> None:
        self._function, self._data = function, data
        self._names: dict[Value | None, str] = {None: "", **{arg: arg.name for arg in function.body.args}}
        self._value_names = _Names([arg.name for arg in function.body.args] + function.output_names)
        self._node_names = _Names([])

    def main_graph(self, graph: onnx.GraphProto) -> None:
        self._graph(self._function.body, graph, self._function.name, self._function.output_names)

    def _name(self, value: Value) -> str:
        if value not in self._names:
            self._names[value] = self._value_names.fresh(value.name)
        return self._names[value]

    def _emit(
        self, graph: onnx.GraphProto, op: str, inputs: list[str], type: Type, name: str = "", **attrs: object
    ) -> str:
        output = self._value_names.fresh(op.lower())
        graph.node.append(make_node(op, inputs, [output], attrs))
        graph.node[-1].name = self._node_names.fresh(name or op)
        graph.value_info.append(onnx.helper.make_value_info(output, make_type(type)))
        return output

    def _graph(
        self, block: Block, graph: onnx.GraphProto, name: str, output_names: list[str] | None = None
    ) -> str | None:
        """Returns the sum of the block's checks, which is 0, if it has any and no output to tie them to."""
        graph.name = name
        graph.input.extend(
            onnx.helper.make_value_info(self._name(arg), make_type(arg.type)) for arg in block.args
        )
        gated = next((i for i, v in reversed(list(enumerate(block.outputs))) if _is_tensor(v)), None)
        if not any(node.op == ASSERT or not node.results for node in block.nodes):
            gated = None
        local = {result for node in block.nodes if not _is_initializer(node) for result in node.results}
        for index, (value, wanted) in enumerate(zip(block.outputs, output_names or ())):
            if value in local and index != gated:
                self._names.setdefault(value, wanted)
        tokens = [token for node in block.nodes if (token := self._node(node, graph))]
        zero = tokens[0] if tokens else None
        for token in tokens[1:]:
            zero = self._emit(graph, "Add", [zero or "", token], _INT)
        outputs: list[str] = []
        for index, value in enumerate(block.outputs):
            current = self._gate(graph, value, zero) if index == gated and zero else self._names[value]
            wanted = output_names[index] if output_names else current
            # A subgraph may only return what one of its own nodes makes, and each value once.
            is_own = index == gated or (value in local and current not in outputs)
            if wanted != current or not (is_own or output_names):
                wanted = wanted if output_names else self._value_names.fresh(current)
                graph.node.append(make_node("Identity", [current], [wanted], {}))
                graph.node[-1].name = self._node_names.fresh("Identity")
            outputs.append(wanted)
            graph.output.append(onnx.helper.make_value_info(wanted, make_type(value.type)))
        for index in reversed([i for i, info in enumerate(graph.value_info) if info.name in outputs]):
            del graph.value_info[index]
        return zero

    def _gate(self, graph: onnx.GraphProto, value: Value, zero: str) -> str:
        """Make an output depend on the checks, so that no optimiser drops them as dead code."""
        assert isinstance(value.type, TensorType)
        vector = TensorType("si64", (None if value.type.shape is None else len(value.type.shape),))
        shape = self._emit(graph, "Shape", [self._names[value]], vector)
        same = self._emit(graph, "Add", [shape, zero], vector)
        return self._emit(graph, "Reshape", [self._names[value], same], value.type)

    def _check(self, node: Node, graph: onnx.GraphProto) -> str:
        """A Gather, named by the message, whose index is out of range when the condition is false."""
        source = node.operand(0).producer
        if not source or source.op != "torch.aten.Bool.Tensor":
            raise _not_onnx(node)
        scalar = self._emit(
            graph, "Constant", [], TensorType("si64", (0,)), value=Constant.of_array(np.zeros(0, np.int64))
        )
        flag = TensorType("i1", ())
        holds = self._emit(graph, "Reshape", [self._names[source.operand(0)], scalar], flag)
        index = self._emit(graph, "Cast", [self._emit(graph, "Not", [holds], flag)], _INT, to=TO_ONNX["si64"])
        table = self._emit(
            graph, "Constant", [], TensorType("si64", (1,)), value=Constant.of_array(np.zeros(1, np.int64))
        )
        return self._emit(graph, "Gather", [table, index], _INT, node.attrs["message"])

    def _node(self, node: Node, graph: onnx.GraphProto) -> str | None:
        """Returns the name of a value that must be computed for the node's checks to run."""
        if node.op == ASSERT:
            return self._check(node, graph)
        if node.op in ("torch.aten.Bool.Tensor", "torch.constant.none"):
            return None
        if not node.is_onnx:
            raise _not_onnx(node)
        if _is_initializer(node):
            graph.initializer.append(self._tensor(node.attrs["value"], self._name(node.results[0])))
            return None
        inputs, outputs = [self._names[value] for value in node.operands], list(map(self._name, node.results))
        graph.node.append(make_node(node.op[5:], inputs, outputs, node.attrs, node.proto))
        proto = graph.node[-1]
        proto.name, proto.domain = self._node_names.fresh(node.name or node.op[5:]), node.domain
        if isinstance(node.proto, onnx.NodeProto):
            _copy_notes(node.proto, proto)
        graph.value_info.extend(
            onnx.helper.make_value_info(name, type)
            for name, value in zip(outputs, node.results)
            if (type := make_type(value.type)).WhichOneof("value")
        )
        for block, key in zip(node.blocks, _graph_attributes(node)):
            inner = proto.attribute.add(name=key, type=onnx.AttributeProto.GRAPH).g
            zero = self._graph(block, inner, f"{proto.name}/{key}")
            if not node.results:
                # ONNX has no If or Loop without a result, so it yields the sum of its checks.
                nothing = Constant.of_array(np.zeros((), np.int64))
                if zero:
                    self._emit(inner, "Identity", [zero], _INT)
                else:
                    self._emit(inner, "Constant", [], _INT, value=nothing)
                inner.output.append(inner.value_info.pop())
        if node.results or not node.blocks:
            return None
        proto.output.append(token := self._value_names.fresh("checks"))
        token_type = _INT if node.op == "onnx.If" else TensorType("si64", (None,))
        graph.value_info.append(onnx.helper.make_value_info(token, make_type(token_type)))
        return self._emit(graph, "ReduceSum", [token], _INT, keepdims=0)

    def _tensor(self, constant: Constant, name: str) -> onnx.TensorProto:
        if not self._data or constant.is_small or constant.dtype == STRING:
            return make_tensor(constant, name)
        file, location = self._data
        file.write(bytes(-file.tell() % _PAGE))
        tensor = onnx.TensorProto(name=name, data_type=TO_ONNX[constant.dtype], dims=constant.shape)
        tensor.data_location = onnx.TensorProto.EXTERNAL
        for key, value in (
            ("location", location),
            ("offset", file.tell()),
            ("length", file.write(raw_data(constant))),
        ):
            tensor.external_data.add(key=key, value=str(value))
        return tensor


def _is_initializer(node: Node) -> bool:
    value = node.attrs.get("value") if node.op == "onnx.Constant" else None
    return isinstance(value, Constant) and (isinstance(node.proto, onnx.TensorProto) or not value.is_small)


def _graph_attributes(node: Node) -> list[str]:
    if isinstance(node.proto, onnx.NodeProto):
        return sorted(
            attribute.name for attribute in node.proto.attribute if attribute.type == attribute.GRAPH
        )
    return list(_GRAPH_ATTRIBUTES.get(node.op, ("body",)))


def _not_onnx(node: Node) -> FixupError:
    return FixupError(f"{node.label} is no ONNX operator, so this input cannot be written as ONNX")
