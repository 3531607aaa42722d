"""The best few of many scores, taken from a heap."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

from torch_mlir_fixup.kernels.buffers import Buffer, count_of
from torch_mlir_fixup.kernels.code import Code, Value, minimum, select
from torch_mlir_fixup.kernels.kernel import Kernel, Plan, Shape


class Heap:
    """Indices in `words`, from `start` on. Of two equal scores, the earlier is better.

    The best is on top, or the worst if it `is_reversed`.
    """

    def __init__(
        self, words: Buffer, start: Value, score_of: Callable[[Value], Value], is_reversed: bool = False
    ) -> None:
        self._is_reversed = is_reversed
        self._code, self._words, self._start, self._score_of = start.code, words, start, score_of

    def __getitem__(self, place: Value) -> Value:
        return self._words[self._start + place].convert("index_cast", "index")

    def __setitem__(self, place: Value, item: Value) -> None:
        self._words[self._start + place] = item.convert("index_cast", "i32")

    def order(self, size: Value) -> None:
        """Makes a heap of the first `size` places."""
        for step in self._code.range(0, size // 2):
            place = size // 2 - 1 - step
            self._sink(self[place], place, size)

    def take_the_top(self, size: Value) -> Value:
        top = self._code.constant(0)
        best = self[top]
        self._sink(self[size - 1], top, size - 1)
        return best

    def replace_the_top(self, item: Value, size: Value) -> None:
        self._sink(item, self._code.constant(0), size)

    def _belongs_above(self, item: Value, other: Value) -> Value:
        item, other = (other, item) if self._is_reversed else (item, other)
        a, b = self._score_of(item), self._score_of(other)
        return (a > b) | (a.equals(b) & (item < other))

    def _sink(self, item: Value, place: Value, size: Value) -> None:
        """Puts `item` at `place`, or below it."""

        def descend(state: list[Value]) -> list[Value]:
            here = state[0]
            left, right = 2 * here + 1, minimum(2 * here + 2, size - 1)
            child = select(self._belongs_above(self[right], self[left]), right, left)
            goes_on = self._belongs_above(self[child], item)
            self[here] = self[child]
            return [select(goes_on, child, here), goes_on]

        start = [place, self._code.constant(1, "i1")]
        self[self._code.repeat(start, lambda state: state[1] & (2 * state[0] + 1 < size), descend)[0]] = item


@dataclass(frozen=True)
class TopK(Kernel):
    """[..., length] gives [..., count]: where the best are. A NaN counts as infinity.

    A heap holds the best so far, and most vectors of scores have none that beats its worst.
    """

    wants_largest: bool

    def plan(self, code: Code, shapes: list[Shape]) -> Plan:
        (*rows, length), count = shapes[0], shapes[1][-1]
        return Plan(tasks=select(count > 0, count_of(rows, code), 0), length=length, count=count)

    def run(self, code: Code, task: Value, plan: Plan, buffers: list[Buffer]) -> None:
        (scores, result), lanes, first = buffers, 2 * self.machine.lanes, task * plan.length

        def ranked(score: Value) -> Value:
            if score.element != "f32":
                return score if self.wants_largest else -1 - score
            score = select(score.equals(score), score, math.inf)
            return score if self.wants_largest else 0 - score

        def score_of(index: Value) -> Value:
            return ranked(scores[first + index])

        heap, top = Heap(result, task * plan.count, score_of, is_reversed=True), code.constant(0)
        for index in code.range(0, plan.count):
            heap[index] = index
        heap.order(plan.count)

        def offer(index: Value, worst: list[Value]) -> list[Value]:
            def taken() -> Value:
                heap.replace_the_top(index, plan.count)
                return score_of(heap[top])

            return [code.either(score_of(index) > worst[0], scores.element, taken, lambda: worst[0])]

        def offer_some(start: Value, worst: list[Value]) -> list[Value]:
            may_win = (ranked(scores.load_some(first + start, lanes, plan.length - start)) > worst[0]).any()
            return code.fold(
                start, select(may_win, minimum(start + lanes, plan.length), start), 1, worst, offer
            )

        code.fold(plan.count, plan.length, lanes, [score_of(heap[top])], offer_some)
        for taken in code.range(0, plan.count - 1):
            heap[plan.count - 1 - taken] = heap.take_the_top(plan.count - taken)
