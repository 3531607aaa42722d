"""Attention in one kernel, a block of keys at a time, so that its scores never reach memory."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from torch_mlir_fixup.ir.formulas import Term, walk
from torch_mlir_fixup.kernels import tiles
from torch_mlir_fixup.kernels.buffers import Buffer, count_of, offset_of, strides_of
from torch_mlir_fixup.kernels.code import (
    Code,
    Value,
    ceil_div,
    maximum,
    minimum,
    select,
    vector,
)
from torch_mlir_fixup.kernels.evaluating import Point
from torch_mlir_fixup.kernels.functions import exp_up_to_zero
from torch_mlir_fixup.kernels.kernel import Kernel, Plan, Shape

KEYS_IN_A_BLOCK = 48
# Fewer queries would leave most lanes idle, so the lanes then hold keys.
_FEWEST_QUERIES_IN_LANES = 4
_VECTORS_OF_ONE_ROW = 4


@dataclass(frozen=True)
class Layout:
    """`order` is the Transpose that makes a buffer a batch of matrices.

    Of those, the `single` axes have size 1, and the `unsure` ones have size 1 in some runs.
    """

    order: tuple[int, ...]
    single: frozenset[int] = frozenset()
    unsure: tuple[int, ...] = ()


@dataclass(frozen=True)
class Attention(Kernel):
    """Softmax(formula(query * key^T)) * value. The features of each of these lie together.

    The formula has the score as its anchor, and loads from the `masks` with no offset.
    With `zeroes_nan`, a weight that is NaN counts as 0.
    """

    query: Layout
    key: Layout
    value: Layout
    result_order: tuple[int, ...]
    formula: Term
    masks: tuple[Layout, ...]
    depth: int
    features: int
    zeroes_nan: bool = False
    # A last operand then tells how many keys each index of the first axis has. No other is read.
    has_lengths: bool = False
    # What the queries are multiplied by first.
    scale: float = 1

    @property
    def formulas(self) -> list[Term]:
        return [self.formula]

    def plan(self, code: Code, shapes: list[Shape]) -> Plan:
        *batch, queries, _ = (shapes[-1][axis] for axis in self.result_order)
        tasks = count_of(batch, code) * ceil_div(queries, self.machine.width)
        layouts = self.query, self.key, self.value
        unsure = [shape[own.order[axis]] for shape, own in zip(shapes, layouts) for axis in own.unsure]
        return Plan(
            tasks=tasks, batch=batch, queries=queries, keys=shapes[2][self.value.order[-2]], unsure=unsure
        )

    def run(self, code: Code, task: Value, plan: Plan, buffers: list[Buffer]) -> None:
        width = self.machine.width
        blocks = ceil_div(plan.queries, width)
        first, matrix = task % blocks * width, task // blocks
        count, depth, features = minimum(plan.queries - first, width), self.depth, self.features
        forms = [
            (self.query, plan.queries, depth),
            (self.key, plan.keys, depth),
            (self.value, plan.keys, features),
            *((mask, plan.queries, plan.keys) for mask in self.masks),
            (Layout(self.result_order), plan.queries, features),
        ]
        unsure = iter(plan.unsure)
        keys = plan.keys
        if self.has_lengths:
            length = buffers[-2][matrix // count_of(plan.batch[1:], code)].convert("index_cast", "index")
            keys, buffers = minimum(maximum(length, 0), keys), [*buffers[:-2], buffers[-1]]
        matrices = [
            _matrix(buffer, layout, [*plan.batch, code.index(rows), code.index(columns)], unsure, matrix)
            for buffer, (layout, rows, columns) in zip(buffers, forms)
        ]
        head = _Head(self, code, keys, matrices)
        with code.when(count >= _FEWEST_QUERIES_IN_LANES):
            head.many_queries(first, count)
        with code.otherwise():
            for row in code.range(first, first + count):
                head.one_query(row)


class _Matrix(NamedTuple):
    buffer: Buffer
    corner: Value
    row_step: Value

    def at(self, row: Value, column: Value | int) -> Value:
        return self.corner + row * self.row_step + column


def _matrix(
    buffer: Buffer, layout: Layout, sizes: list[Value], unsure: Iterator[Value], index: Value
) -> _Matrix:
    code = index.code
    own = [code.constant(1) if axis in layout.single else size for axis, size in enumerate(sizes)]
    for axis in layout.unsure:
        own[axis] = next(unsure)
    strides = strides_of([own[layout.order.index(axis)] for axis in range(len(own))], code)
    steps = [select(size.equals(1), 0, strides[stored]) for size, stored in zip(own, layout.order)]
    return _Matrix(buffer, offset_of(index, sizes[:-2], steps[:-2]), steps[-2])


class _Head:
    """The code for one matrix of the batch. It carries the largest score so far, and the weights' sum."""

    def __init__(self, kernel: Attention, code: Code, keys: Value, matrices: list[_Matrix]) -> None:
        self._kernel, self._code, self._keys, self._width = kernel, code, keys, kernel.machine.width
        self._query, self._key, self._value, *self._operands, self._result = matrices
        self._scores = Buffer.on_the_stack(code, KEYS_IN_A_BLOCK * self._width)
        self._sums = Buffer.on_the_stack(code, kernel.features * self._width)

    def many_queries(self, first: Value, count: Value) -> None:
        """Each lane holds a query, so keys and values are read where they lie, and no lanes are summed."""
        kernel, code, width = self._kernel, self._code, self._width
        # A lane past the end repeats the last query, and is never stored.
        rows = [first + minimum(code.constant(lane), count - 1) for lane in range(width)]
        panel = Buffer.on_the_stack(code, kernel.depth * width)
        for depth in code.range(0, kernel.depth):
            items = self._query.buffer.gather([self._query.at(row, depth) for row in rows])
            panel[depth * width] = items * kernel.scale

        def block(start: Value, length: Value, state: list[Value]) -> list[Value]:
            def operand_at(key: Value, operand: _Matrix, single: tuple[bool, bool]) -> Value:
                column = 0 if single[1] else start + key
                if single[0]:
                    return operand.buffer[operand.corner + column].spread(width)
                return operand.buffer.gather([operand.at(row, column) for row in rows])

            def keep_scores(key: Value, sums: Value) -> None:
                self._scores[key * width] = sums

            def add_values(feature: Value, sums: Value) -> None:
                self._sums[feature * width] = sums.plus_product(
                    self._sums.load(feature * width, width), decay
                )

            def keys(key: Value, depth: Value) -> Value:
                return self._key.buffer[self._key.at(start + key, depth)]

            def values(feature: Value, key: Value) -> Value:
                return self._value.buffer[self._value.at(start + key, feature)]

            self._multiply(keys, length, panel, code.constant(kernel.depth), keep_scores)
            *state, decay = self._weigh(length, partial(self._changed, operand_at), state, lambda top: top)
            self._multiply(values, code.constant(kernel.features), self._scores, length, add_values)
            return state

        factor = self._factor(self._over_keys(KEYS_IN_A_BLOCK, kernel.features, block))
        for feature in code.range(0, kernel.features):
            self._sums[feature * width] = self._sums.load(feature * width, width) * factor
        for lane in code.range(0, count):
            for feature in code.range(0, kernel.features):
                self._result.buffer[self._result.at(first + lane, feature)] = self._sums[
                    feature * width + lane
                ]

    def one_query(self, row: Value) -> None:
        kernel, code, width = self._kernel, self._code, self._width
        given = self._vectors(self._query, row, range(0, kernel.depth, width), kernel.depth)
        query = [items * kernel.scale for items in given]
        columns = range(0, kernel.features, width)

        def block(start: Value, length: Value, state: list[Value]) -> list[Value]:
            def operand_at(index: Value, operand: _Matrix, single: tuple[bool, bool]) -> Value:
                if single[1]:
                    return operand.buffer[operand.at(row, 0)].spread(width)
                place = operand.at(row, start + index * width)
                return operand.buffer.load_some(place, width, length - index * width)

            def scores_at(index: Value) -> Value:
                is_a_key = code.first_lanes(length - index * width, width)
                return select(is_a_key, self._changed(operand_at, index), -math.inf)

            for key in code.range(0, length):
                own = self._vectors(self._key, start + key, range(0, kernel.depth, width), kernel.depth)
                total = own[0] * query[0]
                for a, b in zip(own[1:], query[1:]):
                    total = total.plus_product(a, b)
                self._scores[key] = total.folded(operator.add)
            *state, decay = self._weigh(
                ceil_div(length, width), scores_at, state, lambda top: top.folded(maximum).spread(width)
            )
            for group in range(0, len(columns), _VECTORS_OF_ONE_ROW):
                self._add_rows(start, length, columns[group : group + _VECTORS_OF_ONE_ROW], decay)
            return state

        total = self._over_keys(KEYS_IN_A_BLOCK * width, len(columns), block)
        factor = self._factor(total.folded(operator.add))
        for column in columns:
            place, count = self._result.at(row, column), code.constant(kernel.features - column)
            self._result.buffer.store_some(place, self._sums.load(column, width) * factor, count)

    def _add_rows(self, start: Value, length: Value, columns: range, decay: Value) -> None:
        def step(key: Value, sums: list[Value]) -> list[Value]:
            values = self._vectors(self._value, start + key, columns, self._kernel.features)
            return [total.plus_product(self._scores[key], value) for total, value in zip(sums, values)]

        empty = tiles.zeros(self._code, self._kernel.machine, len(columns))
        for column, sums in zip(columns, self._code.fold(0, length, 1, empty, step)):
            self._sums[column] = sums.plus_product(self._sums.load(column, self._width), decay)

    def _vectors(self, matrix: _Matrix, row: Value, columns: range, end: int) -> list[Value]:
        places = [(matrix.at(row, column), self._code.constant(end - column)) for column in columns]
        return [matrix.buffer.load_some(place, self._width, count) for place, count in places]

    def _over_keys(
        self, step: int, vectors: int, block: Callable[[Value, Value, list[Value]], list[Value]]
    ) -> Value:
        """Clears so many vectors of sums, and returns the sum of all weights."""
        code, type = self._code, vector(self._width)
        for index in code.range(0, vectors):
            self._sums[index * self._width] = code.constant(0, type)

        def one_block(start: Value, state: list[Value]) -> list[Value]:
            return block(start, minimum(self._keys - start, step), state)

        return code.fold(
            0, self._keys, step, [code.constant(-math.inf, type), code.constant(0, type)], one_block
        )[1]

    def _multiply(
        self,
        left: Callable[[Value, Value], Value],
        rows: Value,
        panel: Buffer,
        depth: Value,
        finish: Callable[[Value, Value], None],
    ) -> None:
        code, machine = self._code, self._kernel.machine

        def step(own: list[Value], at: Value, sums: list[Value]) -> list[Value]:
            lanes = panel.load(at * machine.width, machine.width)
            return [total.plus_product(left(row, at), lanes) for total, row in zip(sums, own)]

        for first, height in tiles.row_tiles(code, machine, code.constant(0), rows):
            for known in tiles.each_height(code, machine, height):
                own, empty = [first + offset for offset in range(known)], tiles.zeros(code, machine, known)
                for row, sums in zip(own, tiles.along_the_depth(code, depth, empty, partial(step, own))):
                    finish(row, sums)

    def _changed(
        self, operand_at: Callable[[Value, _Matrix, tuple[bool, bool]], Value], index: Value
    ) -> Value:
        kernel, scores, given = self._kernel, self._scores.load(index * self._width, self._width), {}
        for load in walk(kernel.formula):
            if isinstance(load, Term) and load.op == "load":
                rank, single = len(kernel.masks[load.data].order), kernel.masks[load.data].single
                items = operand_at(index, self._operands[load.data], (rank - 2 in single, rank - 1 in single))
                given[load] = items.differs(0) if load.dtype == "i1" else items
        return Point(self._code, [], [], [], 0, anchor=scores, known=given).value(kernel.formula)

    def _weigh(
        self,
        vectors: Value,
        scores_at: Callable[[Value], Value],
        state: list[Value],
        across_lanes: Callable[[Value], Value],
    ) -> list[Value]:
        """Turns the scores into weights. Returns the new state, and the factor for what was summed before."""
        code, width, (old_top, old_total) = self._code, self._width, state

        def change(index: Value, top: list[Value]) -> list[Value]:
            self._scores[index * width] = scores = scores_at(index)
            return [maximum(top[0], scores)]

        top = across_lanes(code.fold(0, vectors, 1, [old_top], change)[0])
        # While all keys are hidden, their weights are 0. A later key may still be visible.
        shift = select(top.equals(-math.inf), 0, top)
        # The weights add up to at most 1, so no sum of values overflows where their mean does not.
        share = 1 / self._keys.convert("index_cast", "i64").convert("sitofp", "f32")

        def weigh(index: Value, total: list[Value]) -> list[Value]:
            weights = exp_up_to_zero(self._scores.load(index * width, width) - shift) * share
            self._scores[index * width] = self._cleaned(weights)
            return [total[0] + weights]

        [total] = code.fold(0, vectors, 1, [old_total.like(0)], weigh)
        decay = exp_up_to_zero(old_top - shift)
        return [top, total.plus_product(old_total, decay), self._cleaned(decay)]

    def _cleaned(self, weights: Value) -> Value:
        return select(weights.equals(weights), weights, 0) if self._kernel.zeroes_nan else weights

    def _factor(self, total: Value) -> Value:
        return select(total > 0 if self._kernel.zeroes_nan else self._keys > 0, 1 / total, 0)
