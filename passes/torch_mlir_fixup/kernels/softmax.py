"""Softmax, which keeps the powers of a row while it sums them."""

from __future__ import annotations

import math
import operator
from dataclasses import dataclass

from torch_mlir_fixup.kernels.buffers import Buffer, count_of
from torch_mlir_fixup.kernels.code import Code, Value, ceil_div, maximum, minimum, vector
from torch_mlir_fixup.kernels.evaluating import summed
from torch_mlir_fixup.kernels.functions import exp_up_to_zero
from torch_mlir_fixup.kernels.kernel import Kernel, Plan, Shape

_ELEMENTS_IN_A_TASK = 2**14


@dataclass(frozen=True)
class Softmax(Kernel):
    """Along the last axis."""

    def plan(self, code: Code, shapes: list[Shape]) -> Plan:
        rows, length = count_of(shapes[0][:-1], code), shapes[0][-1]
        share = maximum(_ELEMENTS_IN_A_TASK // maximum(length, 1), 1)
        return Plan(tasks=ceil_div(rows, share), rows=rows, length=length, share=share)

    def run(self, code: Code, task: Value, plan: Plan, buffers: list[Buffer]) -> None:
        for row in code.range(task * plan.share, minimum((task + 1) * plan.share, plan.rows)):
            self.one_row(code, buffers, row * plan.length, plan.length)

    def one_row(self, code: Code, buffers: list[Buffer], start: Value, length: Value) -> None:
        (source, result), width = buffers, 2 * self.machine.lanes

        def items(at: Value) -> Value:
            return source.load_some(start + at, width, length - at, -math.inf)

        lowest = code.constant(-math.inf, vector(width))
        [tops] = code.fold(0, length, width, [lowest], lambda at, top: [maximum(top[0], items(at))])
        top = tops.folded(maximum)

        def raised(at: Value) -> Value:
            powers = exp_up_to_zero(items(at) - top)
            result.store_some(start + at, powers, length - at)
            return powers

        factor = 1 / summed(code, length, width, lowest.like(0), raised).folded(operator.add)
        for at in code.range(0, length, width):
            result.store_some(
                start + at, result.load_some(start + at, width, length - at) * factor, length - at
            )
