"""Kernels that put all places of a row in order, in linear time."""

from __future__ import annotations

import math
from dataclasses import dataclass

from torch_mlir_fixup.kernels.buffers import Buffer, count_of
from torch_mlir_fixup.kernels.code import INDEX, Code, Value, select
from torch_mlir_fixup.kernels.kernel import Kernel, Plan, Shape

_DIGITS = 256


@dataclass(frozen=True)
class TruePositions(Kernel):
    """[length] booleans give [1 + length]: how many are true, and where those are."""

    def plan(self, code: Code, shapes: list[Shape]) -> Plan:
        return Plan(tasks=code.constant(1), length=shapes[0][0])

    def run(self, code: Code, task: Value, plan: Plan, buffers: list[Buffer]) -> None:
        flags, result = buffers

        def note(place: Value, count: list[Value]) -> list[Value]:
            result[count[0] + 1] = place.convert("index_cast", "i64")
            return [count[0] + select(flags[place].differs(0), 1, 0)]

        result[0] = code.fold(0, plan.length, 1, [code.constant(0)], note)[0].convert("index_cast", "i64")


@dataclass(frozen=True)
class SortByDigits(Kernel):
    """A radix sort, with the order of `TopK`. It passes over each byte in which all keys of a row agree."""

    wants_largest: bool

    @property
    def uses_scratch(self) -> bool:
        return True

    def element_of(self, index: int, stored: str) -> str:
        return "i32" if index else stored

    def plan(self, code: Code, shapes: list[Shape]) -> Plan:
        *rows, length = shapes[0]
        tasks = select(length > 0, count_of(rows, code), 0)
        return Plan(tasks=tasks, length=length, scratch=tasks * length)

    def run(self, code: Code, task: Value, plan: Plan, buffers: list[Buffer]) -> None:
        (scores, before, order), first = buffers, task * plan.length
        end, counts = first + plan.length, Buffer.on_the_stack(code, _DIGITS, "i32")
        model = self._key(scores[first])

        def compare(at: Value, bits: list[Value]) -> list[Value]:
            order[at] = (at - first).convert("index_cast", "i32")
            return [bits[0] | (self._key(scores[at]) ^ model)]

        [varying] = code.fold(first, end, 1, [model.like(0)], compare)
        for shift in code.range(0, int(model.element[1:]), 8):
            bits = shift.convert("index_cast", model.element)

            def digit(at: Value, bits: Value = bits) -> Value:
                return ((self._key(scores[at]) >> bits) & (_DIGITS - 1)).convert("index_cast", INDEX)

            def start(own: Value, total: list[Value]) -> list[Value]:
                count, counts[own] = counts[own], total[0]
                return [total[0] + count]

            with code.when(((varying >> bits) & (_DIGITS - 1)).differs(0)):
                for own in code.range(0, _DIGITS):
                    counts[own] = code.constant(0, "i32")
                for at in code.range(first, end):
                    before[at], own = order[at], digit(at)
                    counts[own] = counts[own] + 1
                code.fold(0, _DIGITS, 1, [code.constant(0, "i32")], start)
                for at in code.range(first, end):
                    place = before[at]
                    own = digit(first + place.convert("index_cast", INDEX))
                    taken = counts[own]
                    order[first + taken.convert("index_cast", INDEX)], counts[own] = place, taken + 1

    def _key(self, score: Value) -> Value:
        """Bits whose order without a sign is the wanted one."""
        if score.is_float:
            bits = select(score.equals(score), score, math.inf).convert("bitcast", "i32")
            size = bits & (2**31 - 1)
            score = select(bits < 0, 0 - size, size)
        key: Value = score ^ -(2 ** (int(score.element[1:]) - 1))
        return key ^ -1 if self.wants_largest else key
