"""All steps of an LSTM, a GRU or an RNN in one kernel, with their default activations."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from torch_mlir_fixup.devices.cpus import Tile
from torch_mlir_fixup.kernels import instructions, tiles
from torch_mlir_fixup.kernels.buffers import Buffer
from torch_mlir_fixup.kernels.code import Code, Value, ceil_div, maximum, minimum, select, vector
from torch_mlir_fixup.kernels.functions import nearest_whole, sigmoid, tanh
from torch_mlir_fixup.kernels.kernel import Kernel, Plan, Shape

Cell = Literal["lstm", "gru", "gru_reset_first", "rnn", "quantized_lstm"]
GATES = {"lstm": 4, "quantized_lstm": 4, "gru": 3, "gru_reset_first": 3, "rnn": 1}
# Behind its steps, the result has planes for the hidden state, for the memory, and for scratch.
MORE_PLANES = 3
_HIDDEN, _MEMORY, _SCRATCH = range(MORE_PLANES)
# Four gates of so many rows fill the registers.
_ROWS_AT_ONCE = 3


@dataclass(frozen=True)
class Recurrence(Kernel):
    """The result is [steps + MORE_PLANES, directions, batch, units].

    The operands are the projected inputs [steps, batch, directions, gates * units], the weights
    [directions, panels, gates, units, lanes], the first states [1 or 2, directions, batch, units], the
    lengths if it has any, and for a GRU the bias of its recalled state [directions, units].

    A quantised LSTM rounds its hidden state to bytes, in one range for the whole batch. Its weights are bytes
    [directions, panels, gates, units / 2, lanes * 2], and its last operand their scales and zero points
    [2, directions, gates * units].
    """

    cell: Cell
    units: int
    runs_backwards: tuple[bool, ...]
    has_lengths: bool

    @property
    def pairs(self) -> Tile:
        return self.machine.tile_for(self.machine.lanes, ("si16",))

    def plan(self, code: Code, shapes: list[Shape]) -> Plan:
        steps, batch, directions, _ = shapes[0]
        rows = maximum(batch, 1) if self.cell == "quantized_lstm" else code.constant(_ROWS_AT_ONCE)
        return Plan(tasks=directions * ceil_div(batch, rows), steps=steps, batch=batch, rows=rows)

    def run(self, code: Code, task: Value, plan: Plan, buffers: list[Buffer]) -> None:
        directions = len(self.runs_backwards)
        direction, first = task % directions, task // directions * plan.rows
        end = minimum(first + plan.rows, plan.batch)
        rows = _Rows(self, code, plan, buffers, direction, first, end)
        rows.start()
        is_backwards = select(direction.equals(0), int(self.runs_backwards[0]), int(self.runs_backwards[-1]))
        for step in code.range(0, plan.steps):
            time = select(is_backwards > 0, plan.steps - 1 - step, step)
            scale = rows.quantize() if self.cell == "quantized_lstm" else None
            for row in code.range(first, end, _ROWS_AT_ONCE):
                some = _Rows(self, code, plan, buffers, direction, row, minimum(row + _ROWS_AT_ONCE, end))
                some.step(time, scale)


class _Rows:
    """The code for some rows of one direction."""

    def __init__(
        self,
        kernel: Recurrence,
        code: Code,
        plan: Plan,
        buffers: list[Buffer],
        direction: Value,
        first: Value,
        end: Value,
    ) -> None:
        self._kernel, self._code, self._plan, self._buffers = kernel, code, plan, buffers
        self._direction, self._first, self._end = direction, first, end
        self._lanes, self._directions = kernel.machine.lanes, len(kernel.runs_backwards)

    def start(self) -> None:
        code, kernel, plan = self._code, self._kernel, self._plan
        for row in code.range(self._first, self._end):
            for unit in code.range(0, kernel.units, self._lanes):
                for plane in (_HIDDEN, _MEMORY)[: 2 if kernel.cell.endswith("lstm") else 1]:
                    given = self._load(self._buffers[2], self._place(code.constant(plane), row), unit)
                    self._write(plan.steps + plane, row, unit, given)

    def quantize(self) -> Value:
        """Writes the hidden state's bytes less their zero point to the scratch plane. Returns their scale.

        Each word there holds two neighbours, so a row fills half of its place.
        """
        code, lanes, steps, result = self._code, self._lanes, self._plan.steps, self._buffers[-1]
        source, units = self._place(steps + _HIDDEN, self._first), self._kernel.units
        count = (self._end - self._first) * units

        def widen(at: Value, ends: list[Value]) -> list[Value]:
            hidden = result.load_some(source + at, lanes, count - at)
            return [minimum(ends[0], hidden), maximum(ends[1], hidden)]

        lows, highs = code.fold(0, count, lanes, [code.constant(0, vector(lanes))] * 2, widen)
        low, high = lows.folded(minimum).spread(lanes), highs.folded(maximum).spread(lanes)
        scale = select(high.equals(low), 1, (high - low) / 255)
        zero = nearest_whole(minimum(maximum(0 - low / scale, 0), 255))
        for row in code.range(self._first, self._end):
            for unit in code.range(0, units, lanes):
                byte = nearest_whole(self._read(steps + _HIDDEN, row, unit) / scale) + zero
                centred = select(byte >= 0, minimum(byte, 255), 0) - zero
                # IREE rejects its own IR for a bitcast behind a truncation, so shifts make the words.
                whole = centred.convert("fptosi", "i32")
                even, odd = (whole.lanes_at(range(first, lanes, 2)) for first in (0, 1))
                words = ((even & 0xFFFF) | (odd << 16)).convert("bitcast", "f32")
                result.store_some(self._place(steps + _SCRATCH, row) + unit // 2, words, (units - unit) // 2)
        return scale

    def step(self, time: Value, scale: Value | None) -> None:
        code, cell, hidden = self._code, self._kernel.cell, self._plan.steps + _HIDDEN
        if cell == "gru_reset_first":
            self._feed_back(time, range(2), _HIDDEN, self._gru_gates)
            self._feed_back(time, range(2, 3), _SCRATCH, self._gru_candidate)
        elif scale:
            self._feed_back_bytes(time, scale)
        else:
            finish = {"lstm": self._lstm, "gru": self._gru, "rnn": self._rnn}[cell]
            self._feed_back(time, range(GATES[cell]), _HIDDEN, finish)
        for row in code.range(self._first, self._end):
            for unit in code.range(0, self._kernel.units, self._lanes):
                with code.when(self._is_live(time, row)):
                    self._write(hidden, row, unit, self._read(time, row, unit))
                with code.otherwise():
                    self._write(time, row, unit, code.constant(0, vector(self._lanes)))

    def _feed_back(
        self,
        time: Value,
        gates: range,
        plane: int,
        finish: Callable[[Value, Value, Value, list[Value]], None],
    ) -> None:
        """Multiplies a plane with the weights of these gates, a vector of units at a time."""
        code, lanes, units = self._code, self._lanes, self._kernel.units
        weights, result, count = self._buffers[1], self._buffers[-1], self._end - self._first
        tile = Buffer.on_the_stack(code, _ROWS_AT_ONCE * len(gates) * lanes)

        def multiply(panel: Value, starts: list[Value]) -> list[Value]:
            def step(depth: Value, sums: list[Value]) -> list[Value]:
                factors = [weights.load(panel + (gate * units + depth) * lanes, lanes) for gate in gates]
                pairs = [(result[start + depth], factor) for start in starts for factor in factors]
                return [total.plus_product(*pair) for total, pair in zip(sums, pairs)]

            empty = [code.constant(0, vector(lanes))] * (len(starts) * len(gates))
            return tiles.along_the_depth(code, code.constant(units), empty, step)

        for unit in code.range(0, units, lanes):
            panel = (self._direction * (units + -units % lanes) + unit) * (GATES[self._kernel.cell] * units)
            for known in range(1, _ROWS_AT_ONCE + 1):
                with code.when(count.equals(known)):
                    starts = [
                        self._place(self._plan.steps + plane, self._first + row) for row in range(known)
                    ]
                    tiles.keep(tile, multiply(panel, starts))
            for row in code.range(0, count):
                sums = [tile.load((row * len(gates) + index) * lanes, lanes) for index in range(len(gates))]
                finish(time, self._first + row, unit, sums)

    def _feed_back_bytes(self, time: Value, scale: Value) -> None:
        """A fifth sum, with weights of 1, gives the share of the weights' zero points."""
        code, lanes, units, gates = self._code, self._lanes, self._kernel.units, range(4)
        weights, parameters, result = self._buffers[1], *self._buffers[-2:]
        tile, ones = self._kernel.pairs, code.constant(1, vector(2 * lanes, "i8"))
        for unit in code.range(0, units, lanes):
            panel = (self._direction * (units + -units % lanes) + unit) * (4 * units)
            for row in code.range(self._first, self._end):
                start = self._place(self._plan.steps + _SCRATCH, row)

                def step(
                    pair: Value, sums: list[Value], panel: Value = panel, start: Value = start
                ) -> list[Value]:
                    word = result[start + pair].convert("bitcast", "i32")
                    factors = [
                        weights.load(panel + (gate * units + 2 * pair) * lanes, 2 * lanes) for gate in gates
                    ]
                    return [
                        instructions.plus_products(tile, lanes, [total], [word], factor)[0]
                        for total, factor in zip(sums, [*factors, ones])
                    ]

                *sums, total = code.fold(0, units // 2, 1, [code.constant(0, vector(lanes, "i32"))] * 5, step)
                for gate in gates:
                    own = (self._direction * 4 + gate) * units
                    factor, zero = (
                        self._load(parameters, own + part * self._directions * 4 * units, unit)
                        for part in (0, 1)
                    )
                    exact = sums[gate] - total * zero.convert("fptosi", "i32")
                    sums[gate] = exact.convert("sitofp", "f32") * (factor * scale)
                self._lstm(time, row, unit, sums)

    def _lstm(self, time: Value, row: Value, unit: Value, sums: list[Value]) -> None:
        keep_in, let_out, forget, new = (
            total + self._input(time, row, gate, unit) for gate, total in enumerate(sums)
        )
        plane = self._plan.steps + _MEMORY
        before = self._read(plane, row, unit)
        memory = sigmoid(forget) * before + sigmoid(keep_in) * tanh(new)
        self._write(plane, row, unit, select(self._is_live(time, row), memory, before))
        self._write(time, row, unit, sigmoid(let_out) * tanh(memory))

    def _rnn(self, time: Value, row: Value, unit: Value, sums: list[Value]) -> None:
        self._write(time, row, unit, tanh(sums[0] + self._input(time, row, 0, unit)))

    def _gru(self, time: Value, row: Value, unit: Value, sums: list[Value]) -> None:
        update, reset = (sigmoid(sums[gate] + self._input(time, row, gate, unit)) for gate in range(2))
        self._blend(time, row, unit, update, reset * (sums[2] + self._recall_bias(unit)))

    def _gru_gates(self, time: Value, row: Value, unit: Value, sums: list[Value]) -> None:
        update, reset = (sigmoid(sums[gate] + self._input(time, row, gate, unit)) for gate in range(2))
        steps = self._plan.steps
        self._write(steps + _MEMORY, row, unit, update)
        self._write(steps + _SCRATCH, row, unit, reset * self._read(steps + _HIDDEN, row, unit))

    def _gru_candidate(self, time: Value, row: Value, unit: Value, sums: list[Value]) -> None:
        update = self._read(self._plan.steps + _MEMORY, row, unit)
        self._blend(time, row, unit, update, sums[0] + self._recall_bias(unit))

    def _blend(self, time: Value, row: Value, unit: Value, update: Value, recalled: Value) -> None:
        hidden = self._read(self._plan.steps + _HIDDEN, row, unit)
        candidate = tanh(self._input(time, row, 2, unit) + recalled)
        self._write(time, row, unit, (1 - update) * candidate + update * hidden)

    def _is_live(self, time: Value, row: Value) -> Value:
        length = self._plan.steps
        if self._kernel.has_lengths:
            length = self._buffers[3][row].convert("index_cast", "index")
        is_live: Value = time < length
        return is_live

    def _recall_bias(self, unit: Value) -> Value:
        return self._load(self._buffers[-2], self._direction * self._kernel.units, unit)

    def _input(self, time: Value, row: Value, gate: int, unit: Value) -> Value:
        own = (time * self._plan.batch + row) * self._directions + self._direction
        return self._load(
            self._buffers[0], (own * GATES[self._kernel.cell] + gate) * self._kernel.units, unit
        )

    def _place(self, plane: Value, row: Value) -> Value:
        own_row: Value = (plane * self._directions + self._direction) * self._plan.batch + row
        return own_row * self._kernel.units

    def _load(self, buffer: Buffer, start: Value, unit: Value) -> Value:
        return buffer.load_some(start + unit, self._lanes, self._kernel.units - unit)

    def _read(self, plane: Value, row: Value, unit: Value) -> Value:
        return self._load(self._buffers[-1], self._place(plane, row), unit)

    def _write(self, plane: Value, row: Value, unit: Value, value: Value) -> None:
        self._buffers[-1].store_some(self._place(plane, row) + unit, value, self._kernel.units - unit)
