"""Ops that mark positions: OneHot, EyeLike and Trilu."""

from __future__ import annotations

from torch_mlir_fixup.build.arrays import arange
from torch_mlir_fixup.build.tensors import Tensor, tensor
from torch_mlir_fixup.decompositions import decomposes, op, require
from torch_mlir_fixup.facts.dims import MAX_SIZE
from torch_mlir_fixup.facts.dtypes import FROM_ONNX


@decomposes("OneHot", because="torch-mlir does not cut the fractions off first, as onnxruntime does")
def one_hot(indices: Tensor, depth: Tensor, values: Tensor, *, axis: int) -> Tensor:
    require(not (indices.is_integer and depth.is_integer), "its indices and its depth are integers")
    return op.OneHot(indices.to("si64"), depth.to("si64"), values, axis=axis)


@decomposes("EyeLike", because="torch-mlir fails on dynamic sizes, and on a diagonal outside the matrix")
def eye_like(x: Tensor, *, k: int, dtype: int = 0) -> Tensor:
    rows, columns = x.static_size(0), x.static_size(1)
    require(not (rows and columns and -rows < k < columns), "its sizes are static, and hold its diagonal")
    is_on_it = arange(x.size(0))[:, None] + k == arange(x.size(1))
    return is_on_it.to(FROM_ONNX[dtype] if dtype else x.dtype)


@decomposes("Trilu", because="torch-mlir adds `k` to the row, which can overflow")
def far_diagonal(x: Tensor, k: Tensor | None = None, *, upper: int) -> Tensor:
    may_be_far = k is not None and (k.constant is None or (k.constant > MAX_SIZE).any())
    require(may_be_far, "its diagonal is near")
    return op.Trilu(x, op.Min(k, tensor(MAX_SIZE, "si64")), upper=upper)
