"""Ops that pick, cut or join along an axis."""

from __future__ import annotations

import numpy as np

from torch_mlir_fixup.analysis.rules.call import Call, rule
from torch_mlir_fixup.analysis.rules.elementwise import is_never_empty
from torch_mlir_fixup.analysis.rules.reshaping import moved
from torch_mlir_fixup.facts import arithmetic as ar
from torch_mlir_fixup.facts.dims import MAX_SIZE, Dim, bounds, unknown
from torch_mlir_fixup.facts.values import (
    Array,
    Fact,
    Shape,
    Tensor,
    as_objects,
    describe,
    single_integer,
    unknown_sizes,
)


def replace(shape: Shape, axis: int, *sizes: Dim) -> Shape:
    return shape[:axis] + sizes + shape[axis + 1 :]


@rule("Gather")
def _gather(call: Call) -> Fact:
    source, indices = call.tensor(0), call.tensor(1)
    if source.shape is None or indices.shape is None:
        return Tensor(source.dtype, None)
    axis = call.axis(call.int_attr("axis", 0), len(source.shape))
    shape, size = replace(source.shape, axis, *indices.shape), source.shape[axis]
    if (picks := indices.constant) is None:
        return Tensor(source.dtype, shape)
    if picks.size:
        needed = max(int(picks.max()) + 1, -int(picks.min()))
        call.require(ar.at_least(size, needed), f"indexes past the end of {describe(source)}")
    return moved(source, shape, lambda data, sizes: data.take(picks.ravel(), axis).reshape(sizes))


@rule("Concat")
def _concat(call: Call) -> Fact:
    return concatenated(call, call.tensors(), call.int_attr("axis", 0))


def concatenated(call: Call, parts: list[Tensor], axis: int) -> Tensor:
    dtype = next((part.dtype for part in parts if part.dtype), None)
    # onnxruntime skips an empty operand, whatever its rank.
    full_ranks = {part.rank for part in parts if is_never_empty(part)}
    if len(full_ranks) > 1:
        raise call.invalid(f"rejects operands of different ranks: {', '.join(map(describe, parts))}")
    ranks = {part.rank for part in parts}
    if None in ranks:
        return Tensor(dtype, None)
    if len(ranks) > 1:
        # The spec forbids two ranks. We follow onnxruntime only where it is clear which operand it skips.
        ranks = full_ranks or {part.rank for part in parts if 0 not in (part.shape or ())}
        if len(ranks) > 1:
            raise call.invalid(f"rejects operands of different ranks: {', '.join(map(describe, parts))}")
        return Tensor(dtype, unknown_sizes(ranks.pop()) if ranks else None)
    shapes = [part.shape for part in parts if part.shape is not None]
    axis = call.axis(axis, len(shapes[0]))
    shape = tuple(
        sum(column) if index == axis else _shared_size(call, column, shapes)
        for index, column in enumerate(zip(*shapes))
    )
    if any(part.data is None for part in parts) or len({replace(shape, axis) for shape in shapes}) > 1:
        return Tensor(dtype, shape)
    symbolic = any(part.constant is None for part in parts)
    arrays: list[Array] = [as_objects(part) if symbolic else np.asarray(part.data) for part in parts]
    return moved(Tensor(dtype, (), arrays[0]), shape, lambda *_: np.concatenate(arrays, axis))


def _shared_size(call: Call, column: tuple[Dim, ...], shapes: list[Shape]) -> Dim:
    if len(set(column)) == 1:
        return column[0]
    # onnxruntime does not compare the sizes of an empty operand, so only a full one can be trusted.
    full = [size for size, shape in zip(column, shapes) if all(bounds(dim)[0] > 0 for dim in shape)]
    if len({size for size in full if isinstance(size, int)}) > 1:
        raise call.invalid(
            f"rejects operands whose other sizes differ: {', '.join(map(describe, call.tensors()))}"
        )
    static = {size for size, shape in zip(column, shapes) if isinstance(size, int) and 0 not in shape}
    if full:
        return min(full, key=lambda size: not isinstance(size, int))
    return static.pop() if len(static) == 1 else unknown()


def _clamped(index: Dim, size: Dim, low: int, high: Dim) -> Dim:
    least, most = bounds(index)
    if least >= MAX_SIZE:
        return high
    if most <= -MAX_SIZE:
        return low
    absolute = ar.select(ar.less(index, 0), index + size, index)
    return ar.maximum(ar.minimum(absolute, high), low)


def first_index(size: Dim, start: Dim, step: int) -> Dim:
    return _clamped(start, size, 0, size - (step < 0))


def sliced_size(size: Dim, start: Dim | None, end: Dim | None, step: Dim | None) -> Dim:
    # With a negative step, onnxruntime reads the largest integers as "to the first element".
    is_open_backwards = isinstance(step, int) and step < 0 and end is not None and bounds(end)[1] >= 2**31 - 1
    if start is None or end is None or not isinstance(step, int) or is_open_backwards:
        return unknown((0, bounds(size)[1]))
    if step > 0:
        # onnxruntime reads the largest 32-bit integer as "to the end", too.
        span = (size if end == 2**31 - 1 else _clamped(end, size, 0, size)) - _clamped(start, size, 0, size)
    else:
        span = ar.minimum(_clamped(start, size, 0, size - 1), size - 1) - _clamped(end, size, -1, size - 1)
    return ar.as_size(ar.floor_div(ar.maximum(span, 0) + abs(step) - 1, abs(step)))


@rule("Slice")
def _slice(call: Call) -> Fact:
    source, starts, ends = call.tensor(0), call.vector(1), call.vector(2)
    if source.shape is None:
        return Tensor(source.dtype, None)
    given = None if starts is None else list(range(len(starts)))
    if call.given(3):
        given = call.constants(3)
    if given is None:
        return Tensor(source.dtype, unknown_sizes(source.rank))
    axes, blank = call.axes(given, len(source.shape)), [None] * len(given)
    steps = call.vector(4) if call.given(4) else [1] * len(axes)
    lengths_differ = any(items is not None and len(items) != len(axes) for items in (starts, ends, steps))
    if lengths_differ or 0 in (steps or ()):
        raise call.invalid("has a step of 0, or bounds and axes of different lengths")
    shape, cuts = source.shape, []
    for axis, start, end, step in zip(axes, starts or blank, ends or blank, steps or blank):
        size = sliced_size(before := shape[axis], start, end, step)
        shape = replace(shape, axis, size)
        if isinstance(size, int) and isinstance(step, int) and start is not None:
            first = first_index(before, start, step)
            if isinstance(first, int):
                cuts.append((axis, range(first, first + size * step, step)))

    def cut(data: Array, _: object) -> Array:
        for axis, picks in cuts:
            data = data.take(np.array(picks, np.int64), axis)
        return data

    return moved(source, shape, cut) if len(cuts) == len(axes) else Tensor(source.dtype, shape)


@rule("Split")
def _split(call: Call) -> list[Fact] | None:
    source, count = call.tensor(0), len(call.node.results)
    if source.shape is None:
        return [Tensor(source.dtype, None)] * count
    axis = call.axis(call.int_attr("axis", 0), len(source.shape))
    total = source.shape[axis]
    if call.given(1):
        sizes = [ar.as_size(size) for size in call.vector(1) or [None] * count]
    else:
        part = ar.as_size(ar.floor_div(total + count - 1, count))
        sizes = [part] * (count - 1) + [ar.as_size(total - part * (count - 1))]
    if len(sizes) != count or (isinstance(rest := total - sum(sizes), int) and rest):
        raise call.invalid(f"cannot cut {describe(source)} into {count} parts of sizes {sizes}")
    shapes = [replace(source.shape, axis, size) for size in sizes]
    if source.data is None or not all(isinstance(size, int) for size in sizes):
        return [Tensor(source.dtype, shape) for shape in shapes]
    pieces = np.split(source.data, np.cumsum(np.array(sizes))[:-1], axis)
    return [moved(Tensor(source.dtype, (), piece), shape) for piece, shape in zip(pieces, shapes)]


@rule("Pad")
def _pad(call: Call) -> Fact | None:
    source = call.tensor(0)
    if source.shape is None or not call.given(1):
        return None
    rank, pads = len(source.shape), call.vector(1)
    given = call.constants(3) if call.given(3) else list(range(rank))
    if pads is None or given is None:
        return Tensor(source.dtype, unknown_sizes(rank))
    if len(pads) != 2 * len(given):
        raise call.invalid(f"rejects {describe(source)}: it has {len(pads)} pads")
    shape = source.shape
    for axis, before, after in zip(call.axes(given, rank), pads, pads[len(given) :]):
        size = None if before is None or after is None else shape[axis] + before + after
        shape = replace(shape, axis, ar.as_size(size))
    return Tensor(source.dtype, shape)


@rule("TopK")
def _top_k(call: Call) -> list[Fact] | None:
    source = call.tensor(0)
    if source.shape is None:
        return None
    axis = call.axis(call.int_attr("axis", -1), len(source.shape))
    shape = replace(source.shape, axis, ar.as_size(single_integer(call.tensor(1))))
    return [Tensor(source.dtype, shape), Tensor("si64", shape)]
