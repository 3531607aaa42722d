"""Three ways to hold a sequence: a Python list of tensors, slices of one tensor, or one flat vector.

Positions and counts are int64 vectors of length 1.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce

import numpy as np

from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.facts.dtypes import INT64_MAX
from torch_mlir_fixup.ir.graph import Value
from torch_mlir_fixup.passes.repair.lower_sequences.webs import Layout


def vector(build: Builder, *items: int) -> Value:
    return build.array(np.array(items, np.int64))


def _product(build: Builder, factors: list[Value]) -> Value:
    return reduce(lambda a, b: build.onnx("Mul", a, b), factors) if factors else vector(build, 1)


def _sum_before(build: Builder, items: Value, position: Value) -> Value:
    # IREE cannot compile a ReduceSum to one element that it has fused with a Gather.
    running = build.onnx("CumSum", build.onnx("Concat", [0], items, axis=0), 0)
    return build.onnx("Gather", running, position)


def _reshape(build: Builder, tensor: Value, sizes: list[Value]) -> Value:
    return build.onnx("Reshape", tensor, build.onnx("Concat", *sizes, axis=0) if sizes else [], allowzero=1)


def _flat(build: Builder, tensor: Value) -> Value:
    return build.onnx("Reshape", tensor, [-1])


@dataclass
class Packed:
    """All elements in one vector. `sizes` has, for each dynamic axis, that size of every tensor."""

    layout: Layout
    data: Value
    count: Value
    sizes: dict[int, Value]

    @staticmethod
    def of(build: Builder, layout: Layout, items: list[Value]) -> Packed:
        def joined(parts: list[Value], dtype: str) -> Value:
            if not parts:
                return build.zeros(dtype, [0])
            return build.onnx("Concat", *parts, axis=0) if parts[1:] else parts[0]

        flats = []
        for item in items:
            stored = build.move_axis(item, layout.axis, 0) if layout.shape else item
            flats.append(_flat(build, stored))
        axes = [axis for axis, size in enumerate(layout.shape) if size is None]
        sizes = {axis: joined([build.size(item, axis) for item in items], "si64") for axis in axes}
        return Packed(layout, joined(flats, layout.dtype), vector(build, len(items)), sizes)

    def parts(self) -> list[Value]:
        return [self.data, self.count, *self.sizes.values()]

    def _shape_at(self, build: Builder, position: Value) -> list[Value]:
        """The sizes of one tensor, in the order in which its axes are stored."""
        shape = [
            build.onnx("Gather", self.sizes[axis], position) if size is None else vector(build, size)
            for axis, size in enumerate(self.layout.shape)
        ]
        return [shape.pop(self.layout.axis), *shape] if shape else []

    def _offset(self, build: Builder, position: Value) -> Value:
        static = vector(build, int(np.prod([size for size in self.layout.shape if size is not None])))
        before = position
        if self.sizes:
            before = _sum_before(build, _product(build, list(self.sizes.values())), position)
        return build.onnx("Mul", before, static)

    def at(self, build: Builder, position: Value) -> Value:
        shape, start = self._shape_at(build, position), self._offset(build, position)
        flat = build.onnx("Slice", self.data, start, build.onnx("Add", start, _product(build, shape)))
        stored = _reshape(build, flat, shape)
        return build.move_axis(stored, 0, self.layout.axis) if shape else stored

    def splice(self, build: Builder, position: Value | None, removed: int, items: list[Value]) -> Packed:
        """Replace `removed` tensors at `position` by `items`. Without a position, append."""
        new = Packed.of(build, self.layout, items)
        count = build.onnx("Add", self.count, [len(items) - removed])
        if position is None:
            sizes = {
                axis: build.onnx("Concat", old, new.sizes[axis], axis=0) for axis, old in self.sizes.items()
            }
            return Packed(self.layout, build.onnx("Concat", self.data, new.data, axis=0), count, sizes)

        def spliced(old: Value, start: Value, end: Value, middle: Value) -> Value:
            head, tail = build.onnx("Slice", old, [0], start), build.onnx("Slice", old, end, [INT64_MAX])
            return build.onnx("Concat", head, *[middle] * len(items), tail, axis=0)

        after = build.onnx("Add", position, [removed])
        sizes = {axis: spliced(old, position, after, new.sizes[axis]) for axis, old in self.sizes.items()}
        data = spliced(self.data, self._offset(build, position), self._offset(build, after), new.data)
        return Packed(self.layout, data, count, sizes)

    def is_uniform(self, build: Builder, axis: int) -> Value:
        sizes = self.sizes[axis]
        return build.onnx(
            "Equal", build.reduce("ReduceMin", sizes, [0]), build.reduce("ReduceMax", sizes, [0])
        )

    def concat(self, build: Builder, axis: int, stacked: bool) -> Value:
        layout = self.layout
        shape = self._shape_at(build, vector(build, 0))
        if not stacked and axis == layout.axis:
            if axis in self.sizes:
                total = build.reduce("ReduceSum", self.sizes[axis], [0])
            else:
                total = build.onnx("Mul", self.count, shape[0])
            return build.move_axis(_reshape(build, self.data, [total, *shape[1:]]), 0, axis)
        stack = _reshape(build, self.data, [self.count, *shape])
        stack = build.move_axis(build.move_axis(stack, 1, layout.axis + 1) if shape else stack, 0, axis)
        if stacked:
            return stack
        sizes = [build.size(stack, index) for index in range(len(shape) + 1)]
        return _reshape(
            build, stack, [*sizes[:axis], _product(build, sizes[axis : axis + 2]), *sizes[axis + 2 :]]
        )


@dataclass
class Sliced:
    """The result of SplitToSequence. `split` is None, one size for all, or a vector of sizes."""

    source: Value
    axis: int
    split: Value | None
    keep_axis: bool
    # The size of every piece, where they share a static one.
    piece: int | None

    def count(self, build: Builder) -> Value:
        total = build.size(self.source, self.axis)
        if self.split is None:
            return total
        if self.split.tensor.shape:
            return build.size(self.split, 0)
        return build.onnx("Div", build.onnx("Add", total, build.onnx("Sub", self.split, 1)), self.split)

    def at(self, build: Builder, position: Value) -> Value:
        if self.split is None:
            index = position if self.keep_axis else build.scalar(position)
            return build.onnx("Gather", self.source, index, axis=self.axis)
        if self.piece:
            # Unlike a Slice, this has a static size.
            indices = build.onnx(
                "Add", build.onnx("Mul", position, self.piece), build.onnx("Range", 0, self.piece, 1)
            )
            return build.onnx("Gather", self.source, indices, axis=self.axis)
        if self.split.tensor.shape:
            start, size = _sum_before(build, self.split, position), build.onnx("Gather", self.split, position)
        else:
            start, size = build.onnx("Mul", position, self.split), self.split
        return build.onnx("Slice", self.source, start, build.onnx("Add", start, size), [self.axis])

    def packed(self, build: Builder, layout: Layout) -> Packed:
        source, count = self.source, self.count(build)
        axes = [axis for axis in range(source.tensor.rank or 0) if self.keep_axis or axis != self.axis]
        order = list(dict.fromkeys([self.axis, *axes[layout.axis : layout.axis + 1], *axes]))
        stored = source if order == sorted(order) else build.onnx("Transpose", source, perm=tuple(order))
        sizes = {}
        for index, axis in enumerate(axes):
            if layout.shape[index] is not None:
                continue
            if axis == self.axis:
                sizes[index] = self._lengths(build, count)
            else:
                sizes[index] = build.onnx("Expand", build.size(source, axis), count)
        return Packed(layout, _flat(build, stored), count, sizes)

    def _lengths(self, build: Builder, count: Value) -> Value:
        if self.split is None:
            return build.onnx("Expand", [1], count)
        if self.split.tensor.shape:
            return self.split
        starts = build.onnx("Mul", build.onnx("Range", 0, build.scalar(count), 1), self.split)
        return build.onnx("Min", build.onnx("Sub", build.size(self.source, self.axis), starts), self.split)


@dataclass
class Flagged:
    """An optional: whether it is present, and its content unless it never is."""

    present: Value
    content: Form | None


Form = Value | list[Value] | Packed | Sliced | Flagged
