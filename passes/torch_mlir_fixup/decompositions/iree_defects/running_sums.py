"""A CumSum whose sums IREE cannot hold on the stack."""

from __future__ import annotations

import math

from torch_mlir_fixup.build.tensors import Tensor, product
from torch_mlir_fixup.decompositions import decomposes, op, require

# IREE keeps a sum for each element of a tile, which has up to this length along each of the other axes.
_TILE = 64
_MOST_SUMS = 1024


@decomposes("CumSum", because="IREE keeps a tile of sums on the stack, which grows with each further axis")
def cumulative_rows(x: Tensor, axis: Tensor, *, exclusive: int, reverse: int) -> Tensor:
    require(axis.constant is not None and axis.constant.size == 1, "only a run tells its axis")
    assert axis.constant is not None
    last = x.move_axis(int(axis.constant.item()), -1)
    tile = [min(dim, _TILE) if isinstance(dim, int) else _TILE for dim in last.dims[:-1]]
    require(math.prod(tile) > _MOST_SUMS, "its sums fit on the stack")
    rows = last.reshape(product(last.shape[:-1]), last.size(-1))
    sums = op.CumSum(rows, 1, exclusive=exclusive, reverse=reverse)
    return sums.reshape(*last.shape).move_axis(-1, int(axis.constant.item()))
