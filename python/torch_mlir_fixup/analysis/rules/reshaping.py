"""Ops that read a shape, or that take their result's shape from an operand's contents."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from torch_mlir_fixup.analysis.rules.call import Call, rule
from torch_mlir_fixup.analysis.rules.elementwise import broadcast
from torch_mlir_fixup.facts import arithmetic as ar
from torch_mlir_fixup.facts.dims import MAX_SIZE, Dim, bounds, exact_quotient, unknown
from torch_mlir_fixup.facts.dtypes import INTEGER_RANGES
from torch_mlir_fixup.facts.values import (
    Array,
    Fact,
    Shape,
    Tensor,
    describe,
    of_integers,
    single_integer,
    with_data,
)
from torch_mlir_fixup.ir.constants import Constant
from torch_mlir_fixup.limits import MAX_FOLDED_ELEMENTS, MAX_RANK


def moved(
    source: Tensor, shape: Shape, move: Callable[[Array, tuple[int, ...]], Array] = np.reshape
) -> Tensor:
    """The result of an op that only rearranges or repeats the elements of `source`."""
    result = Tensor(source.dtype, shape)
    sizes = None if source.data is None or len(shape) > MAX_RANK // 2 else result.static_shape
    if sizes is None or math.prod(size or 1 for size in sizes) > MAX_FOLDED_ELEMENTS:
        return result
    assert source.data is not None
    return with_data(source.dtype, move(source.data, sizes))


def _broadcast_to(source: Tensor, shape: Shape) -> Tensor:
    result, item = moved(source, shape, np.broadcast_to), single_integer(source)
    result.fill = item if isinstance(item, int) and result.data is None else None
    return result


def sizes_from(call: Call, index: int) -> Shape | None:
    """An operand whose elements are sizes."""
    items = call.vector(index)
    if items is not None and any(item is not None and bounds(item)[1] < 0 for item in items):
        raise call.invalid("is given a negative size")
    return None if items is None else tuple(map(ar.as_size, items))


@rule("Shape")
def _shape(call: Call) -> Fact:
    shape = call.tensor(0).shape
    if shape is None:
        return Tensor("si64", (unknown(),))
    part = shape[call.int_attr("start", 0) : call.int_attr("end", len(shape))]
    return of_integers("si64", (len(part),), part, are_sizes=True)


@rule("Size")
def _size(call: Call) -> Fact:
    shape = call.tensor(0).shape
    return of_integers("si64", (), [unknown() if shape is None else ar.product(shape)], are_sizes=True)


@rule("Reshape")
def _reshape(call: Call) -> Fact:
    source, target = call.tensor(0), call.vector(1)
    if target is None:
        return Tensor(source.dtype, None)
    zero_copies = not call.is_one("allowzero")
    sizes = [_reshaped_size(call, source, axis, item, zero_copies) for axis, item in enumerate(target)]
    known = ar.product(size for size in sizes if size is not None)
    missing = sizes.count(None)
    if target.count(-1) > 1:
        raise call.invalid("has more than one -1 in its target")
    if zero_copies and known == 0 and -1 in target:
        raise call.invalid(f"cannot infer a -1 beside an empty size of {describe(source)}")
    rest: Dim | None = None
    if source.shape is not None and missing <= 1:
        total = ar.product(source.shape)
        if isinstance(total, int) and isinstance(known, int):
            left_over = total % known if missing and known else total - known
            if left_over:
                raise call.invalid(f"cannot give {describe(source)} the sizes {target}")
        # Where the other sizes multiply to 0, only -1 is an error; any other size could stand there.
        if missing and (-1 in target or bounds(known)[0] > 0):
            rest = exact_quotient(total, known)
            rest = ar.floor_div(total, ar.maximum(known, 1)) if rest is None else rest
    return moved(source, tuple(ar.as_size(rest) if size is None else size for size in sizes))


def _reshaped_size(call: Call, source: Tensor, axis: int, item: Dim | None, zero_copies: bool) -> Dim | None:
    """None where the size follows from the others, or might."""
    if item is None or bounds(item)[0] < 0:
        return None
    if not zero_copies or bounds(item)[0] > 0:
        return item
    if source.shape is None:
        return unknown()
    if axis < len(source.shape):
        copied = source.shape[axis]
        # Copying changes nothing where the copied size is 0 whenever the given one is.
        is_multiple = isinstance(exact_quotient(item, copied), int) and item != 0
        return item if is_multiple else ar.select(ar.equal(item, 0), copied, item)
    if item == 0:
        raise call.invalid(f"copies size {axis} of {describe(source)}")
    return item


@rule("Flatten")
def _flatten(call: Call) -> Fact:
    source, axis = call.tensor(0), call.int_attr("axis", 1)
    if source.shape is None:
        return Tensor(source.dtype, (unknown(), unknown()))
    if axis != len(source.shape):
        axis = call.axis(axis, len(source.shape))
    return moved(source, (ar.product(source.shape[:axis]), ar.product(source.shape[axis:])))


@rule("Squeeze")
def _squeeze(call: Call) -> Fact:
    source = call.tensor(0)
    given = call.constants(1) if call.given(1) else []
    if source.shape is None or given is None:
        return Tensor(source.dtype, None)
    if given:
        axes = call.axes(given, len(source.shape))
        for axis in axes:
            call.require(ar.equal(source.shape[axis], 1), f"rejects {describe(source)}: size {axis} is not 1")
    else:
        is_one = [call.knowledge.truth(ar.equal(dim, 1)) for dim in source.shape]
        if None in is_one:
            return Tensor(source.dtype, None)
        axes = [axis for axis, drop in enumerate(is_one) if drop]
    return moved(source, tuple(dim for axis, dim in enumerate(source.shape) if axis not in axes))


@rule("Unsqueeze")
def _unsqueeze(call: Call) -> Fact:
    source, given = call.tensor(0), call.constants(1)
    if source.shape is None or given is None:
        return Tensor(source.dtype, None)
    rank = len(source.shape) + len(given)
    axes, rest = set(call.axes(given, rank)), iter(source.shape)
    if len(axes) != len(given):
        raise call.invalid("names an axis twice")
    return moved(source, tuple(1 if axis in axes else next(rest) for axis in range(rank)))


@rule("Transpose")
def _transpose(call: Call) -> Fact:
    source, perm = call.tensor(0), call.node.attrs.get("perm")
    if source.shape is None:
        return Tensor(source.dtype, None)
    order = list(perm or reversed(range(len(source.shape))))
    if sorted(order) != list(range(len(source.shape))):
        raise call.invalid(f"rejects {describe(source)}: its perm is {order}")
    return moved(source, tuple(source.shape[axis] for axis in order), lambda data, _: data.transpose(order))


@rule("Expand")
def _expand(call: Call) -> Fact:
    source, target = call.tensor(0), sizes_from(call, 1)
    if source.shape is None or target is None:
        return Tensor(source.dtype, None)
    return _broadcast_to(source, broadcast(call, source.shape, target))


@rule("Tile")
def _tile(call: Call) -> Fact:
    source, repeats = call.tensor(0), sizes_from(call, 1)
    if source.shape is None:
        return Tensor(source.dtype, None)
    if repeats is None:
        return Tensor(source.dtype, tuple(unknown() for _ in source.shape))
    if len(repeats) != len(source.shape):
        raise call.invalid(f"rejects {describe(source)}: it has {len(repeats)} repeats")
    shape = tuple(dim * count for dim, count in zip(source.shape, repeats))
    counts = call.constants(1)
    if not counts:
        return Tensor(source.dtype, shape)
    return moved(source, shape, lambda data, _: np.tile(data, counts))


@rule("ConstantOfShape")
def _constant_of_shape(call: Call) -> Fact:
    shape = sizes_from(call, 0)
    value = call.node.attrs.get("value") or Constant.of_array(np.zeros(1, np.float32))
    if shape is None:
        return Tensor(value.dtype, None)
    fill = value.small_array() if math.prod(value.shape) == 1 else None
    return _broadcast_to(Tensor(value.dtype, (), None if fill is None else fill.reshape(())), shape)


@rule("Range")
def _range(call: Call) -> Fact:
    dtype = call.tensor(0).dtype
    if dtype in ("f16", "bf16") and any(operand.rank != 0 for operand in call.tensors()):
        # onnxruntime runs these types as a Loop, which stacks operands of any rank.
        return Tensor(dtype, None)
    start, limit, step = (single_integer(call.tensor(index)) for index in range(3))
    if start is None or limit is None or not isinstance(step, int) or not step:
        return _float_range(call)
    span = ar.maximum((limit - start) * (1 if step > 0 else -1), 0)
    count = ar.as_size(ar.floor_div(span + abs(step) - 1, abs(step)))
    if dtype in INTEGER_RANGES and isinstance(count, int) and count <= MAX_FOLDED_ELEMENTS:
        assert dtype
        return of_integers(dtype, (count,), [start + index * step for index in range(count)])
    return Tensor(dtype, (count if bounds(count)[0] < MAX_SIZE else unknown(),))


def _float_range(call: Call) -> Fact:
    """Only whole numbers count: runtimes round the length of other ranges in different precisions."""
    numbers = [t.constant.item() for t in call.tensors() if t.constant is not None and t.constant.size == 1]
    if len(numbers) == 3 and numbers[2] and all(abs(n) < 2**24 and n == int(n) for n in numbers):
        return Tensor(call.tensor(0).dtype, (len(range(*map(int, numbers))),))
    return Tensor(call.tensor(0).dtype, (unknown(),))
