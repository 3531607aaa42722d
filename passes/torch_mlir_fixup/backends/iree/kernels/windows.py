"""Windows that keep their channels apart: pools and depthwise Convs, with channels last."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from torch_mlir_fixup.backends.iree.kernels.buffers import Buffer, coordinates, count_of
from torch_mlir_fixup.backends.iree.kernels.code import (
    Code,
    Value,
    ceil_div,
    maximum,
    minimum,
    vector,
)
from torch_mlir_fixup.backends.iree.kernels.kernel import Kernel, Plan, Shape

_PIXELS_IN_A_TASK = 64
# As in onnxruntime, a maximum starts here and passes over a NaN.
_LOWEST = -float.fromhex("0x1.fffffep127")


@dataclass(frozen=True)
class ChannelWindows(Kernel):
    """[batch, *sizes, channels] to [batch, *counts, channels]. A tap that lies in the padding is left out.

    A Conv has weights of [*taps, channels] and a bias, whose channels fill whole vectors.
    """

    kind: Literal["max", "sum", "conv"]
    taps: tuple[int, ...]
    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    befores: tuple[int, ...]
    bounds: tuple[float, float] | None = None

    def plan(self, code: Code, shapes: list[Shape]) -> Plan:
        source, result = shapes[0], shapes[-1]
        tasks = count_of(result[:-2], code) * ceil_div(result[-2], _PIXELS_IN_A_TASK)
        return Plan(tasks=tasks, sizes=source[1:-1], counts=result[1:-1], channels=result[-1])

    def run(self, code: Code, task: Value, plan: Plan, buffers: list[Buffer]) -> None:
        width, length = self.machine.width, plan.counts[-1]
        pieces = ceil_div(length, _PIXELS_IN_A_TASK)
        line, first = task // pieces, task % pieces * _PIXELS_IN_A_TASK
        image, *outer = reversed(list(coordinates(line, [line, *plan.counts[:-1]])))
        for pixel in code.range(first, minimum(first + _PIXELS_IN_A_TASK, length)):
            spans = [self._span(axis, place, plan.sizes[axis]) for axis, place in enumerate([*outer, pixel])]
            for channel in code.range(0, plan.channels, width):
                total = self._window(code, plan, buffers, image, spans, channel)
                if self.bounds:
                    total = minimum(maximum(total, self.bounds[0]), self.bounds[1])
                place = (line * length + pixel) * plan.channels + channel
                buffers[-1].store_some(place, total, plan.channels - channel)

    def _span(self, axis: int, place: Value, size: Value) -> tuple[Value, Value, Value]:
        """Where a window begins, which may be in the padding, and the range of its taps that do not."""
        origin, dilation = place * self.strides[axis] - self.befores[axis], self.dilations[axis]
        end = minimum(ceil_div(maximum(size - origin, 0), dilation), self.taps[axis])
        return origin, ceil_div(maximum(0 - origin, 0), dilation), end

    def _window(
        self,
        code: Code,
        plan: Plan,
        buffers: list[Buffer],
        image: Value,
        spans: list[tuple[Value, Value, Value]],
        channel: Value,
    ) -> Value:
        width = self.machine.width
        padded_channels = ceil_div(plan.channels, width) * width

        def over_taps(axis: int, pixel: Value, tap: Value, total: Value) -> Value:
            if axis == len(spans):
                items = buffers[0].load_some(pixel * plan.channels + channel, width, plan.channels - channel)
                if self.kind == "conv":
                    return total.plus_product(items, buffers[1].load(tap * padded_channels + channel, width))
                return total + items if self.kind == "sum" else maximum(total, items)
            origin, first, end = spans[axis]

            def one_tap(index: Value, so_far: list[Value]) -> list[Value]:
                place = pixel * plan.sizes[axis] + origin + index * self.dilations[axis]
                return [over_taps(axis + 1, place, tap * self.taps[axis] + index, so_far[0])]

            return code.fold(first, end, 1, [total], one_tap)[0]

        start = code.constant(_LOWEST if self.kind == "max" else 0, vector(width))
        return over_taps(
            0, image, code.constant(0), buffers[2].load(channel, width) if self.kind == "conv" else start
        )
