"""ONNX to graph.

The stock importer makes the module, the function and its metadata. The body is read here, because the
stock one loses unknown ranks and symbolic names, binds shadowed names wrongly, and takes quadratic time.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import onnx
from torch_mlir import ir
from torch_mlir.extras import onnx_importer as stock

from torch_mlir_fixup.build.opsets import TARGET_OPSET
from torch_mlir_fixup.errors import FixupError, Refusal
from torch_mlir_fixup.files import as_text
from torch_mlir_fixup.ir.graph import Block, Function, Node, Program, Value
from torch_mlir_fixup.ir.mlir_reader import new_context
from torch_mlir_fixup.ir.provenance import note_provenance
from torch_mlir_fixup.ir.types import UNTYPED, ListType, OptionalType, Size, TensorType, Type
from torch_mlir_fixup.limits import MAX_NESTING
from torch_mlir_fixup.onnx_io.classical import map_keys, settle_nan_keys, with_maps_typed_as_tensors
from torch_mlir_fixup.onnx_io.functions import inline_functions
from torch_mlir_fixup.onnx_io.loading import in_topological_order
from torch_mlir_fixup.onnx_io.tensors import TensorReader, dtype_of

_STANDARD_DOMAINS = ("", "ai.onnx")
# What converters write for "any size". Two of these are not the same size.
_ANONYMOUS = {"", "?", "*", "-1", "none", "null", "unk", "unknown", "dynamic"}


def import_program(
    model: onnx.ModelProto,
    data_dir: Path,
    path: Path | None = None,
    files: Mapping[str, memoryview] | None = None,
) -> Program:
    if not model.graph.output or not model.opset_import:
        raise FixupError(
            f"{path or 'the model'} has no graph with outputs or no opset: it is truncated, or no ONNX model"
        )
    if model.functions:
        model = inline_functions(model)
    model = with_maps_typed_as_tensors(model)
    # Of two entries for one domain, onnxruntime takes the last.
    versions = [entry.version for entry in model.opset_import if entry.domain in _STANDARD_DOMAINS]
    graph, opset = model.graph, versions[-1] if versions else TARGET_OPSET
    body = _Importer(TensorReader(data_dir, path, files)).block(graph, ChainMap())
    body.terminator = "func.return"
    settle_nan_keys(body, model)
    note_provenance(body)
    context = new_context()
    for node in body.walk():
        node.location = ir.Location.name(node.name, context=context)
    info = stock.ModelInfo(model)
    module = info.create_module(context)
    stock.NodeImporter.define_function(info.main_graph, module.operation, _Types(context))
    function = Function(
        graph.name or "main",
        body,
        [_type(output.type, output.name) for output in graph.output],
        [output.name for output in graph.output],
        opset=opset,
        rank_zero_is_true=True,
        shell=module.body.operations[0].operation,
    )
    program = Program(module, [function], source=model)
    if frozen := len(graph.input) - len(body.args):
        program.notes.append(
            f"{frozen} inputs have initializers: they are constants, and leave the signature"
        )
    for name, value in zip(function.output_names, body.outputs):
        if map_keys(value) is not None:
            program.notes.append(
                f"output '{name}' is a ZipMap: outside ONNX it becomes its tensor of probabilities, "
                "with a column for each label; a session returns the maps"
            )
    return program


class _Types(stock.ContextCache):  # type: ignore[misc]
    def type_proto_to_type(self, tp: onnx.TypeProto) -> Any:
        type = _type(tp, "")
        try:
            return ir.Type.parse(str(type), self._c)
        except ir.MLIRError:
            raise Refusal(
                f"an input or output has the type {type}, which torch-mlir lacks; "
                "give it a wider element type, and cast inside the model"
            ) from None


def _size(dim: onnx.TensorShapeProto.Dimension) -> Size:
    if dim.HasField("dim_value"):
        return dim.dim_value if dim.dim_value >= 0 else None
    return None if as_text(dim.dim_param).lower() in _ANONYMOUS else as_text(dim.dim_param)


def _type(proto: onnx.TypeProto, owner: str) -> Type:
    match proto.WhichOneof("value"):
        case "tensor_type":
            tensor = proto.tensor_type
            shape = tuple(map(_size, tensor.shape.dim)) if tensor.HasField("shape") else None
            return TensorType(dtype_of(tensor.elem_type, owner) if tensor.elem_type else None, shape)
        case "sequence_type":
            return ListType(_type(proto.sequence_type.elem_type, owner))
        case "optional_type":
            return OptionalType(_type(proto.optional_type.elem_type, owner))
        case None:
            return UNTYPED
    raise Refusal(
        f"'{owner}' is a map or a sparse tensor, which torch-mlir has no type for\n"
        "  way out: export the model so that it takes dense tensors"
    )


class _Undefined(FixupError):
    def __init__(self, name: str, reader: str) -> None:
        super().__init__(f"{reader} reads '{name}', which nothing defines")
        self.name = name


class _Importer:
    def __init__(self, tensors: TensorReader) -> None:
        self._tensors = tensors

    def block(self, graph: onnx.GraphProto, outer: ChainMap[str, Value], passed: int = -1) -> Block:
        """`passed` is the number of values that the node around a subgraph gives it."""
        if len(outer.maps) > MAX_NESTING:
            raise FixupError(
                f"control flow is nested more than {MAX_NESTING} levels deep, which is the limit"
            )
        try:
            return self._block(graph, graph.node, outer, passed)
        except _Undefined as error:
            # onnxruntime also takes nodes that are out of order.
            if not any(error.name in node.output for node in graph.node):
                raise
            return self._block(graph, in_topological_order(graph), outer, passed)

    def _block(
        self,
        graph: onnx.GraphProto,
        nodes: Iterable[onnx.NodeProto],
        outer: ChainMap[str, Value],
        passed: int,
    ) -> Block:
        scope, block = outer.new_child(), Block()
        # Old models list their initializers among the inputs, in subgraphs too.
        takes_every_input = len(graph.input) == passed
        hints = {info.name: info.type for infos in (graph.value_info, graph.output) for info in infos}
        for tensor in (*graph.initializer, *map(self._tensors.dense, graph.sparse_initializer)):
            constant = self._tensors.constant(tensor, as_text(tensor.name))
            scope[tensor.name] = value = Value(TensorType(constant.dtype, constant.shape), constant.name)
            block.nodes.append(node := Node("onnx.Constant", [], [value], {"value": constant}))
            node.name, node.proto = constant.name, tensor
        for info in graph.input:
            if takes_every_input or info.name not in scope.maps[0]:
                scope[info.name] = arg = Value(_type(info.type, info.name), as_text(info.name))
                block.args.append(arg)
        for proto in nodes:
            block.nodes.append(self._node(proto, scope, hints))
        block.outputs = [_lookup(scope, info.name, f"graph '{graph.name}'") for info in graph.output]
        return block

    def _node(
        self, proto: onnx.NodeProto, scope: ChainMap[str, Value], hints: dict[str, onnx.TypeProto]
    ) -> Node:
        outputs = list(proto.output)
        is_control = proto.op_type in ("If", "Loop", "Scan")
        while outputs and not outputs[-1] and not is_control:
            outputs.pop()
        name = as_text(proto.name or next(filter(None, outputs), ""))
        operands = [
            _lookup(scope, used, f"{proto.op_type} '{name}'") if used else None for used in proto.input
        ]
        while operands and operands[-1] is None and not is_control:
            operands.pop()
        results = [
            Value(_type(hints[out], out) if out in hints else UNTYPED, as_text(out)) for out in outputs
        ]
        node = Node("onnx." + as_text(proto.op_type), operands, results)
        node.name, node.proto = name, proto
        node.domain = "" if proto.domain in _STANDARD_DOMAINS else as_text(proto.domain)
        # Of several values for one Constant, onnxruntime takes the first.
        attributes = proto.attribute[:1] if node.kind == "onnx.Constant" else proto.attribute
        # Regions follow their attribute names in alphabetical order, as in the stock importer.
        for attribute in sorted(attributes, key=lambda attribute: as_text(attribute.name)):
            if attribute.type == attribute.GRAPH:
                node.blocks.append(self.block(attribute.g, scope, _values_passed_in(node)))
            elif attribute.type == attribute.SPARSE_TENSOR and node.op == "onnx.Constant":
                node.attrs["value"] = self._tensors.constant(
                    self._tensors.dense(attribute.sparse_tensor), name
                )
            elif attribute.name:
                node.attrs[as_text(attribute.name)] = self._attribute(attribute, node)
        for output, result in zip(outputs, results):
            if output in scope.maps[0] and output:
                raise FixupError(f"{node.label} defines '{output}', which its graph already defines")
            scope[output] = result
        return node

    def _attribute(self, attribute: onnx.AttributeProto, node: Node) -> Any:
        def plain(value: Any) -> Any:
            match value:
                case int() | float():
                    return value
                case bytes():
                    return value.decode(errors="surrogateescape")
                case list():
                    return tuple(map(plain, value))
                case onnx.TensorProto():
                    return self._tensors.constant(value, node.name)
                case onnx.TypeProto():
                    return _type(value, node.name)
            problem = f"attribute '{attribute.name}' of {node.label} is of a kind that torch-mlir cannot hold"
            raise Refusal(problem, nodes={node.name: problem})

        return plain(None if attribute.ref_attr_name else onnx.helper.get_attribute_value(attribute))


def _values_passed_in(node: Node) -> int:
    if node.op == "onnx.If":
        return 0
    # Only the Scan of opset 8 can leave out its first operand: the lengths, which the body never sees.
    return len(node.operands) - (node.op == "onnx.Scan" and node.operands[:1] == [None])


def import_nodes(nodes: list[onnx.NodeProto], inputs: dict[str, Value], outputs: list[str]) -> Block:
    """A block for nodes that read these values, such as the body of a function."""
    graph = onnx.GraphProto(node=nodes, output=[onnx.ValueInfoProto(name=name) for name in outputs])
    return _Importer(TensorReader(Path(), None)).block(graph, ChainMap(inputs))


def _lookup(scope: ChainMap[str, Value], name: str, reader: str) -> Value:
    for names in scope.maps:
        if name in names:
            return names[name]
    raise _Undefined(name, reader)
