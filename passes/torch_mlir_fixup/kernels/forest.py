"""The leaf that each row reaches in each tree of a forest."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from functools import reduce

from torch_mlir_fixup.kernels.buffers import Buffer
from torch_mlir_fixup.kernels.code import INDEX, Code, Value, ceil_div, minimum, select
from torch_mlir_fixup.kernels.kernel import Kernel, Plan, Shape

# No step branches, so the processor overlaps the loads of several trees.
_TREES_AT_ONCE = 8
_ROWS_OF_A_TASK = 256


@dataclass(frozen=True)
class Descend(Kernel):
    """From [rows, features], the nodes' bounds and links, and the roots. The result is [trees, rows].

    A node's links are the next node for a value outside its bounds, inside them and NaN, then its feature.
    """

    depth: int

    def plan(self, code: Code, shapes: list[Shape]) -> Plan:
        (rows, features), trees = shapes[0], shapes[-1][0]
        return Plan(tasks=ceil_div(rows, _ROWS_OF_A_TASK), rows=rows, features=features, trees=trees)

    def run(self, code: Code, task: Value, plan: Plan, buffers: list[Buffer]) -> None:
        source, bounds, links, roots, result = buffers

        def following(start: Value, node: Value) -> Value:
            value = source[start + links[node * 4 + 3].convert("index_cast", INDEX)]
            is_inside = (value >= bounds[node * 2]) & (value <= bounds[node * 2 + 1])
            way = (
                is_inside.convert("index_castui", INDEX)
                + value.differs(value).convert("index_castui", INDEX) * 2
            )
            return links[node * 4 + way].convert("index_cast", INDEX)

        for first in code.range(0, plan.trees, _TREES_AT_ONCE):
            trees = [minimum(first + offset, plan.trees - 1) for offset in range(_TREES_AT_ONCE)]
            for row in code.range(task * _ROWS_OF_A_TASK, minimum((task + 1) * _ROWS_OF_A_TASK, plan.rows)):

                def step(state: list[Value], start: Value = row * plan.features) -> list[Value]:
                    *nodes, levels_left = state
                    below = [following(start, node) for node in nodes]
                    moves = reduce(operator.or_, map(operator.xor, nodes, below))
                    return [*below, select(moves.equals(0), 0, levels_left - 1)]

                tops = [roots[tree].convert("index_cast", INDEX) for tree in trees]
                *leaves, _ = code.repeat(
                    [*tops, code.constant(self.depth)], lambda state: state[-1] > 0, step
                )
                for tree, leaf in zip(trees, leaves):
                    result[tree * plan.rows + row] = leaf.convert("index_cast", "i32")
