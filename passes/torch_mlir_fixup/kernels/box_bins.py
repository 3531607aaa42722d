"""RoiAlign: the mean of bilinear samples in each bin of each box."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from torch_mlir_fixup.kernels.buffers import Buffer
from torch_mlir_fixup.kernels.code import INDEX, Code, Value, maximum, minimum, select, vector
from torch_mlir_fixup.kernels.kernel import Kernel, Plan, Shape

# A bin with more samples along one axis gets none, so that no box can keep the kernel from ending.
MOST_SAMPLES = 2**24


def _as_float(index: Value) -> Value:
    return index.convert("index_cast", "i64").convert("sitofp", "f32")


def _as_index(number: Value) -> Value:
    return number.convert("fptosi", "i64").convert("index_cast", INDEX)


class _Axis(NamedTuple):
    """The bins of one box along one axis of a map of this `size`."""

    start: Value
    step: Value
    samples: Value
    size: Value

    def taps(self, bin: Value, sample: Value) -> tuple[Value, list[tuple[Value, Value]]]:
        """Whether the sample lies in the map, and its two neighbours with their weights."""
        at = self.start + _as_float(bin) * self.step + (_as_float(sample) + 0.5) * self.step / self.samples
        is_inside = (at >= -1) & (at <= _as_float(self.size)) & (self.size > 0)
        at = select(is_inside & (at > 0), at, 0)
        last = self.size - 1
        low = minimum(_as_index(at), last)
        share = select(low < last, at - _as_float(low), 0)
        return is_inside, [(low, 1 - share), (minimum(low + 1, last), share)]


@dataclass(frozen=True)
class BoxBins(Kernel):
    """Maps [N, H, W, C], corners [K, 4] in pixels and images [K], to [K, rows, columns, C].

    A task is one row of bins. A `ratio` of 0 takes a sample for each pixel of a bin.
    """

    ratio: int
    is_centred: bool

    def plan(self, code: Code, shapes: list[Shape]) -> Plan:
        (images, height, width, channels), (boxes, rows, columns, _) = shapes[0], shapes[-1]
        sizes = {"images": images, "height": height, "width": width, "channels": channels}
        return Plan(tasks=boxes * rows, rows=rows, columns=columns, **sizes)

    def run(self, code: Code, task: Value, plan: Plan, buffers: list[Buffer]) -> None:
        maps, corners, images, result = buffers
        box, row, lanes = task // plan.rows, task % plan.rows, self.machine.lanes
        ys = self._axis(corners[4 * box + 1], corners[4 * box + 3], plan.rows, plan.height)
        xs = self._axis(corners[4 * box], corners[4 * box + 2], plan.columns, plan.width)
        image = images[box].convert("index_cast", INDEX)

        def add_sample(start: Value, column: Value, y: Value, x: Value) -> None:
            (is_in_rows, rows), (is_in_columns, columns) = ys.taps(row, y), xs.taps(column, x)
            with code.when(is_in_rows & is_in_columns & (image >= 0) & (image < plan.images)):
                taps = [
                    (((image * plan.height + line) * plan.width + place) * plan.channels, down * across)
                    for (line, down), (place, across) in product(rows, columns)
                ]
                for at in code.range(0, plan.channels, lanes):
                    rest = plan.channels - at
                    terms = [maps.load_some(pixel + at, lanes, rest) * weight for pixel, weight in taps]
                    so_far = result.load_some(start + at, lanes, rest)
                    result.store_some(start + at, so_far + sum(terms[1:], terms[0]), rest)

        for column in code.range(0, plan.columns):
            start = (task * plan.columns + column) * plan.channels
            for at in code.range(0, plan.channels, lanes):
                result.store_some(start + at, code.constant(0, vector(lanes)), plan.channels - at)
            for y in code.range(0, _as_index(ys.samples)):
                for x in code.range(0, _as_index(xs.samples)):
                    add_sample(start, column, y, x)
            samples = maximum(ys.samples * xs.samples, 1)
            for at in code.range(0, plan.channels, lanes):
                rest = plan.channels - at
                result.store_some(start + at, result.load_some(start + at, lanes, rest) / samples, rest)

    def _axis(self, start: Value, end: Value, bins: Value, size: Value) -> _Axis:
        step = (end - start if self.is_centred else maximum(end - start, 1)) / _as_float(bins)
        if self.ratio:
            return _Axis(start, step, step.like(self.ratio), size)
        bounded = select((step > 0) & (step <= MOST_SAMPLES), step, 0)
        whole = _as_float(_as_index(bounded))
        return _Axis(start, step, select(whole < bounded, whole + 1, whole), size)
