"""IREE can store a scatter's indices in place of its updates if both are constant, with no error.

It hoists one op that yields both, and then takes the two results for the same global. Indices that read
the data are not hoisted.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from torch_mlir_fixup.analysis.builder import Builder
from torch_mlir_fixup.facts.dtypes import TO_ONNX
from torch_mlir_fixup.ir.graph import Block, Node, Value
from torch_mlir_fixup.passes.base import Pattern, Unit, Workaround


@dataclass(frozen=True)
class ConstantScatter(Workaround):
    """Add a 0 that is made from the data to the indices. Declines unless only the data comes at run time."""

    flag = "fixup-constant-scatter"
    ops = ("onnx.ScatterElements", "onnx.ScatterND")

    def pattern_for(self, unit: Unit) -> Pattern:
        constants = _constants(unit.function.body)

        def replace(node: Node, build: Builder) -> list[Value] | None:
            data, indices, updates = map(node.operand, range(3))
            if data in constants or not constants.issuperset((indices, updates)):
                return None
            # Without an update, the data may be empty.
            shape = updates.tensor.static_shape
            if shape is None or 0 in shape or data.tensor.rank is None or indices.tensor.dtype is None:
                return None
            zero = build.onnx("Cast", _never(build, data), to=TO_ONNX[indices.tensor.dtype])
            moved = build.onnx("Add", indices, zero)
            return [build.onnx(node.kind.removeprefix("onnx."), data, moved, updates, **node.attrs)]

        return replace


def _constants(body: Block) -> set[Value]:
    found: set[Value] = set()
    for node in body.walk():
        reads_constants = not node.blocks and found.issuperset(filter(None, node.operands))
        found.update(value for value in node.results if reads_constants or value.tensor.constant is not None)
    return found


def _never(build: Builder, data: Value) -> Value:
    """False, in a form that IREE does not fold. Data that takes an update has a first element."""
    for _ in range(data.tensor.rank or 0):
        data = build.onnx("Gather", data, 0)
    first, zero = build.onnx("Cast", data, to=TO_ONNX["f32"]), build.array(np.zeros((), np.float32))
    return build.onnx("And", build.onnx("Less", first, zero), build.onnx("Greater", first, zero))
