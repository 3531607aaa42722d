"""The quantised ops that onnxruntime's quantiser writes."""

from __future__ import annotations

from typing import Any

import numpy as np

from torch_mlir_fixup.build.arrays import arange, ceil_div, concat, full
from torch_mlir_fixup.build.tensors import Tensor, emit, tensor
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.decompositions import decomposes, op, require
from torch_mlir_fixup.decompositions.standard.quantization import (
    centred,
    mat_mul_integer,
    range_of,
    real,
    rounded,
    unpacked,
)

_BECAUSE = "torch-mlir lacks it, or gives it no result type"
_MS = "com.microsoft."


def _requantized(x: Tensor, scale: Tensor, zero: Tensor | None, like: Tensor) -> Tensor:
    return rounded(x / scale, zero, like.dtype)


@decomposes(_MS + "QLinearAdd", _MS + "QLinearMul", because=_BECAUSE, name="q-linear")
def binary(
    a: Tensor,
    a_scale: Tensor,
    a_zero: Tensor | None,
    b: Tensor,
    b_scale: Tensor,
    b_zero: Tensor | None,
    scale: Tensor,
    zero: Tensor | None,
) -> Tensor:
    [result] = emit(_plain_name(), real(a, a_scale, a_zero), real(b, b_scale, b_zero))
    return _requantized(result, scale, zero, a)


def _plain_name() -> str:
    return current().node.op.removeprefix("onnx.QLinear")


_UNARY = ["Sigmoid", "LeakyRelu", "Softmax", "AveragePool", "GlobalAveragePool"]


@decomposes(*(f"{_MS}QLinear{name}" for name in _UNARY), because=_BECAUSE, name="q-linear")
def unary(
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor | None,
    scale: Tensor,
    zero: Tensor | None,
    *,
    channels_last: int = 0,
    opset: int = 13,
    **attrs: Any,
) -> Tensor:
    values = real(x.move_axis(-1, 1) if channels_last else x, x_scale, x_zero)
    if opset < 13:
        # The old Softmax goes over all axes from its own on.
        result = op.Softmax(values.flatten(attrs.get("axis", -1)), axis=-1).reshape(*x.shape)
    else:
        [result] = emit(_plain_name(), values, **attrs)
    return _requantized(result.move_axis(1, -1) if channels_last else result, scale, zero, x)


@decomposes(_MS + "QLinearConcat", because=_BECAUSE, name="q-linear")
def concatenation(scale: Tensor, zero: Tensor, *triples: Tensor, axis: int) -> Tensor:
    parts = [real(*triples[start : start + 3]) for start in range(0, len(triples), 3)]
    return _requantized(concat(parts, axis), scale, zero, zero)


@decomposes(_MS + "QLinearWhere", because=_BECAUSE, name="q-linear")
def selection(condition: Tensor, *rest: Tensor) -> Tensor:
    scale, zero = rest[6:]
    return _requantized(op.Where(condition, real(*rest[:3]), real(*rest[3:6])), scale, zero, zero)


@decomposes(_MS + "QGemm", because=_BECAUSE)
def q_gemm(
    a: Tensor,
    a_scale: Tensor,
    a_zero: Tensor,
    b: Tensor,
    b_scale: Tensor,
    b_zero: Tensor,
    bias: Tensor | None,
    scale: Tensor | None,
    zero: Tensor | None,
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Tensor:
    sums = mat_mul_integer(a.T if transA else a, b.T if transB else b, a_zero, b_zero)
    sums = (sums if bias is None else sums + bias).to("f32")
    factor = alpha * a_scale * b_scale
    if scale is None or zero is None:
        return sums * factor
    return rounded(sums * (factor / scale), zero, zero.dtype)


@decomposes(_MS + "MatMulIntegerToFloat", because=_BECAUSE)
def mat_mul_integer_to_float(
    a: Tensor,
    b: Tensor,
    a_scale: Tensor,
    b_scale: Tensor,
    a_zero: Tensor | None,
    b_zero: Tensor | None,
    bias: Tensor | None,
) -> Tensor:
    result = mat_mul_integer(a, b, a_zero, b_zero).to(a_scale.dtype) * (a_scale * b_scale)
    return result if bias is None else result + bias


@decomposes(_MS + "DynamicQuantizeMatMul", because=_BECAUSE)
def dynamic_quantize_mat_mul(
    a: Tensor, b: Tensor, b_scale: Tensor, b_zero: Tensor | None, bias: Tensor | None
) -> Tensor:
    scale, zero = range_of(a)
    return mat_mul_integer_to_float(
        rounded(a / scale, zero, "ui8"), b, scale, b_scale, zero.to("ui8"), b_zero, bias
    )


def _fields(packed: Tensor, bits: int) -> Tensor:
    """Each byte along the last axis as its fields, the lowest first."""
    if bits == 8:
        return packed.to("si32")
    shifts = tensor(np.arange(0, 8, bits, dtype=np.uint8))
    shifted = op.BitShift(packed[..., None], shifts, direction="RIGHT")
    return op.Mod(shifted.to("si32"), 2**bits).flatten(-2)


@decomposes(_MS + "MatMulNBits", because=_BECAUSE)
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
) -> Tensor:
    """`accuracy_level` allows a runtime fewer bits for `a`, and does not ask for them."""
    require(bits in (2, 4, 8), f"its weights have {bits} bits")
    blocks = ceil_div(K, block_size)
    scales = scales.reshape(N, blocks)
    if zeros is None:
        offsets = full([N, blocks], 2 ** (bits - 1), a.dtype)
    elif zeros.is_integer:
        offsets = _fields(zeros.reshape(N, -1), bits)[:, :blocks].to(a.dtype)
    else:
        offsets = zeros.reshape(N, blocks)
    block_of = arange(K) / block_size if groups is None else groups[:K].to("si64")
    steps = _fields(b.reshape(N, -1), bits)[:, :K].to(a.dtype)
    result = a @ ((steps - offsets.take(block_of, 1)) * scales.take(block_of, 1)).T
    return result if bias is None else result + bias


@decomposes(_MS + "GatherBlockQuantized", because=_BECAUSE)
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
    gather_axis, quantize_axis = gather_axis % data.rank, quantize_axis % data.rank
    require(gather_axis < quantize_axis, "it gathers along or behind the axis that is quantised")
    is_packed, axis = data.dtype == "ui8", quantize_axis + indices.rank - 1

    def picked(x: Tensor) -> Tensor:
        rows = unpacked(x).take(indices, gather_axis)
        return _fields(rows, bits) if is_packed else rows.to("si32")

    steps = picked(data)
    block_of = arange(steps.size(axis)) / block_size
    offsets = tensor(2 ** (bits - 1) * is_packed) if zeros is None else picked(zeros).take(block_of, axis)
    return centred(steps, offsets).to(scales.dtype) * scales.take(indices, gather_axis).take(block_of, axis)
