"""A copy of a tensor with some rows changed, one after the other."""

from __future__ import annotations

from dataclasses import dataclass

from torch_mlir_fixup.kernels.buffers import Buffer, count_of
from torch_mlir_fixup.kernels.code import Code, Value, maximum, minimum, select
from torch_mlir_fixup.kernels.copies import Mover
from torch_mlir_fixup.kernels.kernel import Plan, Shape


@dataclass(frozen=True)
class Scatter(Mover):
    """The first `axes` of the data count its rows. Then come the numbers of some, and their updates."""

    reduction: str
    axes: int

    def plan(self, code: Code, shapes: list[Shape]) -> Plan:
        rows, length = count_of(shapes[0][: self.axes], code), count_of(shapes[0][self.axes :], code)
        updates = minimum(count_of(shapes[1], code), count_of(shapes[2], code) // maximum(length, 1))
        return Plan(tasks=code.constant(1), rows=rows, length=length, updates=select(rows > 0, updates, 0))

    def run(self, code: Code, task: Value, plan: Plan, buffers: list[Buffer]) -> None:
        (data, numbers, updates, result), zero, width = buffers, code.constant(0), self.machine.lanes
        self.copy(data, zero, result, zero, plan.rows * plan.length)
        whole = plan.length - plan.length % width
        for update in code.range(0, plan.updates):
            # The check of the indices may come later, so any number must be safe here.
            row = maximum(minimum(numbers[update].convert("index_cast", "index"), plan.rows - 1), 0)
            start, place = update * plan.length, row * plan.length
            for at in code.range(0, whole, width):
                result[place + at] = self._combined(
                    result.load(place + at, width), updates.load(start + at, width)
                )
            for at in code.range(whole, plan.length):
                result[place + at] = self._combined(result[place + at], updates[start + at])

    def _combined(self, old: Value, new: Value) -> Value:
        if self.reduction == "none":
            return new
        return old + new if self.reduction == "add" else old * new
