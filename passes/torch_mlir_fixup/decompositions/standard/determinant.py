"""Det by Gaussian elimination, with the largest entry of each column as its pivot."""

from __future__ import annotations

import numpy as np

from torch_mlir_fixup.build.arrays import arange
from torch_mlir_fixup.build.tensors import Tensor, product, tensor
from torch_mlir_fixup.decompositions import decomposes, op, scan


@decomposes("Det", because="torch-mlir chooses no pivot, and divides by zero")
def determinant(x: Tensor) -> Tensor:
    size = x.size(-1)
    matrices = x.reshape(product(x.shape[:-2]), size, size)
    rows = arange(size)

    def step(column: Tensor, state: tuple[Tensor, Tensor]) -> tuple[tuple[Tensor, Tensor], None]:
        left, so_far = state
        best = op.ArgMax(op.Where(rows >= column, abs(left.take(column, 2)), -1), axis=1)
        order = op.Where(rows == column, best, op.Where(rows == best, column, rows))
        left = op.GatherElements(left, order[:, :, None].expand(1, 1, size), axis=1)
        pivot_row = left.take(column, 1)
        pivot = pivot_row.take(column, 1)
        factors = op.Where((rows > column) & (pivot != 0)[:, None], left.take(column, 2) / pivot[:, None], 0)
        left = left - factors[:, :, None] * pivot_row[:, None]
        return (left, so_far * op.Where(best[:, 0] == column, pivot, 0 - pivot)), None

    # A pivot of 0 would hide a NaN.
    first = op.Where(op.IsNaN(matrices).to("si64").sum([1, 2]) > 0, np.nan, tensor(1, x.dtype))
    (_, result), _ = scan(step, (matrices, first), trips=size)
    determinants: Tensor = result.reshape(*x.shape[:-2])
    return determinants
