"""Ops that only move elements, and that torch-mlir moves elsewhere."""

from __future__ import annotations

from torch_mlir_fixup.build.arrays import along, arange, clamp, full, maximum, numbers, pad
from torch_mlir_fixup.build.conditions import check_operands
from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.decompositions import decomposes, op, require


@decomposes("DepthToSpace", because="torch-mlir takes the CRD order for DCR")
def depth_to_space(x: Tensor, *, blocksize: int, mode: str) -> Tensor:
    require(mode == "CRD" or not x.is_static, "it has a plain form")
    batch, depth, height, width = x.shape
    channels = depth // blocksize**2
    if mode == "CRD":
        x = x.split_axis(1, channels, blocksize, blocksize).transpose(0, 1, 4, 2, 5, 3)
    else:
        x = x.split_axis(1, blocksize, blocksize, channels).transpose(0, 3, 4, 1, 5, 2)
    return x.reshape(batch, channels, height * blocksize, width * blocksize)


@decomposes("SpaceToDepth", because="torch-mlir ignores its mode")
def space_to_depth(x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    require(mode == "CRD" or not x.is_static, "it has a plain form")
    batch, channels = x.shape[:2]
    height, width = x.size(2) // blocksize, x.size(3) // blocksize
    x = x.reshape(batch, channels, height, blocksize, width, blocksize)
    x = x.transpose(0, 1, 3, 5, 2, 4) if mode == "CRD" else x.transpose(0, 3, 5, 1, 2, 4)
    return x.reshape(batch, channels * blocksize**2, height, width)


@decomposes("ReverseSequence", because="IREE cannot compile what torch-mlir makes of it")
def reverse_sequence(x: Tensor, lengths: Tensor, *, batch_axis: int, time_axis: int) -> Tensor:
    times = along(arange(x.size(time_axis)), time_axis, x.rank)
    ends = along(clamp(lengths, 0, x.size(time_axis)).reshape(x.size(batch_axis)), batch_axis, x.rank)
    check_operands(
        (lengths >= 0) & (lengths <= x.size(time_axis)), "its lengths must not exceed the time axis"
    )
    return op.GatherElements(
        x, op.Where(times < ends, ends - 1 - times, times).expand(*x.shape), axis=time_axis
    )


@decomposes("TensorScatter", because="torch-mlir cannot lower it")
def tensor_scatter(cache: Tensor, update: Tensor, starts: Tensor | None, *, axis: int, mode: str) -> Tensor:
    offsets = along(arange(cache.size(axis)), axis, cache.rank)
    if starts is not None:
        offsets = offsets - along(starts, 0, cache.rank)
    if mode == "circular":
        offsets = offsets % maximum(cache.size(axis), 1)
    length = update.size(axis)
    picks = clamp(offsets, 0, length).expand(*cache.shape)
    new = op.GatherElements(pad(update, {axis: (0, 1)}), picks, axis=axis)
    return op.Where((offsets >= 0) & (offsets < length), new, cache)


@decomposes("Tile", because="upstream misreads its dynamic sizes beside a static 0")
def empty_tile(x: Tensor, repeats: Tensor) -> Tensor:
    result = Tensor(current().node.results[0])
    require(0 in result.dims and not result.is_static, "it has elements, or static sizes")
    return full([size * maximum(count, 0) for size, count in zip(x.shape, numbers(repeats))], 0, x.dtype)
