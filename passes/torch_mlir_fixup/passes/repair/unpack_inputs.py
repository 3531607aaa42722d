"""Turns a sequence input into its tensors, and an optional one into a flag and a tensor, where the user asks.

f(%s : seq)  with 2 tensors   =>   f(%s.0, %s.1) { %s = SequenceConstruct(%s.0, %s.1) }
f(%o : optional)              =>   f(%o.present, %o) { If(%o.present) { Optional(%o) } else { Optional() } }
"""

from __future__ import annotations

from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.facts.dtypes import TO_ONNX
from torch_mlir_fixup.ir.edits import substitute
from torch_mlir_fixup.ir.graph import Block, Node, Value
from torch_mlir_fixup.ir.types import ListType, OptionalType, TensorType, Type
from torch_mlir_fixup.limits import MAX_LISTED_ITEMS
from torch_mlir_fixup.passes.framework.assumptions import parse_size
from torch_mlir_fixup.passes.framework.unit import Unit


def run(unit: Unit) -> bool:
    function, options = unit.function, unit.options
    if not (function.public and function.opset and (options.sequence_lengths or options.optionals)):
        return False
    _check_names(unit, "sequence-length", list(options.sequence_lengths), ListType)
    _check_names(unit, "optional", list(options.optionals), OptionalType)
    prelude: list[Node] = []
    build = Builder(prelude, None, function.opset)
    args: list[Value] = []
    replaced: dict[Value, Value] = {}
    for arg in function.body.args:
        parts = [arg]
        if arg.name in options.sequence_lengths:
            parts = _tensors_of(arg, options.sequence_lengths[arg.name])
            replaced[arg] = _sequence(build, arg.type, parts)
        elif arg.name in options.optionals:
            assert isinstance(arg.type, OptionalType)
            parts = [Value(TensorType("i1", ()), f"{arg.name}.present"), Value(arg.type.element, arg.name)]
            replaced[arg] = _optional(build, *parts)
        if arg in replaced:
            replaced[arg].type = arg.type
            names = function.unpacked_inputs[arg.name] = [part.name for part in parts]
            unit.note(f"input '{arg.name}' became " + (", ".join(f"'{name}'" for name in names) or "nothing"))
        args += parts
    if replaced:
        substitute(function.body, replaced)
        function.body.args, function.body.nodes = args, prelude + function.body.nodes
    return bool(replaced)


def _check_names(unit: Unit, flag: str, names: list[str], kind: type) -> None:
    valid = [
        arg.name
        for arg in unit.function.body.args
        if isinstance(arg.type, kind) or isinstance(_content(arg.type), kind)
    ]
    for name in set(names).difference(valid):
        listing = ", ".join(f"'{other}'" for other in valid) or "none"
        raise FixupError(f"--{flag}: '{name}' is no input of that kind; the valid names are: {listing}")


def _tensors_of(arg: Value, given: object) -> list[Value]:
    where = f"--sequence-length {arg.name}={given}"
    length = parse_size(given, where)
    if length is None or length > MAX_LISTED_ITEMS:
        raise FixupError(f"{where}: the length must be from 0 to {MAX_LISTED_ITEMS}")
    sequence = _content(arg.type)
    assert isinstance(sequence, ListType)
    return [Value(sequence.element, f"{arg.name}.{index}") for index in range(length)]


def _content(type: Type) -> Type:
    return type.element if isinstance(type, OptionalType) else type


def _sequence(build: Builder, type: Type, tensors: list[Value]) -> Value:
    """An optional sequence that is given a length is present."""
    if isinstance(type, OptionalType):
        return build.onnx("Optional", _sequence(build, type.element, tensors))
    if tensors:
        return build.onnx("SequenceConstruct", *tensors)
    assert isinstance(type, ListType)
    return build.onnx("SequenceEmpty", dtype=TO_ONNX[getattr(type.element, "dtype", None) or "f32"])


def _optional(build: Builder, present: Value, content: Value) -> Value:
    absent, given = Block(), Block()
    absent.outputs = [build.within(absent.nodes).onnx("Optional", type=content.type)]
    given.outputs = [build.within(given.nodes).onnx("Optional", content)]
    node = build.add("onnx.If", [present], [Value()])
    node.name, node.blocks = present.name, [absent, given]
    return node.results[0]
