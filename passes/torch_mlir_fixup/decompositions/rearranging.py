"""Ops that only move elements, and that torch-mlir moves elsewhere."""

from __future__ import annotations

import operator

from torch_mlir_fixup.build.arrays import along, arange, clamp, concat, maximum, pad
from torch_mlir_fixup.build.conditions import decline, keep_error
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
    ends = along(lengths.reshape(x.size(batch_axis)), batch_axis, x.rank)
    keep_error((lengths >= 0) & (lengths <= x.size(time_axis)), "its lengths must not exceed the time axis")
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


@decomposes("ai.onnx.ml.ArrayFeatureExtractor", because="torch-mlir cannot lower it")
def array_feature_extractor(x: Tensor, indices: Tensor) -> Tensor:
    return (x[None] if x.rank == 1 else x).take(indices.flatten(), -1)


@decomposes("Concat", because="IREE can fold a dynamic size to 0 where another operand has it static")
def concat_fixing_a_size(*parts: Tensor, axis: int) -> Tensor:
    wanted, fixed = Tensor(current().node.results[0]).dims, []
    require(all(part.rank == len(wanted) for part in parts), "its operands differ in rank")
    for part in parts:
        for other, size in enumerate(wanted):
            if other != axis % part.rank and isinstance(size, int) and part.static_size(other) is None:
                keep_error((part.size(other) == size) | (part.size(axis) == 0), "its operands differ in size")
                part = part.take(arange(size), other)
        fixed.append(part)
    require(any(map(operator.is_not, fixed, parts)), "no operand is less static than its result")
    return concat(fixed, axis)


@decomposes(
    "Concat", because="IREE finds too late that a loop keeps these sizes", name="concat-fixing-a-size"
)
def append_in_a_loop(so_far: Tensor, piece: Tensor | None, *, axis: int) -> Tensor:
    """With the piece's other sizes, the result also starts from an empty tensor as it does in onnxruntime."""
    if piece is None:
        decline("it has one operand")
    is_carried = so_far.value.producer is None and "body" in current().node.within
    require(is_carried and so_far.rank == piece.rank, "it does not append to what a loop passes on")
    others = [other for other in range(piece.rank) if other != axis % piece.rank]
    require(any(so_far.dims[other] != piece.dims[other] for other in others), "its other sizes are equal")
    sizes = piece.shape
    sizes[axis] = so_far.size(axis)
    return concat([so_far.reshape(*sizes), piece], axis)
