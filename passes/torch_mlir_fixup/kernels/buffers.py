"""The memory that a kernel reads and writes, as flat runs of elements."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from torch_mlir_fixup.kernels.code import Code, Index, Value, joined, maximum, minimum, select, vector

WIDEST_SHUFFLED_STRIDE = 4


class Buffer:
    def __init__(self, memref: Value, element: str) -> None:
        self._memref, self._code, self.element = memref, memref.code, element

    @staticmethod
    def on_the_stack(code: Code, length: int, element: str = "f32") -> Buffer:
        type = f"memref<{length}x{element}>"
        return Buffer(code.first(f"memref.alloca() alignment = 64 : {type}", type), element)

    def _at(self, index: Index) -> str:
        return f"{self._memref}[{self._code.index(index)}]"

    def __getitem__(self, index: Index) -> Value:
        return self._code.op(f"memref.load {self._at(index)} : {self._memref.type}", self.element)

    def __setitem__(self, index: Index, value: Value) -> None:
        if value.lanes:
            self._code.line(f"vector.store {value}, {self._at(index)} : {self._memref.type}, {value.type}")
        else:
            self._code.line(f"memref.store {value}, {self._at(index)} : {self._memref.type}")

    def load(self, index: Index, lanes: int) -> Value:
        type = vector(lanes, self.element)
        return self._code.op(f"vector.load {self._at(index)} : {self._memref.type}, {type}", type)

    def gather(self, indices: Sequence[Index]) -> Value:
        type = vector(len(indices), self.element)
        return self._code.op(f"vector.from_elements {joined([self[at] for at in indices])} : {type}", type)

    def load_some(self, index: Index, lanes: int, count: Value | None, filler: float = 0) -> Value:
        """Reads only the first `count` lanes, if those are fewer."""
        if count is None:
            return self.load(index, lanes)
        code, type = self._code, vector(lanes, self.element)

        def masked() -> Value:
            mask = code.first_lanes(count, lanes)
            operands = f"{self._at(index)}, {mask}, {code.constant(filler, type)}"
            types = f"{self._memref.type}, {mask.type}, {type} into {type}"
            return code.op(f"vector.maskedload {operands} : {types}", type)

        return code.either(count >= lanes, type, lambda: self.load(index, lanes), masked)

    def store_some(self, index: Index, value: Value, count: Value | None) -> None:
        """Writes only the first `count` lanes, if those are fewer."""
        if count is None:
            self[index] = value
            return
        code = self._code
        with code.when(count >= value.lanes):
            self[index] = value
        with code.otherwise():
            mask = code.first_lanes(count, value.lanes)
            types = f"{self._memref.type}, {mask.type}, {value.type}"
            code.line(f"vector.maskedstore {self._at(index)}, {mask}, {value} : {types}")

    def load_every(self, start: Value, stride: Value, lanes: int, count: Value | None) -> Value:
        """A lane past `count` repeats the last one."""
        steps = [self._code.constant(lane) for lane in range(lanes)]
        return self.gather([start + (minimum(step, count - 1) if count else step) * stride for step in steps])

    def load_spaced(self, start: Value, stride: int, lanes: int) -> Value:
        """From whole vectors, of which the last ends at the last lane's element."""
        picked = self.load(start, lanes).lanes_at([lane * stride % lanes for lane in range(lanes)])
        for part in range(1, stride):
            first = min(part * lanes, (lanes - 1) * (stride - 1))
            offsets = [lane * stride - first for lane in range(lanes)]
            picks = [lanes + at if 0 <= at < lanes else lane for lane, at in enumerate(offsets)]
            picked = picked.lanes_at(picks, self.load(start + first, lanes))
        return picked

    def load_at(self, offsets: Value, count: Value | None) -> Value:
        """Neighbours, as in most of a padded or a sliced row, are read at once."""
        code, lanes = self._code, offsets.lanes

        def lane(number: int) -> Value:
            return code.op(f"vector.extract {offsets}[{number}] : i64 from {offsets.type}", "i64")

        if count:
            offsets = select(code.first_lanes(count, lanes), offsets, lane(0))
        first = lane(0)
        return code.either(
            (offsets - code.lane_numbers(lanes)).differs(first).any(),
            vector(lanes, self.element),
            lambda: self.gather([lane(number).convert("index_cast", "index") for number in range(lanes)]),
            lambda: self.load(first.convert("index_cast", "index"), lanes),
        )

    def put(self, row: Value, column: Value, columns: Value, value: Value, count: Value | None) -> None:
        """How an anchor delivers a vector of its result. An epilogue takes it here."""
        self.store_some(row * columns + column, value, count)

    def prefetch(self, index: Index) -> None:
        """It never faults, so the index may lie past the end."""
        self._code.line(f"memref.prefetch {self._at(index)}, read, locality<2>, data : {self._memref.type}")


def count_of(sizes: Sequence[Value], code: Code) -> Value:
    total = code.constant(1)
    for size in sizes:
        total = total * size
    return total


def strides_of(shape: Sequence[Value], code: Code) -> list[Value]:
    return [count_of(shape[axis + 1 :], code) for axis in range(len(shape))]


def coordinates(flat: Value, sizes: Sequence[Value]) -> Iterator[Value]:
    """Those of a flat index, from the last axis to the first."""
    for size in reversed(sizes[1:]):
        # LLVM may divide before it knows that there is any work.
        divisor = maximum(size, 1)
        yield flat % divisor
        flat = flat // divisor
    if sizes:
        yield flat


def offset_of(flat: Value, sizes: Sequence[Value], strides: Sequence[Value]) -> Value:
    offset = flat.code.constant(0)
    for coordinate, stride in zip(coordinates(flat, sizes), reversed(strides)):
        offset = offset + coordinate * stride
    return offset
