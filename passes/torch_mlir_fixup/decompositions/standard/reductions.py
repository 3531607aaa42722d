"""Reductions: axes of any kind, any size, and no overflow."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce

import numpy as np

from torch_mlir_fixup.analysis.rules.elementwise import REDUCTIONS
from torch_mlir_fixup.build.arrays import arange, flip, for_axis, full, lowest, maximum, number, pad
from torch_mlir_fixup.build.conditions import as_declared, decline
from torch_mlir_fixup.build.loops import choose
from torch_mlir_fixup.build.tensors import Size, Tensor, emit, product, tensor
from torch_mlir_fixup.build.tracing import current, op_name
from torch_mlir_fixup.decompositions import decomposes, op, require, scan
from torch_mlir_fixup.facts.dims import bounds
from torch_mlir_fixup.facts.dtypes import INTEGER_RANGES
from torch_mlir_fixup.ir.control import CONTROL_FLOW

_UNROLLED_PRODUCT = 16


@decomposes(*REDUCTIONS, because="torch-mlir cannot lower this form, or reduces it wrongly")
def reduction(
    x: Tensor,
    axes_operand: Tensor | None,
    *,
    keepdims: int,
    axes: Sequence[int] = (),
    noop_with_empty_axes: int = 0,
) -> Tensor:
    kind = current().node.op.removeprefix("onnx.Reduce")
    if axes_operand is not None and axes_operand.constant is None and axes_operand.dims != (0,):
        return as_declared(_along_run_time_axes(kind, x, axes_operand, keepdims))
    known = axes_operand.constant if axes_operand is not None else None
    given = list(axes) if known is None else known.ravel().tolist()
    chosen = sorted({axis % x.rank for axis in given or ([] if noop_with_empty_axes else range(x.rank))})
    # onnxruntime's mean of nothing is 0.
    has_terms = all(bounds(x.dims[axis])[0] > 0 for axis in chosen)
    is_plain = kind in ("Sum", "Max", "Min") or (kind == "Mean" and has_terms and not x.is_integer)
    is_plain |= kind == "Prod" and x.is_static
    has_plain_axes = bool(given) and (given == chosen or len(given) == 1)
    require(not (is_plain and has_plain_axes and x.dtype != "i1" and 0 not in x.dims), "it has a plain form")
    return _reduced(kind, x, lambda name, y: _basic(name, y, chosen, bool(keepdims)), chosen, keepdims)


def _reduced(
    kind: str, x: Tensor, basic: Callable[[str, Tensor], Tensor], axes: list[int] | None, keepdims: int
) -> Tensor:
    """Any reduction, from `basic`, which does Sum, Prod, Max and Min."""
    if x.dtype == "i1":
        return basic(kind, x.to("si32")) > 0
    if kind in ("Sum", "Prod", "Max", "Min"):
        return basic(kind, x)
    if kind in ("L1", "SumSquare"):
        return basic("Sum", abs(x) if kind == "L1" else x * x)
    real = x.to("f64") if x.is_integer else x
    if kind == "Mean":
        total = basic("Sum", x)
        count = product(x.shape) // maximum(product(total.shape), 1) if axes is None else _count(x, axes)
        return total / tensor(maximum(count, 1), x.dtype)
    if kind == "L2":
        return op.Sqrt(basic("Sum", real * real)).to(x.dtype)
    if kind == "LogSum":
        return op.Log(basic("Sum", real)).to(x.dtype)
    largest = basic("Max", real)
    shift = op.Where(abs(largest) < np.inf, largest, 0)
    spread = shift if keepdims or not axes else op.Unsqueeze(shift, axes)
    return (op.Log(basic("Sum", op.Exp(real - spread))) + shift).to(x.dtype)


def _count(x: Tensor, axes: list[int]) -> Size:
    return product(x.size(axis) for axis in axes)


def _basic(kind: str, x: Tensor, axes: list[int], keepdims: bool) -> Tensor:
    if 0 in x.dims:
        kept = [1 if axis in axes else x.size(axis) for axis in range(x.rank) if keepdims or axis not in axes]
        highest = INTEGER_RANGES[x.dtype][1] if x.is_integer else np.inf
        return full(kept, {"Sum": 0, "Prod": 1, "Max": lowest(x.dtype), "Min": highest}[kind], x.dtype)
    if kind != "Prod" or x.is_static:
        return x.reduce(kind, axes, keepdims)
    for axis in reversed(axes):
        x = _product_along(x, axis)
    return op.Unsqueeze(x, axes) if keepdims and axes else x


def _product_along(x: Tensor, axis: int) -> Tensor:
    length = x.size(axis)
    if isinstance(length, int) and length <= _UNROLLED_PRODUCT:
        return reduce(operator.mul, [x.take(index, axis) for index in range(length)])
    ones = full(x.shape[:axis] + x.shape[axis + 1 :], 1, x.dtype)
    result: Tensor = scan(lambda index, so_far: (so_far * x.take(index, axis), None), ones, trips=length)[0]
    return result


def _along_run_time_axes(kind: str, x: Tensor, axes: Tensor, keepdims: int) -> Tensor:
    count = axes.static_size(0)
    if count is None:
        decline("the number of its axes is dynamic")
    is_reduced = (arange(x.rank)[:, None] == axes % x.rank).to("si64").sum(1) > 0

    def basic(name: str, y: Tensor) -> Tensor:
        for axis in range(x.rank):
            y = choose(is_reduced[axis], partial(_basic, name, y, [axis], True), partial(op.Identity, y))
        return y

    result = _reduced(kind, x, basic, None, keepdims=1)
    if keepdims:
        return result
    return result.reshape(*kept_sizes(x, ~is_reduced, x.rank - count))


def kept_sizes(x: Tensor, is_kept: Tensor, count: int) -> list[Size]:
    """The `count` sizes of `x` at the axes that a vector of booleans picks."""
    place = op.Where(is_kept, op.CumSum(is_kept.to("si64"), 0) - 1, -1)
    return [op.Max(op.Where(place == index, op.Shape(x), 0).sum(), 0) for index in range(count)]


@decomposes("ArgMax", "ArgMin", because="torch-mlir miscounts the last index along a dynamic axis")
def last_extreme(x: Tensor, *, axis: int, keepdims: int, select_last_index: int) -> Tensor:
    require(select_last_index and x.static_size(axis) is None, "it takes the first index, or a static axis")
    name = op_name()
    return x.size(axis) - 1 - emit(name, flip(x, axis), axis=axis, keepdims=keepdims)[0]


@decomposes("CumSum", "CumProd", because="torch-mlir cannot lower this form, or loses digits in it")
def cumulative(x: Tensor, axis: Tensor, *, exclusive: int, reverse: int) -> Tensor:
    is_sum = current().node.op == "onnx.CumSum"
    has_control_flow = not current().context.kinds.isdisjoint(CONTROL_FLOW) or axis.constant is None

    def needs_a_loop(known: int) -> bool:
        """Control flow may need a flag with which IREE puts a dynamic row of sums on the stack."""
        is_static = all(isinstance(dim, int) for other, dim in enumerate(x.dims) if other != known % x.rank)
        return not is_sum or (has_control_flow and not is_static)

    require(exclusive or axis.constant is None or needs_a_loop(axis.constant.item()), "it has a plain form")

    def compute(known: int) -> Tensor:
        y = flip(x, known) if reverse else x
        if exclusive:
            y = pad(y, {known: (1, 0)}, 0 if is_sum else 1).cut(known, 0, x.size(known))
        y = _running(y, known, is_sum) if needs_a_loop(known) else op.CumSum(y, known)
        return flip(y, known) if reverse else y

    return for_axis(number(axis), x.rank, compute)


def _running(x: Tensor, axis: int, is_sum: bool) -> Tensor:
    def step(index: Tensor, so_far: Tensor) -> tuple[Tensor, Tensor]:
        so_far = (op.Add if is_sum else op.Mul)(so_far, x.take(index, axis))
        return so_far, so_far

    start = full(x.shape[:axis] + x.shape[axis + 1 :], 0 if is_sum else 1, x.dtype)
    rows: Tensor = scan(step, start, trips=x.size(axis))[1]
    return rows.move_axis(0, axis).reshape(*x.shape)
