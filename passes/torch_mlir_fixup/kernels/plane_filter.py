"""A Conv with so few filters that its vectors lie along the pixels: a blur, or a network's last layer."""

from __future__ import annotations

import math
from dataclasses import dataclass

from torch_mlir_fixup.kernels.buffers import Buffer, coordinates, count_of, strides_of
from torch_mlir_fixup.kernels.code import Code, Value, ceil_div, maximum, minimum, select, vector
from torch_mlir_fixup.kernels.kernel import Kernel, Plan, Shape
from torch_mlir_fixup.kernels.weight_product import TERMS_OF_A_PARTIAL_SUM

# So many independent sums hide the latency of a multiply-add.
_SUMS = 8
_PIXELS_IN_A_TASK = 2**11


@dataclass(frozen=True)
class PlaneFilter(Kernel):
    """[batch, channels, *sizes] and [groups, channels, *taps, filters] give [batch, all filters, *sizes].

    It takes a plane for one run of pixels, so short rows fill its vectors too. The caller cuts off the
    windows that cross a border.
    """

    filters: int
    taps: tuple[int, ...]
    dilations: tuple[int, ...]

    @property
    def width(self) -> int:
        return self.machine.lanes * (_SUMS >> (self.filters - 1).bit_length())

    def plan(self, code: Code, shapes: list[Shape]) -> Plan:
        (batch, _, *sizes), (groups, channels, *_) = shapes[:2]
        tasks = batch * groups * ceil_div(count_of(sizes, code), _PIXELS_IN_A_TASK)
        return Plan(tasks=tasks, groups=groups, channels=channels, sizes=sizes)

    def run(self, code: Code, task: Value, plan: Plan, buffers: list[Buffer]) -> None:
        source, weights, result = buffers
        plane, terms = count_of(plan.sizes, code), plan.channels * math.prod(self.taps)
        steps = [plane, *(step * by for step, by in zip(strides_of(plan.sizes, code), self.dilations))]
        extents = [plan.channels, *map(code.constant, self.taps)]

        def offset_of(term: Value) -> Value:
            parts = (place * step for place, step in zip(coordinates(term, extents), reversed(steps)))
            return sum(parts, code.constant(0))

        def filter_at(pixel: Value, width: int, count: Value | None) -> None:
            zeros = [code.constant(0, vector(width))] * self.filters

            def add_a_term(term: Value, sums: list[Value]) -> list[Value]:
                start = group * plan.channels * plane + pixel + offset_of(term)
                items = source.load_some(start, width, count)
                own = (group % plan.groups * terms + term) * self.filters
                return [total.plus_product(items, weights[own + index]) for index, total in enumerate(sums)]

            def add_a_piece(first: Value, totals: list[Value]) -> list[Value]:
                sums = code.fold(first, minimum(first + TERMS_OF_A_PARTIAL_SUM, terms), 1, zeros, add_a_term)
                return [total + part for total, part in zip(totals, sums)]

            for index, total in enumerate(code.fold(0, terms, TERMS_OF_A_PARTIAL_SUM, zeros, add_a_piece)):
                result.store_some((group * self.filters + index) * plane + pixel, total, count)

        pieces = maximum(ceil_div(plane, _PIXELS_IN_A_TASK), 1)
        group, first = task // pieces, task % pieces * _PIXELS_IN_A_TASK
        end = minimum(first + _PIXELS_IN_A_TASK, plane - offset_of(code.constant(math.prod(self.taps) - 1)))
        # The last vectors overlap those before them. Fewer pixels than that take one register at a time.
        is_long = end - first >= self.width
        for pixel in code.range(first, select(is_long, end, 0), self.width):
            filter_at(minimum(pixel, end - self.width), self.width, None)
        for pixel in code.range(first, select(is_long, 0, end), self.machine.lanes):
            filter_at(pixel, self.machine.lanes, end - pixel)
