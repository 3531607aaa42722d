"""The constraints of a model on its input shapes: a Conv's channels, a table's length, a cache's mask."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from torch_mlir_fixup.build.stretching import BROADCASTING
from torch_mlir_fixup.checking.inputs.contents import input_behind
from torch_mlir_fixup.checking.inputs.symbolic import variables_of
from torch_mlir_fixup.facts import arithmetic as ar
from torch_mlir_fixup.facts import dims
from torch_mlir_fixup.facts.dims import Dim, Origin
from torch_mlir_fixup.facts.values import single_integer
from torch_mlir_fixup.ir.graph import Function, Node
from torch_mlir_fixup.ir.types import TensorType

# For each op, pairs of sizes that are equal, each as an operand and its axis.
_SAME_SIZES = {
    **dict.fromkeys(["ConvTranspose", "BatchNormalization", "InstanceNormalization"], (((0, 1), (1, 0)),)),
    **dict.fromkeys(["LayerNormalization", "RMSNormalization"], (((0, -1), (1, -1)),)),
    **dict.fromkeys(["RNN", "GRU", "LSTM"], (((0, 2), (1, 2)), ((0, 1), (5, 1)))),
    **dict.fromkeys(["MatMul", "MatMulInteger"], (((0, -1), (1, -2)),)),
    "QLinearMatMul": (((0, -1), (3, -2)),),
}
_CONV_WEIGHTS = {"Conv": 1, "ConvInteger": 1, "FusedConv": 1, "QLinearConv": 3}


class Equation(NamedTuple):
    left: Dim
    right: Dim
    # A side that is 1 will do too.
    may_stretch: bool = False


def equations_of(function: Function, model: Any) -> list[Equation]:
    """Those with a number on one side come first, since they leave no choice."""
    found = [equation for node in function.body.walk() for equation in _of_node(node, function)]
    found += _of_signature(function, model)
    open_ones = [e for e in dict.fromkeys(found) if e.left != e.right and variables_of(e.left, e.right)]
    return sorted(open_ones, key=lambda e: not (isinstance(e.left, int) or isinstance(e.right, int)))


def _size(node: Node, operand: int, axis: int) -> Dim:
    value = node.optional_operand(operand)
    shape = (value.tensor.shape if value else None) or ()
    return shape[axis] if -len(shape) <= axis < len(shape) else dims.unknown()


def _of_node(node: Node, function: Function) -> Iterator[Equation]:
    op, attrs = node.op.removeprefix("onnx."), node.attrs
    shapes = [value.tensor.shape for value in node.operands if value and value.tensor.shape]
    for one, other in _SAME_SIZES.get(op, ()):
        yield Equation(_size(node, *one), _size(node, *other))
    if op in _CONV_WEIGHTS:
        yield Equation(_size(node, 0, 1), _size(node, _CONV_WEIGHTS[op], 1) * attrs.get("group", 1))
    elif op == "Gemm":
        left = _size(node, 0, 0 if attrs.get("transA") else -1)
        yield Equation(left, _size(node, 1, 1 if attrs.get("transB") else 0))
    elif op in BROADCASTING.split():
        for shape in shapes[1:]:
            pairs = zip(shapes[0][::-1], shape[::-1])
            yield from (Equation(a, b, may_stretch=True) for a, b in pairs if 1 not in (a, b))
    elif op == "Concat":
        for shape in shapes[1:]:
            axes = enumerate(zip(shapes[0], shape))
            yield from (Equation(a, b) for axis, (a, b) in axes if axis != attrs["axis"] % len(shape))
    elif op == "Reshape":
        before, after = node.operand(0).tensor.shape, node.results[0].tensor.shape
        if before and after:
            yield Equation(ar.product(before), ar.product(after))
    elif op == "Split" and (parts := node.optional_operand(1)) and parts.tensor.integers:
        yield Equation(_size(node, 0, attrs.get("axis", 0)), sum(parts.tensor.integers))
    elif op == "GroupQueryAttention" and node.optional_operand(5) and node.optional_operand(6):
        yield from _of_a_cache(node, function)


def _of_a_cache(node: Node, function: Function) -> Iterator[Equation]:
    """The op is told how many tokens there are, old and new, and where the last one is."""
    tokens = _size(node, 0, 1) + (_size(node, 3, 2) if node.optional_operand(3) else 0)
    if (total := single_integer(node.operand(6).fact)) is not None:
        yield Equation(total, tokens)
    if (last := input_behind(node.operand(5))) in function.body.args:
        yield Equation(dims.unknown(origin=Origin(last.name, None)), tokens - 1)


def _of_signature(function: Function, model: Any) -> Iterator[Equation]:
    """A decoder's mask has the name of the length of the cache that it returns."""
    named: dict[object, Dim] = {}
    for arg in function.body.args:
        names = arg.type.shape if isinstance(arg.type, TensorType) else None
        named |= {name: size for name, size in zip(names or (), arg.tensor.shape or ()) if name}
    # The passes have replaced the function's own declarations.
    declared = {info.name: info.type.tensor_type.shape.dim for info in model.graph.output}
    for name, value in zip(function.output_names, function.body.outputs):
        sizes, shape = declared.get(name, ()), value.tensor.shape or ()
        for size, found in zip(sizes, shape) if len(sizes) == len(shape) else ():
            if size.dim_value > 0:
                yield Equation(size.dim_value, found)
            elif size.dim_param in named:
                yield Equation(named[size.dim_param], found)
