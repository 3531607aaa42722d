"""The TOSA and StableHLO pipelines reject a nearest-neighbour interpolation, but take `index_select`."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from torch_mlir_fixup.analysis.builder import Builder
from torch_mlir_fixup.ir.constants import Constant
from torch_mlir_fixup.ir.control import literal_of
from torch_mlir_fixup.ir.graph import Node, Value
from torch_mlir_fixup.ir.types import NONE, TensorType
from torch_mlir_fixup.passes.base import Unit, Workaround


@dataclass(frozen=True)
class NearestUpsample(Workaround):
    """Select the rows that PyTorch's `nearest` mode picks. Declines dynamic sizes and scale factors."""

    flag = "fixup-nearest-upsample"
    ops = ("torch.aten.__interpolate.size_list_scale_list",)

    def replace(self, unit: Unit, node: Node, build: Builder) -> list[Value] | None:
        result = node.operand(0)
        before, after = result.tensor.static_shape, node.results[0].tensor.static_shape
        if (
            not before
            or not after
            or node.operand(2).type != NONE
            or literal_of(node.operand(3)) != "nearest"
        ):
            return None
        for axis in range(2, len(before)):
            # PyTorch computes the positions in single precision.
            positions = np.arange(after[axis], dtype=np.float32) * (np.float32(before[axis]) / after[axis])
            picks = Constant.of_array(np.minimum(positions.astype(np.int64), before[axis] - 1))
            indices = build.torch("vtensor.literal", TensorType("si64", picks.shape), value=picks)
            type = TensorType(result.tensor.dtype, after[: axis + 1] + before[axis + 1 :])
            result = build.torch("aten.index_select", type, result, axis, indices)
        return [result]
