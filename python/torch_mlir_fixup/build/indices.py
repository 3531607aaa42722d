"""Indices that come from the model's data, made safe to use."""

from __future__ import annotations

from torch_mlir_fixup.build.arrays import maximum
from torch_mlir_fixup.build.conditions import keep_error
from torch_mlir_fixup.build.tensors import Size, Tensor, op


def checked_indices(indices: Tensor, size: Size, requirement: str, from_the_end: bool = False) -> Tensor:
    """`indices` as int64 from 0 to `size - 1`. If one was out of range, the run fails with `requirement`.

    With `from_the_end`, a negative index counts backwards.
    """
    indices = indices.to("si64")
    if from_the_end:
        indices = op.Where(indices < 0, indices + size, indices)
    keep_error((indices >= 0) & (indices < size), requirement)
    return op.Max(op.Min(indices, maximum(size - 1, 0)), 0)
