"""Graph to MLIR."""

from __future__ import annotations

import io
from collections.abc import Callable
from typing import Any

from torch_mlir import ir

from torch_mlir_fixup.ir.applied import ATTRIBUTE as APPLIED
from torch_mlir_fixup.ir.constants import Constant
from torch_mlir_fixup.ir.graph import Block, Function, Node, Program, Value
from torch_mlir_fixup.ir.mlir_reader import (
    DOMAIN,
    INPUTS,
    ONNX_PREFIX,
    OPSET,
    OUTPUTS,
    TYPED,
)
from torch_mlir_fixup.ir.schemas import known_operators
from torch_mlir_fixup.ir.types import NONE, ListType, OptionalType, OtherType, TensorType, Type


def write_program(program: Program, finish: Callable[[Function, Any], None] | None = None) -> None:
    """Replace the edited functions of the module that the program was read from.

    `finish` gets each new `func.func` first. If it raises, the module stays as it was.
    """
    written: dict[Function, Any] = {}
    with program.module.context, ir.Location.unknown():
        try:
            for function in program.functions:
                if function.is_edited:
                    written[function] = _Writer().function(function, ir.InsertionPoint(function.shell))
                    if finish:
                        finish(function, written[function])
        except BaseException:
            for op in written.values():
                op.erase()
            raise
        for function, op in written.items():
            function.shell.erase()
            function.shell = op
        while program.removed:
            program.removed.pop().shell.erase()


def write_module(functions: list[Function], context: Any) -> Any:
    """A new module with these functions, which stay bound to the module they came from."""
    with context, ir.Location.unknown():
        module = ir.Module.create()
        for function in functions:
            _Writer().function(function, ir.InsertionPoint(module.body))
    return module


def bytecode(module: Any) -> bytes:
    buffer = io.BytesIO()
    module.operation.write_bytecode(buffer)
    return buffer.getvalue()


class _Writer:
    def __init__(self) -> None:
        self._handles: dict[Value | None, Any] = {}
        self._types: dict[Type, Any] = {}
        self._attributes: dict[tuple[str, type, Any], Any] = {}
        self._si64 = ir.IntegerType.get_signed(64)

    def function(self, function: Function, point: Any) -> Any:
        body, shell = function.body, function.shell
        attributes = dict(shell.attributes.items()) if shell else {}
        results = [value.type for value in body.outputs] if body.terminator else function.declared
        signature = ir.FunctionType.get(
            [self._type(a.type) for a in body.args], list(map(self._type, results))
        )
        attributes["function_type"] = ir.TypeAttr.get(signature)
        attributes["sym_name"] = ir.StringAttr.get(function.name)
        if not function.public:
            attributes.setdefault("sym_visibility", ir.StringAttr.get("private"))
        if function.opset:
            attributes[OPSET] = ir.IntegerAttr.get(self._si64, function.opset)
        if function.rank_zero_is_true:
            attributes[INPUTS] = self._attribute(tuple((a.name, *_dim_names(a.type)) for a in body.args))
            attributes[OUTPUTS] = self._attribute(tuple(function.output_names))
        if function.types_are_true and function.opset:
            attributes[TYPED] = ir.UnitAttr.get()
        if function.applied:
            attributes[APPLIED] = self._attribute(function.applied)
        if "arg_attrs" in attributes:
            own = [arg.attributes or ir.DictAttr.get({}) for arg in body.args]
            attributes["arg_attrs"] = ir.ArrayAttr.get(own)
        location = shell.location if shell else None
        op = ir.Operation.create("func.func", attributes=attributes, regions=1, loc=location, ip=point)
        # A function without a terminator is a declaration.
        if body.terminator:
            self._block(body, op.regions[0], op.location, any(None in node.operands for node in body.walk()))
        return op

    def _type(self, type: Type) -> Any:
        handle = self._types.get(type)
        if handle is None:
            handle = self._types[type] = ir.Type.parse(str(type))
        return handle

    def _block(self, block: Block, region: Any, location: Any, define_none: bool = False) -> None:
        locations = [_argument_location(arg, location) for arg in block.args]
        target = region.blocks.append(*(self._type(arg.type) for arg in block.args), arg_locs=locations)
        self._handles.update(zip(block.args, target.arguments))
        point = ir.InsertionPoint(target)
        if define_none:
            self._handles[None] = ir.Operation.create(
                "torch.constant.none", [self._type(NONE)], ip=point
            ).result
        for node in block.nodes:
            self._node(node, point)
        operands = [self._handles[value] for value in block.outputs]
        ir.Operation.create(
            block.terminator, [], operands, loc=block.terminator_location or location, ip=point
        )

    def _node(self, node: Node, point: Any) -> None:
        if node.is_onnx:
            name = "torch.operator"
            attributes = dict(self._onnx_attribute(node, key) for key in node.attrs)
            attributes["name"] = self._attribute(_written_name(node))
            if node.domain:
                attributes[DOMAIN] = self._attribute(node.domain)
        else:
            name = node.op
            attributes = {key: self._attribute(value, "torch") for key, value in node.attrs.items()}
        location = node.location or ir.Location.name(node.name)
        types = [self._type(result.type) for result in node.results]
        operands = [self._handles[value] for value in node.operands]
        op = ir.Operation.create(name, types, operands, attributes, None, len(node.blocks), location, point)
        self._handles.update(zip(node.results, op.results))
        for index, block in enumerate(node.blocks):
            self._block(block, op.regions[index], location)

    def _onnx_attribute(self, node: Node, key: str) -> tuple[str, Any]:
        name = key[1:] if key[0] == "." else ONNX_PREFIX + key
        value = node.attrs[key]
        if node.written and key in node.written and node.written[key][0] is value:
            return name, node.written[key][1]
        return name, self._attribute(value)

    def _attribute(self, value: Any, dialect: str = "onnx") -> Any:
        match value:
            case str() | int():
                key = dialect, type(value), value
                if key not in self._attributes:
                    self._attributes[key] = self._simple_attribute(value, dialect)
                return self._attributes[key]
            case float():
                return ir.FloatAttr.get_f32(value) if dialect == "onnx" else ir.FloatAttr.get_f64(value)
            case tuple():
                return ir.ArrayAttr.get([self._attribute(item) for item in value])
            case Constant():
                return value.to_attribute()
            case TensorType() | ListType() | OptionalType() | OtherType():
                return ir.TypeAttr.get(self._type(value))
        return value

    def _simple_attribute(self, value: str | int, dialect: str) -> Any:
        if isinstance(value, str):
            return ir.StringAttr.get(value.encode(errors="surrogateescape"))
        if isinstance(value, bool):
            return ir.BoolAttr.get(value)
        return ir.IntegerAttr.get(self._si64 if dialect == "onnx" else ir.IntegerType.get_signless(64), value)


def _argument_location(arg: Value, otherwise: Any) -> Any:
    if arg.location:
        return arg.location
    return ir.Location.name(arg.name) if arg.name else otherwise


def _dim_names(type: Type) -> list[str]:
    if isinstance(type, OptionalType):
        return _dim_names(type.element)
    shape = type.shape or () if isinstance(type, TensorType) else ()
    return [size if isinstance(size, str) else "" for size in shape]


def _written_name(node: Node) -> str:
    """torch-mlir ignores domains, so an op that it might take for a namesake has its own in its name."""
    is_foreign = node.domain and node.op.removeprefix("onnx.") in known_operators()
    return f"{node.op}@{node.domain}" if is_foreign or node.domain == "com.microsoft" else node.op
