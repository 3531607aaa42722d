"""Operands with a size that is always 0, as a cache has after `--dim past=0`."""

from __future__ import annotations

from torch_mlir_fixup.build.arrays import full
from torch_mlir_fixup.build.stretching import broadcast_shape
from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.decompositions import decomposes, require


@decomposes("MatMul", because="IREE's compiler divides by 0 on a product with a static size of 0")
def empty_product(a: Tensor, b: Tensor) -> Tensor:
    """Either the sums have no terms, or the result has no elements."""
    require(0 in (*a.dims, *b.dims), "its operands may have elements")
    rows = [a.size(-2)] if a.rank > 1 else []
    columns = [b.size(-1)] if b.rank > 1 else []
    return full([*broadcast_shape([a, b], last_axis=-3), *rows, *columns], 0, a.dtype)


@decomposes("Reshape", because="torch-mlir fails on a Reshape of static sizes without elements")
def reshape_of_nothing(x: Tensor, target: Tensor, *, allowzero: int = 0) -> Tensor:
    require(x.is_static and 0 in x.dims, "its operand may have elements")
    require(target.constant is not None, "its target comes at run time")
    [result] = current().node.results
    sizes = result.tensor.static_shape or ()
    require(0 in sizes and result not in current().context.findings.doubtful, "its target does not fit")
    return x if sizes == x.dims else full(sizes, 0, x.dtype)
