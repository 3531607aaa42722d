"""Control flow, scalars and run-time slices in TOSA, with its extensions `controlflow` and `int64`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from torch_mlir import ir
from torch_mlir.passmanager import PassManager

from torch_mlir_fixup.facts.dtypes import INTEGER_RANGES
from torch_mlir_fixup.ir.edits import substitute
from torch_mlir_fixup.ir.graph import Block, Function, Node, Value
from torch_mlir_fixup.ir.mlir_reader import first_error
from torch_mlir_fixup.ir.types import OtherType, TensorType, Type
from torch_mlir_fixup.lowering.whole.dialect import (
    Dialect,
    NoForm,
    Region,
    Shape,
    dtype_of,
    is_float,
    shape_of,
)

_BINARY = {
    "add": "add",
    "sub": "sub",
    "min": "minimum",
    "max": "maximum",
    "and": "logical_and",
    "or": "logical_or",
    "div": "intdiv",
}
_SHORT_INTEGERS = ("i1", "si8", "ui8", "si16", "ui16")
_YIELD = "tosa.yield"
# No level: the limits on ranks and nesting are a device's, not the format's.
PROFILE = (
    "tosa-attach-target{specification_version=1.1.draft level=none profiles=pro_int,pro_fp "
    "extensions=controlflow,int64,int16,bf16}"
)
# The stock pipeline writes ops on types that no profile lists, such as a cast of int64 to float. It writes
# them into a fallback too, so they are no reason for one.
_VALIDATE = PROFILE + ",tosa-validate{allow-invalid-op-datatype-combinations=true}"


def _is_unsigned(value: Value) -> bool:
    return dtype_of(value).startswith("ui")


class Tosa(Dialect):
    name, constant_op, constant_attribute = "tosa", "const", "values"

    def binary(self, name: str, a: Value, b: Value) -> Value:
        if name in ("min", "max", "div") and _is_unsigned(a):
            wide = self.binary(name, self._without_sign(a), self._without_sign(b))
            return self.convert(wide, dtype_of(a))
        if name == "div" and is_float(dtype_of(a)):
            return self.binary("mul", a, self.add("reciprocal", b.type, b))
        if name == "mul":
            no_shift = self.constant(np.zeros(1, np.int8), "si8")
            return self.add("mul", a.type, a, b, no_shift)
        return self.add(_BINARY[name], a.type, a, b)

    def compare(self, name: str, a: Value, b: Value) -> Value:
        if _is_unsigned(a):
            a, b = self._without_sign(a), self._without_sign(b)
        elif dtype_of(a) in _SHORT_INTEGERS:
            a, b = self._cast(a, "si32"), self._cast(b, "si32")
        type = TensorType("i1", shape_of(a))
        if name in ("eq", "ne"):
            equal = self.add("equal", type, a, b)
            return equal if name == "eq" else self.add("logical_not", type, equal)
        if name in ("lt", "le"):
            a, b = b, a
        return self.add("greater" if name in ("lt", "gt") else "greater_equal", type, a, b)

    def select(self, condition: Value, a: Value, b: Value) -> Value:
        return self.add("select", a.type, condition, a, b)

    def convert(self, value: Value, dtype: str) -> Value:
        source = dtype_of(value)
        if source == dtype:
            return value
        if _is_unsigned(value):
            return self.convert(self._without_sign(value), dtype)
        if dtype == "i1":
            return self.compare("ne", value, self.number(0, value))
        if is_float(source) and not is_float(dtype):
            # TOSA's cast rounds to the nearest integer, and saturates at the bounds of a signed one.
            is_negative = self.compare("lt", value, self.number(0, value))
            whole = self.select(
                is_negative, self.add("ceil", value.type, value), self.add("floor", value.type, value)
            )
            wide = "si32" if dtype in (*_SHORT_INTEGERS, "si32") else "si64"
            return self.convert(self._cast(whole, wide), dtype)
        return self._cast(value, dtype)

    def _cast(self, value: Value, dtype: str) -> Value:
        """The specification casts int64 to and from narrower integers only by way of int32."""
        ends = {dtype_of(value), dtype}
        if "si64" in ends and not ends.isdisjoint(_SHORT_INTEGERS):
            value = self.add("cast", TensorType("si32", shape_of(value)), value)
        return self.add("cast", TensorType(dtype, shape_of(value)), value)

    def _without_sign(self, value: Value) -> Value:
        """An unsigned tensor in a wider type. TOSA's cast takes the highest bit for a sign."""
        if dtype_of(value) == "ui64":
            raise NoForm("TOSA has no type that holds a uint64")
        wide = self._cast(value, "si64" if dtype_of(value) == "ui32" else "si32")
        return self.add("bitwise_and", wide.type, wide, self.number(INTEGER_RANGES[dtype_of(value)][1], wide))

    def _shape(self, sizes: Sequence[int]) -> Value:
        listed = str(list(sizes)) if sizes else ""
        values = f"dense<{listed}> : tensor<{len(sizes)}xindex>"
        return self.add("const_shape", OtherType(f"!tosa.shape<{len(sizes)}>"), values=values)

    def reshape(self, value: Value, shape: Shape) -> Value:
        if shape_of(value) == shape:
            return value
        return self.add("reshape", TensorType(dtype_of(value), shape), value, self._shape(shape))

    def broadcast(self, value: Value, shape: Shape) -> Value:
        value = self.reshape(value, (1,) * (len(shape) - len(shape_of(value))) + shape_of(value))
        if shape_of(value) == shape:
            return value
        multiples = [wanted if size == 1 else 1 for size, wanted in zip(shape_of(value), shape)]
        return self.add("tile", TensorType(dtype_of(value), shape), value, self._shape(multiples))

    def read_slice(self, value: Value, axis: int, start: Value, length: int) -> Value:
        rows, shape = self._as_rows(value, axis), shape_of(value)
        outer, _, inner = shape_of(rows)
        type = TensorType(dtype_of(value), (outer, length, inner))
        picked = self.add("gather", type, rows, self._positions(start, outer, length))
        return self.reshape(picked, (*shape[:axis], length, *shape[axis + 1 :]))

    def write_slice(self, value: Value, axis: int, start: Value, update: Value) -> Value:
        rows, new_rows = self._as_rows(value, axis), self._as_rows(update, axis)
        outer, length, _ = shape_of(new_rows)
        written = self.add("scatter", rows.type, rows, self._positions(start, outer, length), new_rows)
        return self.reshape(written, shape_of(value))

    def _as_rows(self, value: Value, axis: int) -> Value:
        """Gather and scatter work on the middle one of three axes."""
        shape = shape_of(value)
        return self.reshape(value, (math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])))

    def _positions(self, start: Value, outer: int, length: int) -> Value:
        steps = self.constant(np.tile(np.arange(length, dtype=np.int32), (outer, 1)), "si32")
        return self.add("add", steps.type, self.reshape(self.convert(start, "si32"), (1, 1)), steps)

    def branch(self, condition: Value, then_region: Region, else_region: Region) -> list[Value]:
        blocks = [self.block([], region, _YIELD) for region in (then_region, else_region)]
        types = [value.type for value in blocks[0].outputs]
        return self._control_flow("cond_if", types, [condition, *_isolate(blocks)], blocks)

    def repeat(self, initial: list[Value], goes_on: Region, body: Region) -> list[Value]:
        blocks = [self.block([value.type for value in initial], region, _YIELD) for region in (goes_on, body)]
        operands = initial + _isolate(blocks)
        blocks[1].outputs += blocks[1].args[len(initial) :]
        results = self._control_flow("while_loop", [value.type for value in operands], operands, blocks)
        return results[: len(initial)]

    def _control_flow(
        self, op: str, types: Sequence[Type], operands: list[Value], blocks: list[Block]
    ) -> list[Value]:
        """MLIR's own `tosa-to-scf` fails on a loop in a loop, so an inner op gets a function of its own."""
        if self.depth == 1:
            return self.add_with_regions(op, types, operands, blocks)
        body = self.block(
            [value.type for value in operands],
            lambda args: self.add_with_regions(op, types, args, blocks),
            "func.return",
        )
        name = f"{self.function_name}.{op}.{len(self.helpers)}"
        self.helpers.append(Function(name, body, list(types), [], public=False))
        callee = {
            "callee": ir.FlatSymbolRefAttr.get(name, self.context),
            "no_inline": ir.UnitAttr.get(self.context),
        }
        self.nodes.append(Node("func.call", operands, map(Value, types), callee, like=self.like))
        return self.nodes[-1].results

    def why_invalid(self, module: Any) -> str | None:
        copy = module.operation.clone().operation
        try:
            PassManager.parse(f"builtin.module({_VALIDATE})", self.context).run(copy)
        except ir.MLIRError as error:
            return f"it would not be valid TOSA: {first_error(error)}"
        return None


def _isolate(blocks: list[Block]) -> list[Value]:
    """A TOSA region may read only its arguments. Adds one for each value from outside, and returns those."""
    captured: dict[Value, None] = {}
    for block in blocks:
        local = {*block.args, *(result for node in block.nodes for result in node.results)}
        reads = [value for node in block.nodes for value in node.operands if value] + block.outputs
        captured.update(dict.fromkeys(value for value in reads if value not in local))
    for block in blocks:
        args = {value: Value(value.type) for value in captured}
        substitute(block, args)
        block.args += args.values()
    return list(captured)
