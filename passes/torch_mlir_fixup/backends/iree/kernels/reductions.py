"""Sums and softmax along one axis of any length. Partial sums keep a long one from drifting."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from torch_mlir_fixup.backends.iree.kernels.buffers import Buffer, count_of
from torch_mlir_fixup.backends.iree.kernels.code import (
    Code,
    Value,
    ceil_div,
    maximum,
    minimum,
    select,
    vector,
)
from torch_mlir_fixup.backends.iree.kernels.functions import exp_up_to_zero
from torch_mlir_fixup.backends.iree.kernels.kernel import Kernel, Plan, Shape

_TERMS_OF_A_PARTIAL_SUM = 256
_ELEMENTS_IN_A_TASK = 2**14


def summed(code: Code, end: Value, step: int, lanes: int, term: Callable[[Value], Value]) -> Value:
    """The sum of `term` over a range, lane by lane."""
    zero, piece = code.constant(0, vector(lanes)), step * _TERMS_OF_A_PARTIAL_SUM

    def add_a_piece(first: Value, total: list[Value]) -> list[Value]:
        [part] = code.fold(
            first, minimum(first + piece, end), step, [zero], lambda at, sums: [sums[0] + term(at)]
        )
        return [total[0] + part]

    return code.fold(0, end, piece, [zero], add_a_piece)[0]


@dataclass(frozen=True)
class _AlongRows(Kernel):
    """The last `axes` of the first operand are a row."""

    axes: int

    def plan(self, code: Code, shapes: list[Shape]) -> Plan:
        rows, length = count_of(shapes[0][: -self.axes], code), count_of(shapes[0][-self.axes :], code)
        share = maximum(_ELEMENTS_IN_A_TASK // maximum(length, 1), 1)
        return Plan(tasks=ceil_div(rows, share), rows=rows, length=length, share=share)

    def rows(self, code: Code, task: Value, plan: Plan) -> Iterator[Value]:
        return code.range(task * plan.share, minimum((task + 1) * plan.share, plan.rows))

    def sum_of(self, code: Code, length: Value, term: Callable[[Value], Value]) -> Value:
        width = self.machine.width
        return summed(code, length, width, width, term).folded(operator.add)


@dataclass(frozen=True)
class RowSums(_AlongRows):
    def run(self, code: Code, task: Value, plan: Plan, buffers: list[Buffer]) -> None:
        for row in self.rows(code, task, plan):
            buffers[1][row] = self._row(code, buffers[0], row * plan.length, plan.length)

    def _row(self, code: Code, source: Buffer, start: Value, length: Value) -> Value:
        return self.sum_of(
            code, length, lambda at: source.load_some(start + at, self.machine.width, length - at)
        )


@dataclass(frozen=True)
class Softmax(_AlongRows):
    def run(self, code: Code, task: Value, plan: Plan, buffers: list[Buffer]) -> None:
        for row in self.rows(code, task, plan):
            self.one_row(code, buffers, row * plan.length, plan.length)

    def one_row(self, code: Code, buffers: list[Buffer], start: Value, length: Value) -> None:
        (source, result), width = buffers, self.machine.width

        def items(at: Value) -> Value:
            return source.load_some(start + at, width, length - at, -math.inf)

        lowest = code.constant(-math.inf, vector(width))
        [tops] = code.fold(0, length, width, [lowest], lambda at, top: [maximum(top[0], items(at))])
        top = tops.folded(maximum)

        def raised(at: Value) -> Value:
            powers = exp_up_to_zero(items(at) - top)
            result.store_some(start + at, powers, length - at)
            return powers

        factor = 1 / self.sum_of(code, length, raised)
        for at in code.range(0, length, width):
            result.store_some(
                start + at, result.load_some(start + at, width, length - at) * factor, length - at
            )


@dataclass(frozen=True)
class Standardize(_AlongRows):
    """Each row less its mean if it `centres`, over its root mean square, times a scale and plus a bias."""

    centres: bool
    epsilon: float

    def run(self, code: Code, task: Value, plan: Plan, buffers: list[Buffer]) -> None:
        for row in self.rows(code, task, plan):
            self._row(code, buffers, row * plan.length, plan.length)

    def _row(self, code: Code, buffers: list[Buffer], start: Value, length: Value) -> None:
        source, scale, *bias, result = buffers
        width, count = self.machine.width, length.convert("index_cast", "i64").convert("sitofp", "f32")

        def items(at: Value) -> Value:
            return source.load_some(start + at, width, length - at)

        mean = self.sum_of(code, length, items) / count if self.centres else code.constant(0, "f32")

        def squares(at: Value) -> Value:
            distance = select(code.first_lanes(length - at, width), items(at) - mean, 0)
            return distance * distance

        spread = (self.sum_of(code, length, squares) / count + self.epsilon).apply("sqrt")
        for at in code.range(0, length, width):
            scaled = (items(at) - mean) / spread * scale.load_some(at, width, length - at)
            if bias:
                scaled = scaled + bias[0].load_some(at, width, length - at)
            result.store_some(start + at, scaled, length - at)


@dataclass(frozen=True)
class ColumnSums(Kernel):
    """Sums over the neighbouring axes from `first` to before `end`, which others follow."""

    first: int
    end: int

    def plan(self, code: Code, shapes: list[Shape]) -> Plan:
        source = shapes[0]
        length, columns = count_of(source[self.first : self.end], code), count_of(source[self.end :], code)
        tasks = count_of(source[: self.first], code) * ceil_div(columns, self.machine.width)
        return Plan(tasks=tasks, length=length, columns=columns)

    def run(self, code: Code, task: Value, plan: Plan, buffers: list[Buffer]) -> None:
        (source, result), width = buffers, self.machine.width
        panels = ceil_div(plan.columns, width)
        matrix, column = task // panels, task % panels * width

        def items(row: Value) -> Value:
            return source.load_some(
                (matrix * plan.length + row) * plan.columns + column, width, plan.columns - column
            )

        result.store_some(
            matrix * plan.columns + column, summed(code, plan.length, 1, width, items), plan.columns - column
        )
