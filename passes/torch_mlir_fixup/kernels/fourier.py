"""The fast Fourier transform of any length, in Stockham's order, so that no pass permutes bits.

A length that is no power of two becomes a convolution with a chirp, as Bluestein found.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

from torch_mlir_fixup.kernels.buffers import Buffer, count_of
from torch_mlir_fixup.kernels.code import Code, Value, maximum, minimum, select
from torch_mlir_fixup.kernels.kernel import Kernel, Plan, Shape, threads

Pair = tuple[Value, Value]
# The series of the sine and the cosine reach float64 with so many terms, up to an angle of pi.
_TERMS = 14
# Each has a half for the real parts and one for the imaginary ones.
_SIGNAL, _OTHER, _TWIDDLES, _CHIRP, _FILTER, _ARRAYS = range(6)
# Between two halves, so that they do not compete for one set of the cache.
_GAP = 48


@dataclass(frozen=True)
class FastFourier(Kernel):
    """[..., samples, 1 or 2] gives [..., length, 2]. Samples that are missing are 0."""

    is_inverse: bool

    @property
    def uses_scratch(self) -> bool:
        return True

    @property
    def has_float64(self) -> bool:
        return True

    def plan(self, code: Code, shapes: list[Shape]) -> Plan:
        (*leading, samples, parts), length = shapes[0], shapes[-1][-2]
        rows = select(length > 0, count_of(leading, code), 0)
        # The power of two that the transforms have: the length itself, or room for the convolution.
        below = select((length & (length - 1)) > 0, 2 * length - 2, maximum(length - 1, 0))
        for shift in (1, 2, 4, 8, 16, 32):
            below = below | (below >> shift)
        tasks = minimum(rows, threads(code))
        plan = Plan(tasks=tasks, rows=rows, samples=samples, parts=parts, length=length, size=below + 1)
        plan.scratch = tasks * _ARRAYS * 2 * (plan.size + _GAP)
        return plan

    def run(self, code: Code, task: Value, plan: Plan, buffers: list[Buffer]) -> None:
        (source, scratch, result), length, size = buffers, plan.length, plan.size
        arrays, has_chirp = _Arrays(scratch, task, size, self.machine.lanes), size > length
        zero, sign = code.constant(0, "f32"), -1 if self.is_inverse else 1
        arrays.fill_twiddles()
        with code.when(has_chirp):
            arrays.fill_chirp(length)
        for row in code.range(task, plan.rows, plan.tasks):
            given = minimum(plan.samples, length)
            # The inverse is the transform of the conjugate, conjugated.
            for at in code.range(0, given):
                start = (row * plan.samples + at) * plan.parts
                imaginary = select(plan.parts > 1, source[start + plan.parts - 1] * sign, zero)
                arrays.store(_SIGNAL, at, (source[start], imaginary))
            for at in code.range(given, size):
                arrays.store(_SIGNAL, at, (zero, zero))
            with code.when(has_chirp):
                arrays.multiply(_CHIRP, given)
            for trip in code.range(0, select(has_chirp, 2, 1)):
                arrays.transform()
                with code.when(has_chirp):
                    # Between two conjugations, the second transform is an inverse one.
                    with code.when(trip.equals(0)):
                        arrays.multiply(_FILTER, size)
                    arrays.conjugate()
            with code.when(has_chirp):
                arrays.multiply(_CHIRP, length)
            divisor = _real(select(has_chirp, size, 1), "f32") * (
                _real(length, "f32") if self.is_inverse else 1
            )
            for at in code.range(0, length):
                real, imaginary = arrays.load(_SIGNAL, at)
                result[(row * length + at) * 2] = real / divisor
                result[(row * length + at) * 2 + 1] = imaginary * sign / divisor


def _real(index: Value, dtype: str) -> Value:
    return index.convert("index_cast", "i64").convert("sitofp", dtype)


def _times(a: Pair, b: Pair) -> Pair:
    return a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]


def _turned_back(part: Value, whole: Value) -> Pair:
    """e^(-2 pi i part / whole) in float64, for a part below the whole."""
    angle = (
        _real(select(2 * part > whole, whole - part, 0 - part), "f64") / _real(whole, "f64") * (2 * math.pi)
    )
    cosine, sine, square = angle.like(0), angle.like(0), angle * angle
    for power in reversed(range(_TERMS)):
        cosine = cosine * square + (-1) ** power / math.factorial(2 * power)
        sine = sine * square + (-1) ** power / math.factorial(2 * power + 1)
    return cosine, sine * angle


def _narrow(pair: Pair) -> Pair:
    return pair[0].convert("truncf", "f32"), pair[1].convert("truncf", "f32")


class _Arrays:
    """The complex arrays of one task."""

    def __init__(self, scratch: Buffer, task: Value, size: Value, lanes: int) -> None:
        self._scratch, self._code, self._size, self._lanes = scratch, task.code, size, lanes
        self._half = size + _GAP
        self._start = task * _ARRAYS * 2 * self._half

    def load(self, array: Value | int, at: Value, lanes: int = 0) -> Pair:
        real = self._start + self._half * array * 2 + at
        if lanes:
            return self._scratch.load(real, lanes), self._scratch.load(real + self._half, lanes)
        return self._scratch[real], self._scratch[real + self._half]

    def store(self, array: Value | int, at: Value, pair: Pair) -> None:
        real = self._start + self._half * array * 2 + at
        self._scratch[real], self._scratch[real + self._half] = pair

    def fill_twiddles(self) -> None:
        code = self._code
        step = _turned_back(code.constant(1), maximum(self._size, 2))

        def one(at: Value, current: list[Value]) -> Pair:
            self.store(_TWIDDLES, at, _narrow((current[0], current[1])))
            return _times((current[0], current[1]), step)

        code.fold(0, self._size // 2, 1, [code.constant(1, "f64"), code.constant(0, "f64")], one)

    def fill_chirp(self, length: Value) -> None:
        """Also the spectrum of its conjugate, which runs both ways from 0."""
        code, zero = self._code, self._code.constant(0, "f32")
        for at in code.range(0, self._size):
            self.store(_SIGNAL, at, (zero, zero))
        for at in code.range(0, length):
            real, imaginary = _narrow(_turned_back(at * at % (2 * length), 2 * length))
            self.store(_CHIRP, at, (real, imaginary))
            for place in (at, (self._size - at) & (self._size - 1)):
                self.store(_SIGNAL, place, (real, 0 - imaginary))
        self.transform()
        for at in code.range(0, self._size):
            self.store(_FILTER, at, self.load(_SIGNAL, at))

    def multiply(self, array: int, count: Value) -> None:
        for at in self._code.range(0, count):
            self.store(_SIGNAL, at, _times(self.load(_SIGNAL, at), self.load(array, at)))

    def conjugate(self) -> None:
        for at in self._code.range(0, self._size):
            real, imaginary = self.load(_SIGNAL, at)
            self.store(_SIGNAL, at, (real, 0 - imaginary))

    def transform(self) -> None:
        """Of the signal, in place. Each pass goes from one array to the other."""
        code, middle = self._code, self._size // 2

        def butterflies(run: Value, source: Value, lanes: int) -> None:
            for first in code.range(0, middle, run):
                twiddle = self.load(_TWIDDLES, first)
                for at in code.range(first, first + run, lanes or 1):
                    a, b = self.load(source, at, lanes), self.load(source, at + middle, lanes)
                    self.store(1 - source, at + first, (a[0] + b[0], a[1] + b[1]))
                    self.store(1 - source, at + first + run, _times((a[0] - b[0], a[1] - b[1]), twiddle))

        def one_pass(state: list[Value]) -> list[Value]:
            run, source = state
            with code.when(run >= self._lanes):
                butterflies(run, source, self._lanes)
            with code.otherwise():
                butterflies(run, source, 0)
            return [run * 2, 1 - source]

        start = [code.constant(1), code.constant(_SIGNAL)]
        _, last = code.repeat(start, lambda state: state[0] < self._size, one_pass)
        for at in code.range(0, select(last.equals(_OTHER), self._size, 0)):
            self.store(_SIGNAL, at, self.load(_OTHER, at))
