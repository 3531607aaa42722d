"""A 0 in the target of a Reshape copies a size. Where that size is 0 too, `allowzero` means the same."""

from __future__ import annotations

from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.decompositions import decomposes, op, require
from torch_mlir_fixup.facts.dims import bounds


@decomposes("Reshape", because="torch-mlir fails on a Reshape of an empty tensor to its own sizes")
def empty_reshape(x: Tensor, target: Tensor, *, allowzero: int = 0) -> Tensor:
    require(not allowzero, "it takes a 0 as a size already")
    [result] = current().node.results
    require(not Tensor(result).is_static, "its sizes are static")
    require(result not in current().around.findings.doubtful, "its sizes are only declared")
    sizes = tuple(target.value.tensor.integers or ())
    require(result.tensor.shape == sizes, "its target may hold -1, or copy another size")
    may_be_zero = [axis for axis, size in enumerate(sizes) if bounds(size)[0] <= 0]
    require(may_be_zero and max(may_be_zero) < x.rank, "its target holds no 0")
    return op.Reshape(x, target, allowzero=1)
