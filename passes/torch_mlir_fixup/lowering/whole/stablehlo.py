"""Control flow, scalars and run-time slices in StableHLO."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from torch_mlir_fixup.ir.graph import Value
from torch_mlir_fixup.ir.types import TensorType
from torch_mlir_fixup.lowering.whole.dialect import Dialect, Region, Shape, dtype_of, shape_of

_BINARY = {
    "add": "add",
    "sub": "subtract",
    "mul": "multiply",
    "div": "divide",
    "min": "minimum",
    "max": "maximum",
    "and": "and",
    "or": "or",
}
_YIELD = "stablehlo.return"


def _array(numbers: Iterable[int]) -> str:
    listed = ", ".join(map(str, numbers))
    return f"array<i64: {listed}>" if listed else "array<i64>"


class StableHlo(Dialect):
    name, constant_op, constant_attribute = "stablehlo", "constant", "value"

    def binary(self, name: str, a: Value, b: Value) -> Value:
        return self.add(_BINARY[name], a.type, a, b)

    def compare(self, name: str, a: Value, b: Value) -> Value:
        direction = f"#stablehlo<comparison_direction {name.upper()}>"
        return self.add("compare", TensorType("i1", shape_of(a)), a, b, comparison_direction=direction)

    def select(self, condition: Value, a: Value, b: Value) -> Value:
        return self.add("select", a.type, condition, a, b)

    def convert(self, value: Value, dtype: str) -> Value:
        if dtype_of(value) == dtype:
            return value
        return self.add("convert", TensorType(dtype, shape_of(value)), value)

    def reshape(self, value: Value, shape: Shape) -> Value:
        if shape_of(value) == shape:
            return value
        return self.add("reshape", TensorType(dtype_of(value), shape), value)

    def broadcast(self, value: Value, shape: Shape) -> Value:
        if shape_of(value) == shape:
            return value
        axes = _array(range(len(shape) - len(shape_of(value)), len(shape)))
        return self.add(
            "broadcast_in_dim", TensorType(dtype_of(value), shape), value, broadcast_dimensions=axes
        )

    def read_slice(self, value: Value, axis: int, start: Value, length: int) -> Value:
        sizes = list(shape_of(value))
        sizes[axis] = length
        type, starts = TensorType(dtype_of(value), tuple(sizes)), self._starts(value, axis, start)
        return self.add("dynamic_slice", type, value, *starts, slice_sizes=_array(sizes))

    def write_slice(self, value: Value, axis: int, start: Value, update: Value) -> Value:
        return self.add("dynamic_update_slice", value.type, value, update, *self._starts(value, axis, start))

    def _starts(self, value: Value, axis: int, start: Value) -> list[Value]:
        starts = [self.constant(np.int64(0), "si64")] * len(shape_of(value))
        starts[axis] = start
        return starts

    def branch(self, condition: Value, then_region: Region, else_region: Region) -> list[Value]:
        blocks = [self.block([], region, _YIELD) for region in (then_region, else_region)]
        return self.add_with_regions("if", [value.type for value in blocks[0].outputs], [condition], blocks)

    def repeat(self, initial: list[Value], goes_on: Region, body: Region) -> list[Value]:
        types = [value.type for value in initial]
        blocks = [self.block(types, region, _YIELD) for region in (goes_on, body)]
        return self.add_with_regions("while", types, initial, blocks)

    def why_invalid(self, module: Any) -> str | None:
        """StableHLO has no rules beyond those that MLIR's verifier holds it to."""
        return None
