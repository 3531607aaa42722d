"""torch-mlir's Gather ends in a reshape that `build/small_sizes.py` cannot reach. Ours does not."""

from __future__ import annotations

from torch_mlir_fixup.build.small_sizes import is_small
from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.decompositions import decomposes, require


@decomposes("Gather", because="IREE skips work behind it if a dynamic size of its indices has a small bound")
def flat_gather(data: Tensor, indices: Tensor, *, axis: int) -> Tensor:
    dynamic = [size for size in indices.dims if not isinstance(size, int)]
    require(len(dynamic) > 1, "its indices have at most one dynamic size")
    require(any(map(is_small, dynamic)), "no dynamic size of its indices has a small bound")
    return data.take(indices.flatten(), axis).split_axis(axis, *indices.shape)
