"""IREE stores the index in place of the update if a scatter has one of each and both are constant.

It merges the two scalars when it hoists them, with no error for integers. Two updates are not scalars.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from torch_mlir_fixup.analysis.builder import Builder
from torch_mlir_fixup.facts.dtypes import TO_ONNX
from torch_mlir_fixup.ir.graph import Node, Value
from torch_mlir_fixup.passes.base import Unit, Workaround

# Any other reduction may see the same update twice.
_NEUTRAL = {"add": -0.0, "mul": 1.0}


@dataclass(frozen=True)
class SingleScatter(Workaround):
    """Add a second update that changes nothing. Declines a scatter that may have more than one."""

    flag = "fixup-single-scatter"
    ops = ("onnx.ScatterElements", "onnx.ScatterND")

    def replace(self, unit: Unit, node: Node, build: Builder) -> list[Value] | None:
        data, indices, updates = map(node.operand, range(3))
        shape, dtype = updates.tensor.static_shape, updates.tensor.dtype
        is_one_tuple = node.kind == "onnx.ScatterND" and indices.tensor.rank == 1
        if not shape or set(shape) != {1} or not dtype or is_one_tuple:
            return None
        second, neutral = updates, _NEUTRAL.get(node.attrs.get("reduction", "none"))
        if neutral is not None:
            second = build.onnx("Cast", build.array(np.full(shape, neutral, np.float32)), to=TO_ONNX[dtype])
        axis = node.attrs.get("axis", 0)
        indices = build.onnx("Concat", indices, indices, axis=axis)
        updates = build.onnx("Concat", updates, second, axis=axis)
        return [build.onnx(node.kind.removeprefix("onnx."), data, indices, updates, **node.attrs)]
