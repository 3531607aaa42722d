"""Sizes that must fit. These checks are arithmetic on the host, and the facts decide most of them."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any

from torch_mlir_fixup.analysis.rules.elementwise import is_never_empty
from torch_mlir_fixup.build.arrays import maximum, minimum, numbers, where
from torch_mlir_fixup.build.conditions import check_operands
from torch_mlir_fixup.build.stretching import BROADCASTING, dim_at
from torch_mlir_fixup.build.tensors import Size, Tensor, product
from torch_mlir_fixup.build.tracing import current, op_name
from torch_mlir_fixup.build.windows import windows_of
from torch_mlir_fixup.decompositions.framework.registry import guards
from torch_mlir_fixup.facts.dims import bounds

_NAME = "size-checks"
_PLACING = ("auto_pad", "pads", "strides", "dilations")


def _all(conditions: Iterable[Any]) -> Any:
    return reduce(operator.and_, conditions, True)


def _equal(found: Sequence[Size], wanted: Sequence[Size]) -> Any:
    return len(found) == len(wanted) and _all(map(operator.eq, found, wanted))


@guards(*BROADCASTING.split(), name=_NAME)
def broadcast(*operands: Tensor, **_: Any) -> None:
    """Sizes that may be 1 are checked where they are stretched."""
    for axis in range(-max(x.rank for x in operands), 0):
        owners = {dim_at(x, axis): x for x in operands if bounds(dim_at(x, axis))[0] > 1}
        sizes = [x.size(axis) for x in owners.values()] if len(owners) > 1 else []
        check_operands(_equal(sizes[1:], sizes[:-1]), "its operands do not broadcast")


@guards("MatMul", "MatMulInteger", "Gemm", name=_NAME, everywhere=True)
def depth(a: Tensor, b: Tensor, *rest: Tensor | None, transA: int = 0, transB: int = 0, **_: Any) -> None:
    *rows, own = [*a.shape[:-2], *a.shape[-2:][::-1]] if transA else a.shape
    other = b.size(-1 if transB or b.rank == 1 else -2)
    check_operands(own == other, "its operands must agree in the size that is summed over")
    if op_name() == "Gemm" and rest and rest[0] is not None:
        result = [1, *rows, b.size(0 if transB else 1)]
        for size, wanted in zip(rest[0].shape[::-1], result[::-1]):
            check_operands((size == wanted) | (size == 1), "its bias must broadcast to its result")


@guards("Conv", "ConvInteger", name=_NAME)
def convolution(x: Tensor, weights: Tensor, *rest: Tensor | None, group: int = 1, **attrs: Any) -> None:
    check_operands(x.size(1) == weights.size(1) * group, "its weights must have the channels of its input")
    if op_name() == "Conv" and rest and rest[0] is not None:
        check_operands(
            _equal(rest[0].shape, weights.shape[:1]), "its bias must have an element for each filter"
        )
    check_operands(product(weights.shape[2:]) > 0, "its kernel must not be empty")
    for window in windows_of(x, weights.shape[2:], **{key: attrs[key] for key in _PLACING if key in attrs}):
        check_operands(window.count > 0, "its input is too short for one window")


@guards("QLinearConv", "com.microsoft.FusedConv", name=_NAME)
def other_convolution(x: Tensor, *operands: Tensor | None, **attrs: Any) -> None:
    weights = operands[2 if op_name() == "QLinearConv" else 0]
    assert weights is not None
    convolution(x, weights, **attrs)


@guards("ConvTranspose", name=_NAME)
def transposed_convolution(x: Tensor, weights: Tensor, *_: Tensor | None, **__: Any) -> None:
    check_operands(x.size(1) == weights.size(0), "its weights must have the channels of its input")


@guards("MaxPool", "AveragePool", "LpPool", name=_NAME)
def pool(x: Tensor, *, kernel_shape: Sequence[int], **attrs: Any) -> None:
    check_operands((product(x.shape[1:]) > 0) | (x.size(0) <= 0), "its input must not be empty")
    if attrs.get("auto_pad", "").startswith("SAME") and max(attrs.get("dilations") or [1]) == 1:
        return
    placing = {key: attrs[key] for key in _PLACING if key in attrs}
    for w in windows_of(x, kernel_shape, is_pool=True, **placing):
        check_operands(
            w.size + w.before + w.after - w.span > -2 * w.stride, "its input is too short for its window"
        )


@guards("BatchNormalization", "InstanceNormalization", name=_NAME)
def by_channel(x: Tensor, *parameters: Tensor, **_: Any) -> None:
    for parameter in parameters if x.rank > 1 else ():
        if parameter.rank == 1:
            check_operands(parameter.size(0) == x.size(1), "it needs a parameter for each channel")


@guards("ArgMax", "ArgMin", name=_NAME)
def extreme_position(x: Tensor, *, axis: int = 0, **_: Any) -> None:
    check_operands(x.size(axis) > 0, "its axis must not be empty")


@guards("Concat", name=_NAME)
def concatenation(*parts: Tensor, axis: int) -> list[Tensor]:
    """onnxruntime skips an empty operand, whatever its other sizes. Here it gets those of the others."""
    rank = Tensor(current().node.results[0]).rank
    axis %= rank
    if len({(part.rank, part.dims[:axis], part.dims[axis + 1 :]) for part in parts}) == 1:
        return []
    ranked = [part for part in parts if part.rank == rank]
    shared = [_shared_size(ranked, axis, other) for other in range(rank)]
    fitted = []
    for part in parts:
        sizes = list(shared)
        sizes[axis] = part.size(axis) if part.rank == rank else 0
        fits = _equal(part.shape, sizes)
        is_empty = product(part.shape) <= 0 if part.rank != rank else part.size(axis) <= 0
        check_operands(fits | is_empty, "its operands differ in size")
        fitted.append(part.reshape(*sizes) if _needs_new_sizes(part, sizes) else part)
    return fitted


def _shared_size(parts: list[Tensor], axis: int, other: int) -> Size:
    known = Tensor(current().node.results[0]).dims[other]
    if other == axis or isinstance(known, int):
        return known if isinstance(known, int) else 0
    if owner := [part for part in parts if part.dims[other] == known]:
        return owner[0].size(other)
    size = parts[0].size(other)
    for part in reversed(parts):
        size = where(part.size(axis) > 0, part.size(other), size)
    return size


def _needs_new_sizes(part: Tensor, sizes: list[Size]) -> bool:
    """torch-mlir itself copes with a size that is static in another operand."""
    if part.rank != len(sizes):
        return True
    return any(
        isinstance(size, Tensor) and (size == own).constant is None and not is_never_empty(part.value.tensor)
        for size, own in zip(sizes, part.shape)
    )


@guards("Split", name=_NAME)
def split(x: Tensor, given: Tensor | None, *, axis: int = 0, num_outputs: int = 0) -> None:
    count, total = len(current().node.results), x.size(axis)
    if given is not None and given.dims != (0,):
        sizes = numbers(given)
        check_operands(_all(size >= 0 for size in sizes), "its sizes must not be negative")
        check_operands(reduce(operator.add, sizes) == total, "its sizes must add up to that of its axis")
    elif num_outputs:
        check_operands(
            (total + (count - 1)) // count * (count - 1) <= total, "its axis is too short for its parts"
        )
    else:
        check_operands(total % count <= 0, "its parts must divide its axis evenly")


@guards("Pad", name=_NAME)
def padding(
    x: Tensor, pads: Tensor, _: Tensor | None, axes: Tensor | None, *, mode: str = "constant"
) -> None:
    amounts = numbers(pads)
    chosen = list(range(x.rank)) if axes is None else numbers(axes)
    for axis, before, after in zip(chosen, amounts, amounts[len(chosen) :]):
        if not isinstance(axis, int):
            continue
        size = x.size(axis)
        check_operands(size + before + after >= 0, "it cuts more than there is")
        kept, most = size + minimum(before, 0) + minimum(after, 0), maximum(before, after)
        if mode != "constant":
            needed = most + 1 if mode == "reflect" else 1
            check_operands((most <= 0) | (kept >= needed), f"its input is too short for {mode} padding")


@guards("GatherElements", "ScatterElements", name=_NAME)
def elements(data: Tensor, indices: Tensor, updates: Tensor | None, *, axis: int = 0, **_: Any) -> None:
    others = [other for other in range(data.rank) if other != axis % data.rank]
    fits = _all(indices.size(other) <= data.size(other) for other in others)
    check_operands(fits | (product(indices.shape) <= 0), "its indices must not be larger than its data")
    if updates is not None:
        check_operands(_equal(updates.shape, indices.shape), "it needs an update for each index")


@guards("GatherND", "ScatterND", name=_NAME)
def tuples(data: Tensor, indices: Tensor, updates: Tensor | None, *, batch_dims: int = 0, **_: Any) -> None:
    check_operands(_equal(data.shape[:batch_dims], indices.shape[:batch_dims]), "its batch sizes must agree")
    if updates is not None and (length := indices.static_size(-1)) is not None:
        wanted = indices.shape[:-1] + data.shape[length:]
        check_operands(_equal(updates.shape, wanted), "it needs an update for each index")
