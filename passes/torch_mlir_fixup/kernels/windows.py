"""Windows that keep their channels apart: pools and depthwise Convs, with channels last."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import ClassVar, Literal

from torch_mlir_fixup.kernels.buffers import Buffer, coordinates, count_of
from torch_mlir_fixup.kernels.code import Code, Index, Value, ceil_div, maximum, minimum, select, vector
from torch_mlir_fixup.kernels.kernel import Kernel, Plan, Shape
from torch_mlir_fixup.kernels.tiles import keep

_PIXELS_IN_A_TASK = 128
# So many neighbours share their weights and their loops.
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
    a register holds several. The channels fill at least `registers`, which are none, one or two.
    """

    registers: int
    group: int = 1
    takes_an_epilogue: ClassVar[bool] = True

    @property
    def width(self) -> int:
        return self.machine.lanes * max(self.registers, 1)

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
        kept = Buffer.on_the_stack(code, _PIXELS_AT_ONCE * width)
        for pixel in code.range(first, end, _PIXELS_AT_ONCE):
            origin = pixel * self.strides[last] - self.befores[last]
            for start in code.range(0, plan.channels, width):
                # The last vector overlaps the one before it.
                channel = minimum(start, plan.channels - width) if self.registers else start
                count = None if self.registers else plan.channels - channel
                window = _Window(self, plan, buffers, channel, count, origin)
                keep(kept, window.combined(image, spans))
                for offset in code.range(0, minimum(end - pixel, _PIXELS_AT_ONCE)):
                    total = kept.load(offset * width, width)
                    buffers[-1].put(line * length + pixel + offset, channel, plan.channels, total, count)


@dataclass(frozen=True)
class _Window:
    """One vector of channels, for neighbouring pixels. The first one's window begins at column `origin`."""

    kernel: ChannelWindows
    plan: Plan
    buffers: list[Buffer]
    channel: Value
    count: Value | None
    origin: Value

    def combined(self, image: Value, spans: list[Span]) -> list[Value]:
        """`spans` are those of all axes but the last."""
        kernel, code = self.kernel, image.code

        def over_taps(axis: int, line: Value, tap: Value, totals: list[Value]) -> list[Value]:
            if axis == len(spans):
                return self._with_a_line(line, tap * kernel.taps[-1], totals)
            origin, first, end = spans[axis]

            def one_tap(index: Value, so_far: list[Value]) -> list[Value]:
                place = line * self.plan.sizes[axis] + origin + index * kernel.dilations[axis]
                return over_taps(axis + 1, place, tap * kernel.taps[axis] + index, so_far)

            return code.fold(first, end, 1, totals, one_tap)

        start = code.constant(kernel.neutral, vector(kernel.width))
        return over_taps(0, image, code.constant(0), [start] * _PIXELS_AT_ONCE)

    def _with_a_line(self, line: Value, first_tap: Value, totals: list[Value]) -> list[Value]:
        kernel, code = self.kernel, line.code
        taps, stride, dilation = kernel.taps[-1], kernel.strides[-1], kernel.dilations[-1]

        def one_tap(tap: Value, so_far: list[Value]) -> list[Value]:
            weights = self._weights(first_tap + tap)
            for pixel in range(_PIXELS_AT_ONCE):
                so_far = self._with_an_item(line, tap * dilation + pixel * stride, {pixel: weights}, so_far)
            return so_far

        if taps > _MOST_UNROLLED_TAPS:
            return code.fold(0, taps, 1, totals, one_tap)
        # Neighbours share most of their items.
        readers: defaultdict[int, dict[int, list[Value]]] = defaultdict(dict)
        for tap in range(taps):
            weights = self._weights(first_tap + tap)
            for pixel in range(_PIXELS_AT_ONCE):
                readers[tap * dilation + pixel * stride][pixel] = weights
        for offset in sorted(readers):
            totals = self._with_an_item(line, offset, readers[offset], totals)
        return totals

    def _with_an_item(
        self, line: Value, offset: Index, readers: dict[int, list[Value]], totals: list[Value]
    ) -> list[Value]:
        """`readers` has the weights of each pixel that sees it. No infinite one may meet the padding."""
        kernel, column, size = self.kernel, self.origin + offset, self.plan.sizes[-1]

        def add(_: Value, so_far: list[Value]) -> list[Value]:
            item, following = self._load(self.buffers[0], line * size + column), list(so_far)
            for pixel, weights in readers.items():
                if kernel.kind != "conv":
                    following[pixel] = kernel.combined(following[pixel], item)
                for member, weight in enumerate(weights):
                    picks = [lane - lane % kernel.group + member for lane in range(kernel.width)]
                    following[pixel] = following[pixel].plus_product(item.lanes_at(picks), weight)
            return following

        return line.code.fold(0, select(column.is_below(size), 1, 0), 1, totals, add)

    def _weights(self, tap: Value) -> list[Value]:
        """For each member of a group. A pool has none."""
        members = range(self.kernel.group if self.kernel.kind == "conv" else 0)
        return [self._load(self.buffers[1], tap * self.kernel.group + member) for member in members]

    def _load(self, buffer: Buffer, row: Value) -> Value:
        return buffer.load_some(row * self.plan.channels + self.channel, self.kernel.width, self.count)
