"""MLIR to graph."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from torch_mlir import ir
from torch_mlir._mlir_libs import _mlir
from torch_mlir._mlir_libs._torchMlir import register_dialect
from torch_mlir.passmanager import PassManager

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.ir.applied import ATTRIBUTE as APPLIED
from torch_mlir_fixup.ir.constants import Constant, is_resource
from torch_mlir_fixup.ir.graph import Block, Function, Node, Program, Value
from torch_mlir_fixup.ir.marks import BOTH, KEEP, MARKS
from torch_mlir_fixup.ir.provenance import note_provenance
from torch_mlir_fixup.ir.types import NONE, OptionalType, TensorType, Type, parse_type
from torch_mlir_fixup.limits import MAX_NESTING

ONNX_PREFIX = "torch.onnx."
OPSET = "torch.onnx_meta.opset_version"
INPUTS, OUTPUTS, DOMAIN, TYPED = "fixup.inputs", "fixup.outputs", "fixup.domain", "fixup.typed"
# TorchScript ops whose attributes the passes read and write as Python values.
_PLAIN_ATTRIBUTES = {
    *(f"torch.constant.{kind}" for kind in ("int", "bool", "float", "str")),
    "torch.runtime.assert",
    "torch.vtensor.literal",
}


class _NotStructured(Exception):
    """A region with several blocks, which no torch function has."""


def new_context() -> Any:
    # The public `torch_mlir.dialects.torch` takes longer to import than most repairs take.
    context = ir.Context()
    # Its threads would be lost in the child of a fork, where a pass then waits for them for ever.
    context.enable_multithreading(False)
    register_dialect(context)
    return context


def skip_op_classes() -> None:
    """Keep the bindings from importing a Python class for every torch op, in the whole process."""
    _mlir.globals.dialect_search_modules = []


def backend_context() -> Any:
    """A context that also parses lowered IR. The bindings load those dialects only for a pass."""
    context = new_context()
    context.allow_unregistered_dialects = True
    passes = "func.func(convert-torch-to-stablehlo,convert-torch-to-tosa,convert-torch-to-tmtensor)"
    PassManager.parse(f"builtin.module({passes})", context).run(ir.Module.parse("", context).operation)
    return context


def parse_module(source: bytes | Path, context: Any = None) -> Any:
    """A file is mapped, so the weights in bytecode are never read."""
    context = context or new_context()
    try:
        if isinstance(source, Path):
            return ir.Module.parseFile(str(source), context)
        return ir.Module.parse(source, context)
    except ir.MLIRError as error:
        raise FixupError(first_error(error)) from None


def first_error(error: Any) -> str:
    for diagnostic in error.error_diagnostics:
        location = ir.Location.from_attr(diagnostic.location.attr, diagnostic.location.context)
        where = f"line {location.start_line}: " if isinstance(location, ir.FileLineColLoc) else ""
        where = f"node '{location.name_str}': " if isinstance(location, ir.NameLoc) else where
        return where + str(diagnostic.message)[:400]
    return str(error.message)


def read_program(module: Any) -> Program:
    """Read every function of a `builtin.module` op that has a body in the torch dialect."""
    program = Program(module, [])
    others = []
    for op in list(module.regions[0].blocks[0].operations):
        op = op.operation
        if op.name == "builtin.module":
            inner = read_program(op)
            program.functions += inner.functions
            program.referenced_elsewhere |= inner.referenced_elsewhere
        elif function := _read_function(op):
            program.functions.append(function)
        else:
            others.append(op)
    if not all(function.public for function in program.functions):
        _note_references(program, others)
    return program


def _read_function(op: Any) -> Function | None:
    if op.name != "func.func" or not len(op.regions[0].blocks):
        return None
    try:
        function = _Reader().function(op)
    except _NotStructured:
        if re.search(r'"onnx\.(If|Loop|Scan)"', op.get_asm(large_elements_limit=0)):
            name = op.attributes["sym_name"].value
            raise FixupError(
                f"'{name}' has ONNX control flow and a region that is not one block; run our passes earlier"
            ) from None
        return None
    has_torch_op = any(node.op.startswith(("torch.", "onnx.")) for node in function.body.walk())
    has_torch_type = "!torch." in str(op.attributes["function_type"])
    return function if has_torch_op or has_torch_type else None


def _note_references(program: Program, others: list[Any]) -> None:
    texts = [op.get_asm(large_elements_limit=0) for op in others]
    for function in program.functions:
        for node in function.body.walk():
            if node.op != "func.call":
                texts += [str(value) for value in node.attrs.values() if isinstance(value, ir.Attribute)]
    for quoted, plain in re.findall(r'@(?:"([^"]*)"|([\w$.-]+))', " ".join(texts)):
        program.referenced_elsewhere.add(quoted or plain)


class _Reader:
    def __init__(self) -> None:
        self._values: dict[Any, Value] = {}
        self._types: dict[Any, Type] = {}
        self._has_decided_ifs = False

    def function(self, op: Any) -> Function:
        attributes = op.attributes
        body = self._block(op.regions[0], 0)
        note_provenance(body)
        declared = [self._type(type) for type in attributes["function_type"].value.results]
        for index, arg in enumerate(body.args):
            arg.name = f"arg{index}"
            arg.attributes = attributes["arg_attrs"][index] if "arg_attrs" in attributes else None
        if INPUTS in attributes and len(attributes[INPUTS]) == len(body.args):
            for arg, entry in zip(body.args, attributes[INPUTS]):
                arg.name, *dim_names = (text.value for text in entry)
                arg.type = _with_names(arg.type, dim_names)
        output_names = [f"result{index}" for index in range(len(declared))]
        if OUTPUTS in attributes and len(attributes[OUTPUTS]) == len(declared):
            output_names = [text.value for text in attributes[OUTPUTS]]
        return Function(
            attributes["sym_name"].value,
            body,
            declared,
            output_names,
            opset=attributes[OPSET].value if OPSET in attributes else 0,
            public="sym_visibility" not in attributes or attributes["sym_visibility"].value == "public",
            rank_zero_is_true=INPUTS in attributes,
            types_are_true=TYPED in attributes,
            applied=_plain(attributes[APPLIED]) if APPLIED in attributes else (),
            shell=op,
            is_edited=False,
            has_decided_ifs=self._has_decided_ifs,
        )

    def _type(self, type: Any) -> Type:
        if type not in self._types:
            self._types[type] = parse_type(str(type))
        return self._types[type]

    def _define(self, handle: Any) -> Value:
        self._values[handle] = value = Value(self._type(handle.type))
        return value

    def _block(self, region: Any, depth: int) -> Block:
        if depth > MAX_NESTING:
            raise FixupError(
                f"control flow is nested more than {MAX_NESTING} levels deep, which is the limit"
            )
        if len(region.blocks) != 1 or not len(region.blocks[0].operations):
            raise _NotStructured
        block = region.blocks[0]
        args = [self._define(arg) for arg in block.arguments]
        for arg, handle in zip(args, block.arguments):
            arg.location = handle.location
        *nodes, last = (self._node(op.operation, depth) for op in block.operations)
        if last.attrs or last.results or last.blocks:
            raise _NotStructured
        return Block(args, nodes, [value for value in last.operands if value], last.op, last.location)

    def _node(self, op: Any, depth: int) -> Node:
        name, attrs = op.name, dict(op.attributes.items())
        operands: list[Value | None] = [self._values[operand] for operand in op.operands]
        domain, written = "", None
        self._has_decided_ifs |= KEEP in attrs and _plain(attrs[KEEP]) != BOTH
        # Marks hold only for the function that they were made for.
        for mark in MARKS if len(op.regions) else ():
            attrs.pop(mark, None)
        if name == "torch.operator" and attrs["name"].value.startswith("onnx."):
            name = attrs.pop("name").value
            domain = attrs.pop(DOMAIN).value if DOMAIN in attrs else ""
            name = name.removesuffix(f"@{domain}")
            written = dict(_onnx_attribute(key, value) for key, value in attrs.items())
            attrs = {key: value for key, (value, _) in written.items()}
            operands = [None if _is_omitted(value) else value for value in operands]
        elif name in _PLAIN_ATTRIBUTES:
            for key in attrs.keys() & {"value", "message"}:
                attrs[key] = _plain(attrs[key])
        blocks = [self._block(region, depth + 1) for region in op.regions]
        node = Node(name, operands, map(self._define, op.results), attrs, blocks)
        node.domain, node.location, node.written = domain, op.location, written
        if isinstance(node.location, ir.NameLoc):
            node.name = node.location.name_str
        elif blocks and isinstance(node.location, ir.FileLineColLoc):
            node.name = f"line {node.location.start_line}"
        return node


def _is_omitted(value: Value | None) -> bool:
    """The stock importer also gives the type `none` to a real value whose type it does not know."""
    return bool(value and value.type == NONE and not (value.producer and value.producer.is_onnx))


def _with_names(type: Type, names: list[str]) -> Type:
    if isinstance(type, OptionalType):
        return OptionalType(_with_names(type.element, names))
    if isinstance(type, TensorType) and type.shape is not None and len(type.shape) == len(names):
        shape = tuple((name or None) if size is None else size for size, name in zip(type.shape, names))
        return TensorType(type.dtype, shape, type.mutable)
    return type


def _onnx_attribute(key: str, attribute: Any) -> tuple[str, tuple[Any, Any]]:
    """Attributes that are not ONNX's keep their dotted name and their MLIR value."""
    if key.startswith(ONNX_PREFIX):
        return key.removeprefix(ONNX_PREFIX), (_plain(attribute), attribute)
    return "." + key, (_plain(attribute) if key == APPLIED else attribute, attribute)


def _plain(attribute: Any) -> Any:
    if isinstance(attribute, ir.StringAttr):
        return attribute.value_bytes.decode(errors="surrogateescape")
    if isinstance(attribute, ir.BoolAttr | ir.IntegerAttr | ir.FloatAttr):
        return attribute.value
    if isinstance(attribute, ir.ArrayAttr):
        return tuple(map(_plain, attribute))
    if isinstance(attribute, ir.DenseElementsAttr) or is_resource(attribute):
        return Constant.of_attribute(attribute)
    if isinstance(attribute, ir.TypeAttr):
        return parse_type(str(attribute.value))
    return attribute
