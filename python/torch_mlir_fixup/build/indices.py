"""Indices that come from the model's data, made safe to use."""

from __future__ import annotations

from torch_mlir_fixup.build.arrays import maximum
from torch_mlir_fixup.build.conditions import always_holds, check_data, check_operands
from torch_mlir_fixup.build.tensors import Size, Tensor, is_never_negative, op, product
from torch_mlir_fixup.build.tracing import current


def checked_indices(indices: Tensor, size: Size, requirement: str, from_the_end: bool = False) -> Tensor:
    """`indices` as int64 from 0 to `size - 1`. If one was out of range, the run fails with `requirement`.

    With `from_the_end`, a negative index counts backwards.
    """
    indices = indices.to("si64")
    wrapped = indices
    if from_the_end and not is_never_negative(indices):
        wrapped = op.Where(indices < 0, indices + size, indices)
    # A check of the given indices spares our kernels a copy, but IREE rejects it for some GPUs.
    if wrapped is not indices and current().context.has_kernels:
        is_in_range = (indices >= 0 - size) & (indices < size)
    else:
        is_in_range = (wrapped >= 0) & (wrapped < size)
    if always_holds(is_in_range):
        return wrapped
    if isinstance(size, int) or not size.rank:
        # No clamp helps where there is nothing to read.
        check_operands((size > 0) | (product(indices.shape) <= 0), requirement)
    check_data(is_in_range, requirement)
    return op.Max(op.Min(wrapped, maximum(size - 1, 0)), 0)
