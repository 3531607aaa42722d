"""ONNX sequences and optionals."""

from __future__ import annotations

from torch_mlir_fixup.analysis.rules.call import Call, rule
from torch_mlir_fixup.analysis.rules.indexing import concatenated, replace
from torch_mlir_fixup.facts import arithmetic as ar
from torch_mlir_fixup.facts.dims import Dim, unknown
from torch_mlir_fixup.facts.joins import common_pattern, listed, pattern_of
from torch_mlir_fixup.facts.values import (
    ANY_TENSOR,
    UNKNOWN,
    Fact,
    Maybe,
    Pattern,
    Sequence,
    Tensor,
    member,
    of_integers,
    single_integer,
)
from torch_mlir_fixup.limits import MAX_LISTED_ITEMS


def sequence_operand(call: Call, index: int = 0) -> Sequence:
    fact = call.facts[index] if call.given(index) else None
    return fact if isinstance(fact, Sequence) else Sequence(unknown(), ANY_TENSOR)


def require_position(call: Call, position: Dim | None, length: Dim, may_be_end: bool = False) -> None:
    inside = unknown((0, 1))
    if position is not None:
        inside = ar.both(ar.at_least(position, -length), ar.less(position, length + may_be_end))
    call.require(inside, "is given a position outside its sequence")


@rule("SequenceEmpty", "SequenceConstruct")
def _construct(call: Call) -> Fact:
    return listed(call.tensor(index) for index in range(len(call.facts)))


@rule("SequenceInsert")
def _insert(call: Call) -> Fact:
    source, item = sequence_operand(call), call.tensor(1)
    position = single_integer(call.tensor(2)) if call.given(2) else source.length
    require_position(call, position, source.length, may_be_end=True)
    if source.items is not None and isinstance(position, int):
        return listed([*source.items[:position], item, *source.items[position:]])
    return Sequence(source.length + 1, common_pattern(source.pattern, pattern_of(item)))


@rule("SequenceErase")
def _erase(call: Call) -> Fact:
    source = sequence_operand(call)
    position = single_integer(call.tensor(1)) if call.given(1) else -1
    require_position(call, position, source.length)
    if source.items is not None and isinstance(position, int):
        return listed(
            item for index, item in enumerate(source.items) if index != position % len(source.items)
        )
    return Sequence(ar.as_size(source.length - 1), source.pattern)


@rule("SequenceAt")
def _at(call: Call) -> Fact:
    source, position = sequence_operand(call), single_integer(call.tensor(1))
    require_position(call, position, source.length)
    return source.items[position] if source.items and isinstance(position, int) else member(source.pattern)


@rule("SequenceLength")
def _length(call: Call) -> Fact:
    return of_integers("si64", (), [sequence_operand(call).length])


@rule("ConcatFromSequence")
def _concat(call: Call) -> Fact:
    source, axis, stacked = sequence_operand(call), call.int_attr("axis", 0), call.int_attr("new_axis", 0)
    call.require(ar.at_least(source.length, 1), "is given an empty sequence")
    if source.items and not stacked:
        return concatenated(call, [item for item in source.items if isinstance(item, Tensor)], axis)
    item = member(source.pattern)
    if item.shape is None or source.pattern is None or source.pattern.shape is None:
        return item
    axis = call.axis(axis, len(item.shape) + bool(stacked))
    if stacked:
        return Tensor(item.dtype, (*item.shape[:axis], source.length, *item.shape[axis:]))
    size = source.pattern.shape[axis]
    return Tensor(item.dtype, replace(item.shape, axis, unknown() if size is None else size * source.length))


def cuts_single_slices(split: Tensor | None, keepdims: int) -> bool:
    """Against the spec, onnxruntime also drops the axis beside a scalar size, which must then be 1."""
    return split is None or split.shape == (0,) or (split.shape == () and not keepdims)


@rule("SplitToSequence")
def _split(call: Call) -> Fact:
    source = call.tensor(0)
    if source.shape is None or (call.given(1) and call.tensor(1).rank not in (0, 1)):
        return Sequence(unknown(), Pattern(source.dtype, None))
    axis = call.axis(call.int_attr("axis", 0), len(source.shape))
    total, before, after = source.shape[axis], source.shape[:axis], source.shape[axis + 1 :]
    if cuts_single_slices(call.tensor(1) if call.given(1) else None, call.int_attr("keepdims", 1)):
        return Sequence(
            total, Pattern(source.dtype, before + (1,) * bool(call.int_attr("keepdims", 1)) + after)
        )
    split = call.tensor(1)
    if split.shape:
        sizes = call.vector(1)
        if sizes and len(sizes) <= MAX_LISTED_ITEMS:
            return listed(Tensor(source.dtype, (*before, ar.as_size(size), *after)) for size in sizes)
        return Sequence(split.shape[0], Pattern(source.dtype, (*before, split.fill or None, *after)))
    size = single_integer(split)
    length = ar.as_size(None if size is None else ar.floor_div(total + size - 1, size))
    even = size is not None and ar.mod(total, size) == 0
    return Sequence(length, Pattern(source.dtype, (*before, size if even else None, *after)))


@rule("Optional")
def _optional(call: Call) -> Fact:
    return Maybe(1, call.facts[0]) if call.given(0) else Maybe(0, None)


def is_present(fact: Fact | None) -> Dim:
    if isinstance(fact, Maybe):
        return fact.present
    return unknown((0, 1)) if fact is UNKNOWN else int(fact is not None)


@rule("OptionalHasElement")
def _has_element(call: Call) -> Fact:
    return of_integers("i1", (), [is_present(call.facts[0]) if call.facts else 0])


@rule("OptionalGetElement")
def _get_element(call: Call) -> Fact | None:
    source = call.facts[0] if call.facts else None
    call.require(is_present(source), "is given an empty optional")
    return source.content or UNKNOWN if isinstance(source, Maybe) else source
