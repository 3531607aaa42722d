"""Pools with their channels first, whose vectors lie along the last axis."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from torch_mlir_fixup.kernels.buffers import WIDEST_SHUFFLED_STRIDE, Buffer, coordinates, count_of
from torch_mlir_fixup.kernels.code import Code, Value, ceil_div, maximum, minimum, vector
from torch_mlir_fixup.kernels.kernel import Plan, Shape
from torch_mlir_fixup.kernels.windows import Span, Windows

_STAGED = 1024
# The taps of the last axis are written out.
WIDEST_SPAN = 16
_RESULTS_IN_A_TASK = 2**12


@dataclass(frozen=True)
class RowWindows(Windows):
    """[batch, channels, *sizes] to [batch, channels, *counts].

    The rows of a window are first combined into one on the stack, which has the padding.
    """

    takes_an_epilogue: ClassVar[bool] = True

    def plan(self, code: Code, shapes: list[Shape]) -> Plan:
        source, result = shapes
        rows, share = count_of(result[:-1], code), _RESULTS_IN_A_TASK // maximum(result[-1], 1) + 1
        return Plan(tasks=ceil_div(rows, share), rows=rows, share=share, sizes=source[2:], counts=result[2:])

    def run(self, code: Code, task: Value, plan: Plan, buffers: list[Buffer]) -> None:
        (source, result), lanes, length = buffers, self.machine.lanes, plan.counts[-1]
        stride, dilation = self.strides[-1], self.dilations[-1]
        span, neutral = (self.taps[-1] - 1) * dilation + 1, code.constant(self.neutral, vector(lanes))
        piece = max((_STAGED - span) // stride // lanes * lanes, 1)
        # A vector of results may read past the last window. Those lanes are dropped.
        staged = Buffer.on_the_stack(code, _STAGED + 2 * lanes * WIDEST_SHUFFLED_STRIDE)
        for row in code.range(task * plan.share, minimum((task + 1) * plan.share, plan.rows)):
            plane, *outer = reversed(list(coordinates(row, [row, *plan.counts[:-1]])))
            spans = [self.span(axis, place, plan.sizes[axis]) for axis, place in enumerate(outer)]
            for first in code.range(0, length, piece):
                count, origin = minimum(length - first, piece), first * stride - self.befores[-1]
                reach = (count - 1) * stride + span
                for at in code.range(0, reach, lanes):
                    staged[at] = neutral
                inside = maximum(origin, 0), minimum(origin + reach, plan.sizes[-1])
                self._stage(source, staged, plan, plane, spans, origin, inside)
                for at in code.range(0, count, lanes):
                    total = neutral
                    for offset in range(0, span, dilation):
                        total = self.combined(total, self._taps(staged, at * stride + offset, count - at))
                    result.put(row, first + at, length, total, count - at)

    def _taps(self, staged: Buffer, start: Value, count: Value) -> Value:
        stride, lanes = self.strides[-1], self.machine.lanes
        if stride <= WIDEST_SHUFFLED_STRIDE:
            return staged.load_spaced(start, stride, lanes)
        return staged.load_every(start, start.like(stride), lanes, count)

    def _stage(
        self,
        source: Buffer,
        staged: Buffer,
        plan: Plan,
        line: Value,
        spans: list[Span],
        origin: Value,
        inside: tuple[Value, Value],
    ) -> None:
        code, lanes, axis = line.code, self.machine.lanes, len(self.taps) - 1 - len(spans)
        if spans:
            for tap in code.range(*spans[0][1:]):
                row = line * plan.sizes[axis] + spans[0][0] + tap * self.dilations[axis]
                self._stage(source, staged, plan, row, spans[1:], origin, inside)
            return
        start, (first, end) = line * plan.sizes[-1], inside
        whole = end - maximum(end - first, 0) % lanes
        for at in code.range(first, whole, lanes):
            staged[at - origin] = self.combined(
                staged.load(at - origin, lanes), source.load(start + at, lanes)
            )
        for at in code.range(whole, end):
            staged[at - origin] = self.combined(staged[at - origin], source[start + at])
