"""A Conv of 3 by 3 taps in a quarter of the multiplications. A patch of 6 by 6 pixels has 36 planes."""

from __future__ import annotations

import operator
from dataclasses import dataclass

from torch_mlir_fixup.kernels.buffers import Buffer
from torch_mlir_fixup.kernels.code import Code, Value, minimum, vector
from torch_mlir_fixup.kernels.kernel import Plan
from torch_mlir_fixup.kernels.winograd import FEWEST_CHANNELS, Patch, Tap, Winograd, Worker
from torch_mlir_fixup.kernels.winograd_transforms import factors_of_taps, of_pixels, of_sums


@dataclass(frozen=True)
class WinogradConv(Winograd):
    """The depth of its weights is the channels of a group."""

    def worker(self, code: Code, task: Value, plan: Plan, buffers: list[Buffer]) -> Worker:
        return _OnImages(self, code, task, plan, buffers)


class _OnImages(Worker):
    def __init__(self, kernel: Winograd, code: Code, task: Value, plan: Plan, buffers: list[Buffer]) -> None:
        super().__init__(kernel, code, task, plan, buffers)
        self._halfway = Buffer.on_the_stack(code, 36 * max(self._width, FEWEST_CHANNELS))

    def transform_input(self, patch: Patch, place: Value) -> None:
        code, channels, lanes = self._code, self._plan.channels, FEWEST_CHANNELS
        for first in code.range(0, channels, lanes):
            channel = minimum(first, channels - lanes)
            for row in code.range(0, 6):
                for column, value in enumerate(self._transformed_row(patch, [row, 0], channel)):
                    self._halfway[(row + 6 * column) * lanes] = value
            for across in code.range(0, 6):
                values = [self._halfway.load((across * 6 + down) * lanes, lanes) for down in range(6)]
                for down, value in enumerate(of_pixels(values)):
                    self._scratch[self._input_place(across + 6 * down, place, channel)] = value

    def add_channels(self, panel: Value, count: Value, start: Value, end: Value) -> None:
        code = self._code
        for row in code.range(0, 6):
            factors = factors_of_taps(row)
            for channel in code.range(start, end):
                combined = []
                for column in range(3):
                    top, middle, bottom = (
                        self._weights_at(panel, channel, 3 * tap + column) for tap in range(3)
                    )
                    combined.append(
                        (top * factors[0]).plus_product(middle, factors[1]).plus_product(bottom, factors[2])
                    )
                self._keep_weights(channel - start, combined)
            for across in code.range(0, 6):
                self._multiply(panel, row * 6 + across, count, start, end)

    def _transform_result(self, place: Value) -> Value:
        code, width = self._code, self._width

        def one_row(row: Value, so_far: list[Value]) -> list[Value]:
            sums, magnitude = self._row_of_sums(row * 6, place)
            for across, value in enumerate(of_sums(sums)):
                self._halfway[(row + 6 * across) * width] = value
            return [so_far[0] + magnitude]

        [magnitude] = code.fold(0, 6, 1, [code.constant(0, vector(width))], one_row)
        for column in code.range(0, 4):
            pixels = of_sums([self._halfway.load((column * 6 + at) * width, width) for at in range(6)])
            for down, value in enumerate(pixels):
                self._pixels[(column + 4 * down) * width] = value
        return magnitude.folded(operator.add)

    def _count_taps(self) -> int:
        return 9

    def _tap(self, number: Value) -> Tap:
        return Tap([number // 3, number % 3], 0, number)
