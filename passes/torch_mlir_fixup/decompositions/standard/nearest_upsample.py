"""Nearest-neighbour interpolation as the `index_select` of the rows that PyTorch picks."""

from __future__ import annotations

import numpy as np

from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.decompositions import decomposes, require
from torch_mlir_fixup.ir.constants import Constant
from torch_mlir_fixup.ir.types import TensorType


@decomposes(
    "torch.aten.__interpolate.size_list_scale_list",
    because="the TOSA and StableHLO pipelines reject nearest interpolation",
)
def nearest_upsample(x: Tensor, _: Tensor, scales: Tensor | None, mode: object, *__: object) -> Tensor:
    build, result = current().build, x.value
    before, after = result.tensor.static_shape or (), current().node.results[0].tensor.static_shape or ()
    require(isinstance(mode, str) and mode == "nearest", "it mixes rows")
    require(before and after and scales is None, "it has dynamic sizes or scale factors")
    for axis in range(2, len(before)):
        # PyTorch computes the positions in single precision.
        positions = np.arange(after[axis], dtype=np.float32) * (np.float32(before[axis]) / after[axis])
        picks = Constant.of_array(np.minimum(positions.astype(np.int64), before[axis] - 1))
        indices = build.torch("vtensor.literal", TensorType("si64", picks.shape), value=picks)
        type = TensorType(x.dtype, after[: axis + 1] + before[axis + 1 :])
        result = build.torch("aten.index_select", type, result, axis, indices)
    return Tensor(result)
