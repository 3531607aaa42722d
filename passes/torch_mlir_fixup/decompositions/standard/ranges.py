"""Range, with its length computed in the open."""

from __future__ import annotations

import numpy as np

from torch_mlir_fixup.build.arrays import arange, number
from torch_mlir_fixup.build.conditions import check_operands
from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.decompositions import decomposes, op, require


@decomposes("Range", because="torch-mlir gives an empty range a negative length, and lacks 16-bit floats")
def general_range(start: Tensor, limit: Tensor, step: Tensor, *, stash_type: int = 1) -> Tensor:
    require(not start.is_integer or step.constant is None, "it counts in constant whole steps")
    dtype = "si64"
    if not start.is_integer:
        dtype = "f64" if start.dtype == "f64" else "f32"
    first, last, stride = (x.reshape().to(dtype) for x in (start, limit, step))
    check_operands(stride != 0, "its step must not be 0")
    if start.is_integer:
        count = -((first - last) // op.Where(stride == 0, 1, stride))
    else:
        # onnxruntime divides in float64, for which IREE has no Ceil on every processor.
        quotient = (last - first).to("f64") / stride.to("f64")
        is_finite = abs(quotient) < np.inf
        check_operands(is_finite, "its length must be finite")
        quotient = op.Where(is_finite & (quotient > 0), quotient, 0)
        count = quotient.to("si64") + (quotient > quotient.to("si64").to("f64")).to("si64")
    known = current().node.results[0].tensor.static_shape
    steps = arange(known[0] if known else number(op.Max(count, 0)), dtype)
    return (first + steps * stride).to(start.dtype)
