"""Sums and positions of 16-bit floats, in 32 bits."""

from __future__ import annotations

from typing import Any

from torch_mlir_fixup.build.tensors import Tensor, emit
from torch_mlir_fixup.build.tracing import op_name
from torch_mlir_fixup.decompositions import decomposes, require

_HALF_PRECISION_SUMS = """ReduceSum ReduceMean ReduceL1 ReduceL2 ReduceSumSquare AveragePool GlobalAveragePool
    LogSoftmax CumSum LRN LpNormalization LpPool GlobalLpPool ReduceLogSum ReduceLogSumExp
    GridSample RoiAlign DeformConv DFT STFT"""


@decomposes(
    *_HALF_PRECISION_SUMS.split(), because="torch-mlir would sum up, or compute positions, in 16 bits"
)
def half_precision_sum(x: Tensor, *rest: Tensor | None, **attrs: Any) -> Tensor:
    require(x.dtype in ("f16", "bf16"), "it is not of 16-bit floats")
    rest = tuple(y.to("f32") if y is not None and y.dtype == x.dtype else y for y in rest)
    return emit(op_name(), x.to("f32"), *rest, **attrs)[0].to(x.dtype)
