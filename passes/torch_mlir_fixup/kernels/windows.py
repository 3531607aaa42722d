"""Windows that keep their channels apart: pools and depthwise Convs, with channels last."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, Literal

from torch_mlir_fixup.kernels.buffers import Buffer, coordinates, count_of
from torch_mlir_fixup.kernels.code import Code, Value, ceil_div, maximum, minimum, select, vector
from torch_mlir_fixup.kernels.kernel import Kernel, Plan, Shape

_PIXELS_IN_A_TASK = 128
# Away from the padding, so many neighbours share their weights and their loops.
_PIXELS_AT_ONCE = 4
_MOST_UNROLLED_TAPS = 7
# As in onnxruntime, a maximum starts here and passes over a NaN.
_LOWEST = -float.fromhex("0x1.fffffep127")
# Where a window begins, which may be in the padding, and the range of its taps that do not.
Span = tuple[Value, Value | int, Value | int]


@dataclass(frozen=True)
class Windows(Kernel):
    """A tap that lies in the padding is left out."""

    kind: Literal["max", "sum", "conv"]
    taps: tuple[int, ...]
    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    befores: tuple[int, ...]

    @property
    def neutral(self) -> float:
        return _LOWEST if self.kind == "max" else 0

    def combined(self, total: Value, item: Value) -> Value:
        return maximum(total, item) if self.kind == "max" else total + item

    def span(self, axis: int, place: Value, size: Value) -> Span:
        origin, dilation = place * self.strides[axis] - self.befores[axis], self.dilations[axis]
        end = minimum(ceil_div(maximum(size - origin, 0), dilation), self.taps[axis])
        return origin, ceil_div(maximum(0 - origin, 0), dilation), end


@dataclass(frozen=True)
class ChannelWindows(Windows):
    """[batch, *sizes, channels] to [batch, *counts, channels].

    A Conv has weights of [*taps, group, channels], and mixes each `group` of neighbouring channels, of which
    a register holds several. Unless it `has_few_channels`, they fill at least one vector.
    """

    has_few_channels: bool
    group: int = 1
    takes_an_epilogue: ClassVar[bool] = True

    @property
    def width(self) -> int:
        return self.machine.lanes * (1 if self.has_few_channels else 2)

    def plan(self, code: Code, shapes: list[Shape]) -> Plan:
        source, result = shapes[0], shapes[-1]
        tasks = count_of(result[:-2], code) * ceil_div(result[-2], _PIXELS_IN_A_TASK)
        return Plan(tasks=tasks, sizes=source[1:-1], counts=result[1:-1], channels=result[-1])

    def run(self, code: Code, task: Value, plan: Plan, buffers: list[Buffer]) -> None:
        width, length, last = self.width, plan.counts[-1], len(self.taps) - 1
        pieces = ceil_div(length, _PIXELS_IN_A_TASK)
        line, first = task // pieces, task % pieces * _PIXELS_IN_A_TASK
        end = minimum(first + _PIXELS_IN_A_TASK, length)
        image, *outer = reversed(list(coordinates(line, [line, *plan.counts[:-1]])))
        spans = [self.span(axis, place, plan.sizes[axis]) for axis, place in enumerate(outer)]
        reach = (_PIXELS_AT_ONCE - 1) * self.strides[last] + (self.taps[last] - 1) * self.dilations[last]
        kept = Buffer.on_the_stack(code, _PIXELS_AT_ONCE * width)

        def some_pixels(state: list[Value]) -> list[Value]:
            [pixel] = state
            span = self.span(last, pixel, plan.sizes[last])
            is_inside = (
                (span[0] >= 0) & (span[0] + reach < plan.sizes[last]) & (pixel + _PIXELS_AT_ONCE <= end)
            )
            pixels = select(is_inside, _PIXELS_AT_ONCE, 1)
            for start in code.range(0, plan.channels, width):
                # The last vector overlaps the one before it.
                channel = start if self.has_few_channels else minimum(start, plan.channels - width)
                count = plan.channels - channel if self.has_few_channels else None
                window = _Window(self, plan, buffers, channel, count, kept)
                with code.when(is_inside):
                    window.combine(image, [*spans, (span[0], 0, self.taps[last])], _PIXELS_AT_ONCE)
                with code.otherwise():
                    window.combine(image, [*spans, span], 1)
                for offset in code.range(0, pixels):
                    total = kept.load(offset * width, width)
                    buffers[-1].put(line * length + pixel + offset, channel, plan.channels, total, count)
            return [pixel + pixels]

        code.repeat([first], lambda state: state[0] < end, some_pixels)


@dataclass(frozen=True)
class _Window:
    """One vector of channels."""

    kernel: ChannelWindows
    plan: Plan
    buffers: list[Buffer]
    channel: Value
    count: Value | None
    kept: Buffer

    def combine(self, image: Value, spans: list[Span], pixels: int) -> None:
        kernel, code = self.kernel, image.code

        def over_taps(axis: int, pixel: Value, tap: Value, totals: list[Value]) -> list[Value]:
            if axis == len(spans):
                return self._with_tap(pixel, tap, totals)
            origin, first, end = spans[axis]

            def one_tap(index: Value, so_far: list[Value]) -> list[Value]:
                place = pixel * self.plan.sizes[axis] + origin + index * kernel.dilations[axis]
                return over_taps(axis + 1, place, tap * kernel.taps[axis] + index, so_far)

            if not isinstance(end, int) or end > _MOST_UNROLLED_TAPS:
                return code.fold(first, end, 1, totals, one_tap)
            for index in range(end):
                totals = one_tap(code.constant(index), totals)
            return totals

        start = code.constant(kernel.neutral, vector(kernel.width))
        for index, total in enumerate(over_taps(0, image, code.constant(0), [start] * pixels)):
            self.kept[index * kernel.width] = total

    def _with_tap(self, pixel: Value, tap: Value, totals: list[Value]) -> list[Value]:
        def load(buffer: Buffer, row: Value) -> Value:
            return buffer.load_some(row * self.plan.channels + self.channel, self.kernel.width, self.count)

        items = [
            load(self.buffers[0], pixel + index * self.kernel.strides[-1]) for index in range(len(totals))
        ]
        if self.kernel.kind != "conv":
            return list(map(self.kernel.combined, totals, items))
        group = self.kernel.group
        for member in range(group):
            weights = load(self.buffers[1], tap * group + member)
            picks = [lane - lane % group + member for lane in range(self.kernel.width)]
            totals = [total.plus_product(item.lanes_at(picks), weights) for total, item in zip(totals, items)]
        return totals
