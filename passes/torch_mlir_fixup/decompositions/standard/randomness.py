"""Ops that draw random numbers. Their distribution is the original's, and their draws are not."""

from __future__ import annotations

from torch_mlir_fixup.build.arrays import full
from torch_mlir_fixup.build.tensors import Tensor, tensor
from torch_mlir_fixup.decompositions import decomposes, op
from torch_mlir_fixup.facts.dtypes import FROM_ONNX


@decomposes("Multinomial", because="torch-mlir takes its logarithms for probabilities")
def multinomial(x: Tensor, *, dtype: int, sample_size: int, seed: float | None = None) -> Tensor:
    running = op.CumSum(op.Softmax(x.to("f32"), axis=1), 1)
    draws = op.RandomUniformLike(full([x.size(0), sample_size], 0, "f32"), seed=seed)
    passed = (running[:, None, :] <= draws[:, :, None] * running[:, -1, None, None]).to("si64").sum(2)
    return op.Min(passed, x.size(1) - 1).to(FROM_ONNX[dtype])


@decomposes("Dropout", because="torch-mlir cannot lower this form, or gives it a mask of ones")
def dropout(
    x: Tensor, ratio: Tensor | None, training: Tensor | None, *, seed: int | None = None
) -> tuple[Tensor, Tensor]:
    if training is None or (training.constant is not None and not training.constant):
        return x, full(x.shape, 1, "i1")
    share = op.Where(training.reshape(), tensor(0.5) if ratio is None else ratio.reshape().to("f32"), 0)
    is_kept = op.RandomUniformLike(x.to("f32"), seed=seed) >= share
    return op.Where(is_kept, x / (1 - share).to(x.dtype), 0), is_kept
