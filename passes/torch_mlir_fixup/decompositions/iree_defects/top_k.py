"""TopK without IREE's sort."""

from __future__ import annotations

import numpy as np

from torch_mlir_fixup.build.arrays import maximum, number
from torch_mlir_fixup.build.conditions import check_operands
from torch_mlir_fixup.build.ordering import best_first
from torch_mlir_fixup.build.tensors import Tensor, product
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.decompositions import decomposes, op
from torch_mlir_fixup.facts.dtypes import INTEGER_RANGES


@decomposes("TopK", because="IREE sorts in quadratic time on the stack, and can overflow it")
def top_k(x: Tensor, k: Tensor, *, axis: int, largest: int, sorted: int) -> tuple[Tensor, Tensor]:
    count = maximum(number(k), 0)
    declared = current().node.results[0].tensor.shape
    if declared and isinstance(declared[axis], int):
        count = declared[axis]
    check_operands(count <= x.size(axis), "k must not exceed the size of its axis")
    last = x.move_axis(axis, -1)
    rows = last.reshape(product(last.shape[:-1]), last.size(-1))
    found = best_first(_keys(rows, bool(largest)), count)
    values = op.GatherElements(rows, found, axis=1)
    values, found = (y.reshape(*last.shape[:-1], count).move_axis(-1, axis) for y in (values, found))
    return values, found


def _keys(x: Tensor, largest: bool) -> Tensor:
    """An order with no ties to NaN, in which the wanted elements are the largest."""
    if x.is_integer:
        return x if largest else INTEGER_RANGES[x.dtype][0] + INTEGER_RANGES[x.dtype][1] - x
    if largest:
        return op.Where(op.IsNaN(x), np.inf, x)
    return op.Where(op.IsNaN(x), -np.inf, x * -1)
