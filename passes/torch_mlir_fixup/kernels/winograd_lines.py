"""A Conv along one axis in about half the multiplications. Each three taps count as further channels."""

from __future__ import annotations

import operator
from dataclasses import dataclass

from torch_mlir_fixup.kernels.buffers import Buffer
from torch_mlir_fixup.kernels.code import Code, Value, maximum, minimum, select
from torch_mlir_fixup.kernels.kernel import Plan
from torch_mlir_fixup.kernels.winograd import FEWEST_CHANNELS, Patch, Tap, Winograd, Worker
from torch_mlir_fixup.kernels.winograd_transforms import of_sums


@dataclass(frozen=True)
class WinogradLine(Winograd):
    """Of one group. The depth of its weights is [triples, channels], and zeros fill up the last triple."""

    taps: int

    def worker(self, code: Code, task: Value, plan: Plan, buffers: list[Buffer]) -> Worker:
        return _OnLines(self, code, task, plan, buffers)


class _OnLines(Worker):
    _kernel: WinogradLine

    def transform_input(self, patch: Patch, place: Value) -> None:
        code, channels = self._code, self._plan.channels
        for triple in code.range(0, -(-self._kernel.taps // 3)):
            for first in code.range(0, channels, FEWEST_CHANNELS):
                channel = minimum(first, channels - FEWEST_CHANNELS)
                for plane, value in enumerate(self._transformed_row(patch, [triple * 3], channel)):
                    self._scratch[self._input_place(plane, place, triple * channels + channel)] = value

    def add_channels(self, panel: Value, count: Value, start: Value, end: Value) -> None:
        code = self._code
        for depth in code.range(start, end):
            self._keep_weights(depth - start, [self._weights_at(panel, depth, tap) for tap in range(3)])
        # The last plane holds a triple's third tap.
        whole_triples = maximum(minimum(self._plan.channels * (self._kernel.taps // 3), end), start)
        for plane in code.range(0, 6):
            self._multiply(panel, plane, count, start, select(plane < 5, end, whole_triples))

    def _transform_result(self, place: Value) -> Value:
        sums, magnitude = self._row_of_sums(0, place)
        for step, value in enumerate(of_sums(sums)):
            self._pixels[step * self._width] = value
        return magnitude.folded(operator.add)

    def _count_taps(self) -> int:
        return self._kernel.taps

    def _tap(self, number: Value) -> Tap:
        return Tap([number], number // 3 * self._plan.channels, number % 3)
