"""A product of bytes in float32, in pieces of the depth so short that each sum is exact."""

from __future__ import annotations

from torch_mlir_fixup.build.arrays import pad
from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.decompositions import decomposes, require
from torch_mlir_fixup.decompositions.standard.quantization import by_row, centred

# 256 * 255**2 is below 2**24.
_PIECE = 256


@decomposes("MatMulInteger", because="IREE cannot split a product of integers with dynamic sizes for a GPU")
def byte_product(a: Tensor, b: Tensor, a_zero: Tensor | None, b_zero: Tensor | None) -> Tensor:
    require(not a.is_static and a.rank > 1, "its sizes are static")
    depth = b.static_size(0) or 0
    require(b.rank == 2 and b.is_static and depth, "its right operand is no static matrix")
    rows, weights = centred(a, by_row(a_zero)).to("f32"), centred(b, b_zero).to("f32")
    if depth <= _PIECE:
        return (rows @ weights).to("si32")
    pieces, missing = -(-depth // _PIECE), (0, -depth % _PIECE)
    rows = pad(rows.flatten(0, -2), {1: missing}).split_axis(1, pieces, _PIECE).move_axis(1, 0)
    sums = (rows @ pad(weights, {0: missing}).split_axis(0, pieces, _PIECE)).to("si32")
    return sums.sum(0).reshape(*a.shape[:-1], b.size(1))
