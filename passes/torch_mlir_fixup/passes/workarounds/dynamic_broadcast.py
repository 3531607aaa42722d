"""torch-mlir broadcasts only sizes that are statically 1.

Where a dynamic size is 1 at run time, Expand fails, and in IREE the other ops read out of bounds with no
error. Here such an axis is stretched first, by selecting index 0 over and over if its size is 1.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce

from torch_mlir_fixup.analysis.builder import Builder
from torch_mlir_fixup.facts import dims
from torch_mlir_fixup.facts.dims import Dim
from torch_mlir_fixup.facts.values import Shape, Tensor
from torch_mlir_fixup.ir.graph import Node, Value
from torch_mlir_fixup.ir.types import BOOL, INT, UNTYPED, TensorType, type_of
from torch_mlir_fixup.passes.base import Unit, Workaround

_OPS = """Add Sub Mul Div Mod Pow Sum Mean Min Max Equal Less Greater LessOrEqual GreaterOrEqual And Or Xor
    BitwiseAnd BitwiseOr BitwiseXor BitShift PRelu Where MatMul Expand"""
_TORCH_INT64 = 4


@dataclass(frozen=True)
class DynamicBroadcast(Workaround):
    """Stretch each dynamic size that might be 1 to its partner's. Declines sizes that are known equal."""

    flag = "fixup-dynamic-broadcast"
    ops = tuple(f"onnx.{op}" for op in _OPS.split())
    runs_once = True

    def replace(self, unit: Unit, node: Node, build: Builder) -> list[Value] | None:
        operands, shape = [value for value in node.operands if value], node.results[0].tensor.shape
        if not shape or any(value.tensor.shape is None for value in operands):
            return None
        if node.op == "onnx.Expand":
            return _expand(node, shape, build, not unit.strict)
        # Only the batch axes of a matrix product broadcast.
        last = -3 if node.op == "onnx.MatMul" else -1
        for axis in range(last, -len(shape) - 1, -1):
            partners = [value for value in operands if _size(value, axis) != 1]
            if len({_size(value, axis) for value in partners}) > 1:
                sizes = [build.torch("aten.size.int", INT, value, axis) for value in partners]
                wide = {
                    value: _stretch(build, node, value, axis, shape[axis], sizes, not unit.strict)
                    for value in partners
                }
                operands = [wide.get(value, value) for value in operands]
        node.operands = list(operands)
        return None


def _size(value: Value, axis: int) -> Dim:
    shape = value.tensor.shape or ()
    return shape[axis] if -axis <= len(shape) else 1


def _stretch(
    build: Builder, node: Node, value: Value, axis: int, wanted: Dim, sizes: list[Value], check: bool
) -> Value:
    """`value` with the size that `sizes` broadcast to at this axis, which counts from the end."""
    shape, size = list(value.tensor.shape or ()), _size(value, axis)
    low, high = dims.bounds(size)
    if size == wanted or not low <= 1 <= high:
        return value

    def is_one(size: Value) -> Value:
        return build.torch("aten.eq.int", BOOL, size, 1)

    def broadcast(a: Value, b: Value) -> Value:
        growth = build.torch("aten.sub.int", INT, b, 1)
        taken = build.torch("aten.mul.int", INT, growth, build.torch("aten.Int.bool", INT, is_one(a)))
        return build.torch("aten.add.int", INT, a, taken)

    own = build.torch("aten.size.int", INT, value, axis)
    length = wanted if isinstance(wanted, int) else reduce(broadcast, sizes)
    if check:
        # No repair rests on this check: it only keeps an error of the original an error.
        # torch-mlir takes `size == 0` for false, and fails if it is not.
        is_equal = build.torch("aten.le.int" if length == 0 else "aten.eq.int", BOOL, own, length)
        fits = build.torch("aten.__or__.bool", BOOL, is_one(own), is_equal)
        build.check(fits, f"{node.label}: its operands do not broadcast")
    vector = TensorType("si64", (wanted if isinstance(wanted, int) else None,))
    count = build.torch("aten.arange", vector, length, _TORCH_INT64, None, None, None)
    step = build.torch("aten.Int.bool", INT, build.negated(is_one(own)))
    shape[axis] = wanted
    fact = Tensor(value.tensor.dtype, tuple(shape))
    indices = build.torch("aten.mul.Scalar", vector, count, step)
    result = build.torch("aten.index_select", type_of(fact) or UNTYPED, value, axis + len(shape), indices)
    result.fact = fact
    return result


def _expand(node: Node, shape: Shape, build: Builder, check: bool) -> list[Value] | None:
    """Stock also rejects a target that is shorter than the operand's shape, or that has 1 against 0."""
    source, target = node.operand(0), node.operand(1)
    wanted, lengths = target.tensor.integers, target.tensor.static_shape
    if not lengths:
        return None
    axes = range(-len(shape), 0)
    if lengths[0] == len(shape) and all(
        _size(source, axis) == 1 or (wanted and dims.bounds(_size(source, axis) - wanted[axis])[0] >= 0)
        for axis in axes
    ):
        return None
    sizes: list[Value | int] = []
    for axis in axes:
        size = shape[axis]
        if -axis > lengths[0] or 1 != _size(source, axis) == size:
            sizes.append(-1)
            continue
        element = build.torch("aten.select.int", TensorType("si64", ()), target, 0, axis + lengths[0])
        given = build.torch("aten.item", INT, element)
        if _size(source, axis) == 1:
            sizes.append(size if isinstance(size, int) else given)
        else:
            own = build.torch("aten.size.int", INT, source, axis)
            source = _stretch(build, node, source, axis, size, [given, own], check)
            sizes.append(-1)
    return [build.torch("aten.broadcast_to", node.results[0].type, source, build.int_list(*sizes))]
