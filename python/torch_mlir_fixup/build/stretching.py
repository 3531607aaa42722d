"""Broadcasting for dynamic sizes. torch-mlir broadcasts only sizes that are statically 1.

An axis is stretched by selecting index 0 over and over if its size is 1. The sizes are torch integers, so
that IREE computes them on the host.
"""

from __future__ import annotations

from functools import reduce

from torch_mlir_fixup.build.conditions import check_operands
from torch_mlir_fixup.build.tensors import Size, Tensor, op
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.build.views import has_gaps, stored
from torch_mlir_fixup.facts import arithmetic as ar
from torch_mlir_fixup.facts import dims, values
from torch_mlir_fixup.facts.dims import Dim
from torch_mlir_fixup.ir.graph import Value
from torch_mlir_fixup.ir.types import BOOL, INT, UNTYPED, TensorType, type_of

_TORCH_INT64 = 4
BROADCASTING = """Add Sub Mul Div Mod Pow Sum Mean Min Max Equal Less Greater LessOrEqual
GreaterOrEqual And Or Xor BitwiseAnd BitwiseOr BitwiseXor BitShift PRelu Where"""
# On the check and the gather of `stretch`. Neither is needed where the operand has the size of the result.
STRETCHES = "fixup.stretches"
# A tensor and one of its axes, counted from the end.
Place = tuple[Tensor, int]


def dim_at(x: Tensor, axis: int) -> Dim:
    return x.dims[axis] if -axis <= x.rank else 1


def may_be_stretched(size: Dim, wanted: Dim) -> bool:
    low, high = dims.bounds(size)
    return size != wanted and size != 1 and low <= 1 <= high


def host_size(x: Tensor, axis: int) -> Value:
    return current().build.torch("aten.size.int", INT, x.value, axis)


def broadcast_axis(places: list[Place]) -> list[Tensor]:
    """The tensors, with those stretched whose dynamic size may be 1 where another's is not."""
    sizes = [dim_at(x, axis) for x, axis in places]
    partners = [(place, size) for place, size in zip(places, sizes) if size != 1]
    static = [size for _, size in partners if isinstance(size, int)]
    wanted = static[0] if static else reduce(ar.stretched, [size for _, size in partners] or [1])
    if not any(may_be_stretched(size, wanted) for size in sizes):
        return [x for x, _ in places]
    if current().context.has_kernels:
        size = reduce(lambda a, b: broadcast_with(b, a), [x.size(axis) for (x, axis), _ in partners])
        return [_expanded(x, axis, wanted, size) for x, axis in places]
    widest = [place for place, size in partners if size == wanted]
    lengths = [host_size(*place) for place in widest[:1] or [place for place, _ in partners]]
    length = wanted if isinstance(wanted, int) else reduce(broadcast_sizes, lengths)
    return [stretch(x, axis, wanted, length) for x, axis in places]


def _expanded(x: Tensor, axis: int, wanted: Dim, size: Size) -> Tensor:
    """A formula reads through an Expand, and copies nothing."""
    if not may_be_stretched(dim_at(x, axis), wanted):
        return x
    result, shape = x.expand(size, *[1] * (-axis - 1)), list(x.dims)
    shape[axis] = wanted
    result.value.fact = values.Tensor(x.dtype, tuple(shape))
    return result


def broadcast_all(tensors: list[Tensor], last_axis: int = -1) -> list[Tensor]:
    for axis in range(last_axis, -max(x.rank for x in tensors) - 1, -1):
        if len({dim_at(x, axis) for x in tensors} - {1}) > 1:
            tensors = broadcast_axis([(x, axis) for x in tensors])
    return tensors


def broadcast_shape(tensors: list[Tensor], last_axis: int = -1) -> list[Size]:
    """The sizes that they broadcast to, up to this axis. The run fails where they do not."""
    sizes: list[Size] = []
    for axis in range(-max(x.rank for x in tensors), last_axis + 1):
        owners = {dim_at(x, axis): x for x in tensors if dim_at(x, axis) != 1}
        # In the order of the rule for elementwise ops, so that the analysis gets the same symbol.
        sizes.append(
            reduce(lambda a, b: broadcast_with(b, a), [x.size(axis) for x in owners.values()] or [1])
        )
    return sizes


def broadcast_with(a: Size, b: Size) -> Size:
    first, second = (
        size if isinstance(size, int) else values.single_integer(size.value.fact) for size in (a, b)
    )
    assert first is not None
    assert second is not None
    if first == 1:
        check_operands(b >= 0, "its sizes must not be negative")
        return b
    if second in (1, first):
        return a
    check_operands(((a == b) | (a == 1) | (b == 1)) & (b >= 0), "its operands do not broadcast")
    static = [size for size in (first, second) if isinstance(size, int)]
    wanted = static[0] if static else ar.stretched(first, second)
    if wanted in (first, second):
        return a if wanted == first else b
    return op.Where(a == 1, b, a)


def _is_one(size: Value) -> Value:
    return current().build.torch("aten.eq.int", BOOL, size, 1)


def broadcast_sizes(a: Value, b: Value) -> Value:
    build = current().build
    growth = build.torch("aten.sub.int", INT, b, 1)
    taken = build.torch("aten.mul.int", INT, growth, build.torch("aten.Int.bool", INT, _is_one(a)))
    return build.torch("aten.add.int", INT, a, taken)


def stretch(x: Tensor, axis: int, wanted: Dim, length: Value | int) -> Tensor:
    """`x` with the size `wanted` at this axis, which is `length` at run time."""
    if not may_be_stretched(dim_at(x, axis), wanted):
        return x
    x = stored(x) if has_gaps(x) else x
    trace = current()
    build, own = trace.build, host_size(x, axis)
    if not trace.context.strict:
        # No result rests on this check: it only keeps an error of the original an error.
        # torch-mlir takes `size == 0` for false, and fails if it is not.
        is_equal = build.torch("aten.le.int" if length == 0 else "aten.eq.int", BOOL, own, length)
        fits = build.torch("aten.__or__.bool", BOOL, _is_one(own), is_equal)
        build.check(fits, f"{trace.node.label}: its operands do not broadcast").attrs[STRETCHES] = True
    vector = TensorType("si64", (wanted if isinstance(wanted, int) else None,))
    count = build.torch("aten.arange", vector, length, _TORCH_INT64, None, None, None)
    step = build.torch("aten.Int.bool", INT, build.negated(_is_one(own)))
    shape = list(x.dims)
    shape[axis] = wanted
    fact = values.Tensor(x.dtype, tuple(shape))
    indices = build.torch("aten.mul.Scalar", vector, count, step)
    result = build.torch("aten.index_select", type_of(fact) or UNTYPED, x.value, axis + x.rank, indices)
    result.fact = fact
    assert result.producer
    result.producer.attrs[STRETCHES] = True
    return Tensor(result)
