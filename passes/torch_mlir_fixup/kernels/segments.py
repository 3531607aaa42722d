"""Reductions over runs of rows, whose lengths come from the data."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial
from typing import Literal

from torch_mlir_fixup.kernels.buffers import Buffer, count_of
from torch_mlir_fixup.kernels.code import INDEX, Code, Value, ceil_div, maximum, minimum, select, vector
from torch_mlir_fixup.kernels.evaluating import summed
from torch_mlir_fixup.kernels.kernel import Kernel, Plan, Shape

_SEGMENTS_IN_A_TASK = 64


@dataclass(frozen=True)
class ReduceSegments(Kernel):
    """Rows [n, ...], starts [segments] and lengths [segments] give [segments, ...].

    If it `picks`, a segment is a run of the next operand, which holds the numbers of rows. If it `weighs`,
    the last three are factors with their own starts and lengths. Of two runs, one of length 1 is stretched.
    """

    kind: Literal["sum", "max"]
    picks: bool
    weighs: bool

    def plan(self, code: Code, shapes: list[Shape]) -> Plan:
        (rows, *row), segments = shapes[0], shapes[-1][0]
        tasks = ceil_div(segments, _SEGMENTS_IN_A_TASK)
        return Plan(tasks=tasks, segments=segments, rows=rows, width=count_of(row, code))

    def run(self, code: Code, task: Value, plan: Plan, buffers: list[Buffer]) -> None:
        source, lanes = buffers[0], 2 * self.machine.lanes
        neutral = code.constant(0 if self.kind == "sum" else -math.inf, vector(lanes))

        def run_of(operands: list[Buffer], segment: Value) -> tuple[Value, Value]:
            start, length = (each[segment].convert("index_cast", INDEX) for each in operands)
            return start, length

        def item(runs: list[tuple[Value, Value]], column: Value, step: Value) -> Value:
            row, *others = (start + minimum(step, length - 1) for start, length in runs)
            if self.picks:
                # The check of these numbers may come later, so any must be safe here.
                given = buffers[3][row].convert("index_cast", INDEX)
                row = maximum(minimum(select(given < 0, given + plan.rows, given), plan.rows - 1), 0)
            items = source.load_some(row * plan.width + column, lanes, plan.width - column)
            return (items * buffers[-4][others[0]]).rounded() if self.weighs else items

        first = task * _SEGMENTS_IN_A_TASK
        for segment in code.range(first, minimum(first + _SEGMENTS_IN_A_TASK, plan.segments)):
            runs = [
                run_of(operands, segment) for operands in (buffers[1:3], buffers[-3:-1])[: 1 + self.weighs]
            ]
            shortest, longest = minimum(runs[0][1], runs[-1][1]), maximum(runs[0][1], runs[-1][1])
            length = select(minimum(shortest, plan.rows) > 0, longest, 0)
            for column in code.range(0, plan.width, lanes):
                term = partial(item, runs, column)

                def larger(step: Value, best: list[Value], term: partial[Value] = term) -> list[Value]:
                    items = term(step)
                    return [select(items.differs(items), items, maximum(best[0], items))]

                if self.kind == "sum":
                    total = summed(code, length, 1, neutral, term)
                else:
                    [total] = code.fold(0, length, 1, [neutral], larger)
                buffers[-1].store_some(segment * plan.width + column, total, plan.width - column)
