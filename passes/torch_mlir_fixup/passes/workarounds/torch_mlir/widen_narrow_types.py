"""Holds float8, float4, int4 and int2 in ordinary types, since torch-mlir can hardly compute on them.

Once `decompose` has written every rounding out, such a tensor is only made exactly, moved, and cast back.

%q = Cast(%rounded) : si4; %t = Transpose(%q); %y = Cast(%t) : f32   =>   %y = Cast(Transpose(%rounded)) : f32
"""

from __future__ import annotations

from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.decompositions.standard.narrow_casts import NAME as NARROW_CAST
from torch_mlir_fixup.facts.dtypes import TO_ONNX
from torch_mlir_fixup.facts.narrow_types import NARROW_RANGES, WIDER, numbers_by_code, unpack
from torch_mlir_fixup.facts.values import Array, Tensor
from torch_mlir_fixup.ir.applied import DECOMPOSE, has_run, mark
from torch_mlir_fixup.ir.constants import Constant
from torch_mlir_fixup.ir.edits import substitute
from torch_mlir_fixup.ir.graph import Function, Node, Value
from torch_mlir_fixup.ir.types import UNTYPED, type_of
from torch_mlir_fixup.passes.framework.unit import Declined, Unit

_NAME = "widen-narrow-types"
# The ops whose schemas take these types, and that compute nothing on them.
_MOVE_NAMES = "Flatten Identity If Loop Pad Reshape Scan Shape Size Squeeze Transpose Unsqueeze"
_MOVES = {f"onnx.{name}" for name in _MOVE_NAMES.split()}
_CONSTANTS = ("onnx.Constant", "onnx.ConstantOfShape")
# PyTorch's numbers for the types that torch-mlir can at least return.
_TORCH_DTYPES = {"f8E5M2": 23, "f8E4M3FN": 24, "f8E5M2FNUZ": 25, "f8E4M3FNUZ": 26}


def run(unit: Unit) -> bool:
    function = unit.function
    if not function.opset or has_run(_NAME, function):
        return False
    unit.analyze()
    nodes = {node for node in function.body.walk() if any(map(_is_narrow, [*node.operands, *node.results]))}
    if not nodes:
        return False
    for node in function.body.walk():
        if node in nodes and not _can_be_widened(node):
            unit.note_decline(node, _NAME, "it computes on a narrow type, or its numbers were left out")
            return False
    returned = [value.tensor for value in function.body.outputs]
    _forget_narrow_types(function)
    unit.rewrite(lambda node, build: _widened(node, build) if node in nodes else Declined("it is not narrow"))
    _widen_inputs(function)
    for index, fact in enumerate(returned):
        if fact.dtype in WIDER:
            _narrow_output(function, index, fact)
    mark(_NAME, function)
    return True


def _is_narrow(value: Value | None) -> bool:
    return value is not None and value.tensor.dtype in WIDER


def _can_be_widened(node: Node) -> bool:
    if node.kind in _CONSTANTS:
        return isinstance(stored := node.attrs.get("value"), Constant) and stored.read() is not None
    if node.kind == "onnx.Cast" and _is_narrow(node.results[0]):
        return any(getattr(maker, "name", None) == NARROW_CAST for maker in node.made_by[-1:])
    return node.kind in _MOVES or node.kind == "onnx.Cast"


def _forget_narrow_types(function: Function) -> None:
    for node in function.body.walk():
        for value in [*node.results, *(arg for block in node.blocks for arg in block.args)]:
            if _is_narrow(value):
                value.type = UNTYPED


def _widened(node: Node, build: Builder) -> list[Value] | Declined:
    if node.kind == "onnx.Cast" and _is_narrow(node.results[0]):
        return [node.operand(0)]
    if node.kind not in _CONSTANTS:
        return Declined("it takes the type of its operands")
    stored = node.attrs["value"]
    if node.kind == "onnx.ConstantOfShape":
        return [build.onnx("ConstantOfShape", node.operand(0), value=Constant.of_array(_numbers(stored)))]
    if stored.dtype in NARROW_RANGES or stored.is_small:
        return [build.array(_numbers(stored))]
    # Weights stay a byte each in the file.
    codes = build.onnx("Cast", build.array(_unpacked(stored)), to=TO_ONNX["si32"])
    table = build.array(numbers_by_code(stored.dtype))
    return [build.onnx("Gather", table, codes)]


def _unpacked(stored: Constant) -> Array:
    raw = stored.read()
    assert raw is not None
    return unpack(raw, stored.dtype, stored.shape)


def _numbers(stored: Constant) -> Array:
    if stored.dtype in NARROW_RANGES:
        return _unpacked(stored)
    return numbers_by_code(stored.dtype).take(_unpacked(stored).ravel()).reshape(stored.shape)


def _widen_inputs(function: Function) -> None:
    entry: list[Node] = []
    build = Builder(entry, None, function.opset)
    inputs = filter(_is_narrow, function.body.args)
    wide = {arg: build.onnx("Cast", arg, to=TO_ONNX[WIDER[arg.tensor.dtype]]) for arg in inputs}
    substitute(function.body, wide)
    function.body.nodes[:0] = entry


def _narrow_output(function: Function, index: int, fact: Tensor) -> None:
    """A Cast that torch-mlir lacks stays, and is named as unsupported."""
    wide = function.body.outputs[index]
    build = Builder(function.body.nodes, wide.producer, function.opset)
    if fact.dtype in _TORCH_DTYPES:
        type = type_of(fact) or UNTYPED
        narrow = build.torch("aten.to.dtype", type, wide, _TORCH_DTYPES[fact.dtype], False, False, None)
    else:
        narrow = build.onnx("Cast", wide, to=TO_ONNX[str(fact.dtype)])
        mark(DECOMPOSE, build.nodes[-1])
    function.body.outputs[index] = narrow
