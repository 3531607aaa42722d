"""The best few of many scores, taken from a heap."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

from torch_mlir_fixup.backends.iree.kernels.buffers import Buffer, count_of
from torch_mlir_fixup.backends.iree.kernels.code import Code, Value, minimum, select
from torch_mlir_fixup.backends.iree.kernels.kernel import Kernel, Plan, Shape


class Heap:
    """Indices in `words`, from `start` on. Of two equal scores, the earlier is better."""

    def __init__(self, words: Buffer, start: Value, score_of: Callable[[Value], Value]) -> None:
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

    def take_the_best(self, size: Value) -> Value:
        top = self._code.constant(0)
        best = self[top]
        self._sink(self[size - 1], top, size - 1)
        return best

    def _is_better(self, item: Value, other: Value) -> Value:
        a, b = self._score_of(item), self._score_of(other)
        return (a > b) | (a.equals(b) & (item < other))

    def _sink(self, item: Value, place: Value, size: Value) -> None:
        """Puts `item` at `place`, or below it."""

        def descend(state: list[Value]) -> list[Value]:
            here = state[0]
            left, right = 2 * here + 1, minimum(2 * here + 2, size - 1)
            child = select(self._is_better(self[right], self[left]), right, left)
            goes_on = self._is_better(self[child], item)
            self[here] = self[child]
            return [select(goes_on, child, here), goes_on]

        start = [place, self._code.constant(1, "i1")]
        self[self._code.repeat(start, lambda state: state[1] & (2 * state[0] + 1 < size), descend)[0]] = item


@dataclass(frozen=True)
class BestPlaces(Kernel):
    """[..., length] gives [..., count + length]: where the best are, and then scratch space.

    A NaN counts as infinity.
    """

    wants_largest: bool

    def plan(self, code: Code, shapes: list[Shape]) -> Plan:
        (*rows, length), words = shapes[0], shapes[1][-1]
        return Plan(tasks=count_of(rows, code), length=length, count=words - length)

    def run(self, code: Code, task: Value, plan: Plan, buffers: list[Buffer]) -> None:
        (scores, result), start = buffers, task * (plan.count + plan.length)

        def score_of(index: Value) -> Value:
            score = scores[task * plan.length + index]
            score = select(score.equals(score), score, math.inf)
            return score if self.wants_largest else 0 - score

        heap = Heap(result, start + plan.count, score_of)
        for index in code.range(0, plan.length):
            heap[index] = index
        heap.order(plan.length)
        for rank in code.range(0, plan.count):
            result[start + rank] = heap.take_the_best(plan.length - rank).convert("index_cast", "i32")
