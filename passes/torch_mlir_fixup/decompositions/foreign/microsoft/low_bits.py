"""Weights of 2, 4 or 8 bits, with a scale for each block."""

from __future__ import annotations

import numpy as np

from torch_mlir_fixup.build.arrays import arange, ceil_div, clamp, full, stack
from torch_mlir_fixup.build.conditions import check_operands
from torch_mlir_fixup.build.indices import checked_indices
from torch_mlir_fixup.build.tensors import Size, Tensor, product, tensor
from torch_mlir_fixup.decompositions import decomposes, op, require
from torch_mlir_fixup.decompositions.foreign.microsoft.operands import MS, keep_shape, plus, with_shape
from torch_mlir_fixup.decompositions.foreign.microsoft.quantized import BECAUSE
from torch_mlir_fixup.decompositions.standard.quantization import centred, unpacked

_FP4_MAGNITUDES = np.array([0, 1 / 16, 8, 12, 4, 6, 2, 3]) / 12
_NF4_BELOW_ZERO = [-1, -0.6961928, -0.52507305, -0.39491749, -0.28444138, -0.18477343, -0.091050036]
_NF4_ABOVE_ZERO = [0.0795803, 0.1609302, 0.2461123, 0.33791524, 0.44070983, 0.562617, 0.72295684, 1]
# What the 16 codes of MatMulBnb4 stand for, by `quant_type`.
_CODE_VALUES = {0: [*_FP4_MAGNITUDES, *-_FP4_MAGNITUDES], 1: [*_NF4_BELOW_ZERO, 0, *_NF4_ABOVE_ZERO]}


def fields(packed: Tensor, bits: int) -> Tensor:
    """Each byte along the last axis as its fields, the lowest first."""
    require(bits in (2, 4, 8), f"its weights have {bits} bits")
    if bits == 8:
        return packed.to("si32")
    shifts = tensor(np.arange(0, 8, bits, dtype=np.uint8))
    shifted = op.BitShift(packed[..., None], shifts, direction="RIGHT")
    return op.Mod(shifted.to("si32"), 2**bits).flatten(-2)


def _require_block_size(size: int) -> None:
    require(size >= 16 and size.bit_count() == 1, f"its blocks have {size} elements")


def _with_features(a: Tensor, count: int) -> Tensor:
    return with_shape(a, "input", *a.shape[:-1], count)


def _matrix(x: Tensor, name: str, rows: Size, columns: Size) -> Tensor:
    """Older models have it as a vector."""
    keep_shape(x, name, [rows, columns], [rows * columns])
    return x.reshape(rows, columns)


@decomposes(MS + "MatMulNBits", because=BECAUSE)
def mat_mul_n_bits(
    a: Tensor,
    b: Tensor,
    scales: Tensor,
    zeros: Tensor | None,
    groups: Tensor | None,
    bias: Tensor | None,
    *,
    K: int,
    N: int,
    block_size: int,
    bits: int = 4,
    accuracy_level: int = 0,
    weight_prepacked: int = 0,
) -> Tensor:
    """`accuracy_level` allows a runtime fewer bits for `a`, and does not ask for them."""
    require(not weight_prepacked, "its weights are laid out for a GPU")
    _require_block_size(block_size)
    a, blocks = _with_features(a, K), ceil_div(K, block_size)
    keep_shape(bias, "bias", [N])
    if 0 in b.dims:
        # Empty weights stand for a projection that is left out.
        return plus(full([*a.shape[:-1], N], 0, a.dtype), bias)
    b = with_shape(b, "weights", N, blocks, block_size * bits // 8)
    steps = fields(b.flatten(1), bits)[:, :K].to(a.dtype)
    scales = _matrix(scales, "scales", N, blocks)
    if zeros is None:
        offsets = full([N, blocks], 2 ** (bits - 1), a.dtype)
    elif zeros.is_integer:
        packed = _matrix(zeros, "zero points", N, ceil_div(blocks * bits, 8))
        offsets = fields(packed, bits)[:, :blocks].to(a.dtype)
    else:
        offsets = _matrix(zeros, "zero points", N, blocks)
    if groups is None:
        block_of = arange(K) / block_size
    else:
        keep_shape(groups, "g_idx", [K], [blocks * block_size])
        block_of = checked_indices(groups, blocks, "its g_idx must name blocks")[:K]
    return plus(a @ ((steps - offsets.take(block_of, 1)) * scales.take(block_of, 1)).T, bias)


@decomposes(MS + "MatMulBnb4", because=BECAUSE)
def mat_mul_bnb4(
    a: Tensor,
    b: Tensor,
    scales: Tensor,
    *,
    K: int,
    N: int,
    block_size: int,
    quant_type: int,
    transB: int = 1,
    training_mode: int = 0,
) -> Tensor:
    """The blocks run on from one row of the weights into the next."""
    require(transB, "onnxruntime reads outside its operands if transB is 0")
    require(quant_type in _CODE_VALUES, f"its quant_type is {quant_type}")
    _require_block_size(block_size)
    count = N * K
    check_operands(product(b.shape) >= ceil_div(count, 2), "it must have N times K weights")
    check_operands(
        product(scales.shape) >= ceil_div(count, block_size), "it must have a scale for each block"
    )
    pairs = b.flatten().to("si32")
    codes = stack([pairs / 16, pairs % 16], 1).flatten()[:count]
    values = tensor(_CODE_VALUES[quant_type], a.dtype).take(codes, 0)
    weights = values * scales.flatten().take(arange(count) / block_size, 0)
    return _with_features(a, K) @ weights.reshape(N, K).T


@decomposes(MS + "GatherBlockQuantized", because=BECAUSE)
def gather_block_quantized(
    data: Tensor,
    indices: Tensor,
    scales: Tensor,
    zeros: Tensor | None,
    *,
    bits: int = 4,
    block_size: int = 128,
    gather_axis: int = 0,
    quantize_axis: int = 1,
) -> Tensor:
    """Unlike in Gather, an index that is out of range is no error, and picks zeros."""
    require(data.dtype in ("ui8", "ui4", "si4"), f"its data is of type {data.dtype}")
    require(all(-data.rank <= axis < data.rank for axis in (gather_axis, quantize_axis)), "it lacks an axis")
    _require_block_size(block_size)
    gather_axis, quantize_axis = gather_axis % data.rank, quantize_axis % data.rank
    is_packed = data.dtype == "ui8"
    if is_packed:
        require(gather_axis == 0 < quantize_axis == data.rank - 1, "its bytes are not in rows to gather")
    _check_blocks(data, scales, zeros, quantize_axis, block_size, 8 // bits if is_packed else 1)
    size, indices = data.size(gather_axis), indices.to("si64")
    require(size > 0, "its data must not be empty")
    rows = clamp(op.Where(indices < 0, indices + size, indices), 0, size - 1)

    def integers(x: Tensor) -> Tensor:
        return fields(x, bits) if is_packed else x.to("si32")

    steps = integers(unpacked(data).take(rows, gather_axis))
    block_rows = rows / block_size if gather_axis == quantize_axis else rows

    def for_each_step(by_block: Tensor) -> Tensor:
        if gather_axis == quantize_axis:
            return by_block
        axis = quantize_axis + (indices.rank - 1 if gather_axis < quantize_axis else 0)
        return by_block.take(arange(steps.size(axis)) / block_size, axis)

    offsets = tensor(2 ** (bits - 1) * is_packed)
    if zeros is not None:
        offsets = for_each_step(integers(unpacked(zeros).take(block_rows, gather_axis)))
    result = centred(steps, offsets).to(scales.dtype) * for_each_step(scales.take(block_rows, gather_axis))
    is_inside = (indices >= -size) & (indices < size)
    return op.Where(is_inside.reshape(*indices.shape, *[1] * (data.rank - gather_axis - 1)), result, 0)


def _check_blocks(
    data: Tensor, scales: Tensor, zeros: Tensor | None, axis: int, block_size: int, per_element: int
) -> None:
    sizes = data.shape
    sizes[axis] = ceil_div(sizes[axis] * per_element, block_size)
    keep_shape(scales, "scales", sizes)
    sizes[axis] = ceil_div(sizes[axis], per_element)
    keep_shape(zeros, "zero points", sizes)
