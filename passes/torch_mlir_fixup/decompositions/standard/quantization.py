"""Quantised ops, exact in integers. torch-mlir's own take unsigned for signed, and lack many forms."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from torch_mlir_fixup.build.arrays import along, arange, clamp
from torch_mlir_fixup.build.conditions import check_data, decline
from torch_mlir_fixup.build.tensors import Axes, Tensor, tensor
from torch_mlir_fixup.decompositions import decomposes, op, require
from torch_mlir_fixup.decompositions.standard.convolutions import convolve_by_product, with_bias
from torch_mlir_fixup.facts.dtypes import FROM_ONNX, INTEGER_RANGES, TO_ONNX
from torch_mlir_fixup.facts.narrow_types import FLOAT_FORMATS, NARROW_RANGES, WIDER, unpack

_BECAUSE = "torch-mlir loses signs, zero points or scales in some forms, and cannot lower others"


def unpacked(x: Tensor) -> Tensor:
    """A constant of 4 or 2 bits an element as one of 8. Any other tensor passes through."""
    if x.dtype not in NARROW_RANGES:
        return x
    source = x.value.producer
    raw = source.attrs["value"].read() if source and source.kind == "onnx.Constant" else None
    if raw is None:
        decline(f"its operand of type {x.dtype} is not constant")
    return tensor(unpack(raw, x.dtype, x.value.tensor.static_shape or ()))


def widened(x: Tensor) -> Tensor:
    """The same numbers in a type that ops compute on."""
    return x.to(WIDER.get(x.dtype, x.dtype))


def spread(parameter: Tensor, like: Tensor, axis: int, block_size: int = 0) -> Tensor:
    """A scale or zero point for the whole tensor, for each index of an axis, or for each block along it."""
    parameter = widened(parameter)
    if block_size:
        return parameter.take(arange(like.size(axis)) / block_size, axis)
    if all(dim == 1 for dim in parameter.dims):
        return parameter.reshape()
    return along(parameter, axis, like.rank)


def centred(x: Tensor, zero: Tensor | None) -> Tensor:
    return x.to("si32") if zero is None else x.to("si32") - zero.to("si32")


def real(x: Tensor, scale: Tensor, zero: Tensor | None) -> Tensor:
    return centred(x, zero).to("f32") * scale.to("f32")


def rounded(steps: Tensor, zero: Tensor | None, dtype: str) -> Tensor:
    low, high = NARROW_RANGES.get(dtype) or INTEGER_RANGES[dtype]
    shifted = op.Round(steps) if zero is None else op.Round(steps) + zero.to(steps.dtype)
    result: Tensor = clamp(shifted, low, high)
    return result.to(WIDER.get(dtype, dtype)).to(dtype)


def range_of(x: Tensor, axes: Axes = None) -> tuple[Tensor, Tensor]:
    """The scale and the zero point, as floats, that fit `x` and 0 into a byte."""
    low, high = op.Min(x.min(axes, axes is not None), 0), op.Max(x.max(axes, axes is not None), 0)
    scale = op.Where(high == low, 1, (high - low) / 255)
    return scale, op.Round(clamp(0 - low / scale, 0, 255))


def fake_quantized(x: Tensor, axes: Axes = None) -> Tensor:
    scale, zero = range_of(x, axes)
    result: Tensor = (clamp(op.Round(x / scale) + zero, 0, 255) - zero) * scale
    return result


@decomposes("QuantizeLinear", "com.microsoft.QuantizeLinear", because=_BECAUSE)
def quantize_linear(
    x: Tensor,
    scale: Tensor,
    zero: Tensor | None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    saturate: int = 1,
    precision: int = 0,
) -> Tensor:
    dtype = FROM_ONNX[output_dtype] if output_dtype else "ui8"
    if zero is not None:
        dtype = zero.dtype
    require(dtype in (*INTEGER_RANGES, *NARROW_RANGES, *FLOAT_FORMATS), f"it quantises to {dtype}")
    steps = x.to("f32") / spread(scale, x, axis, block_size).to("f32")
    zeros = None if zero is None else spread(zero, x, axis, block_size)
    if dtype in FLOAT_FORMATS:
        return op.Cast(steps if zeros is None else steps + zeros, to=TO_ONNX[dtype], saturate=saturate)
    return rounded(steps, zeros, dtype)


@decomposes("DequantizeLinear", "com.microsoft.DequantizeLinear", because=_BECAUSE)
def dequantize_linear(
    x: Tensor,
    scale: Tensor,
    zero: Tensor | None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Tensor:
    require(x.is_integer or x.dtype in WIDER, f"it is of type {x.dtype}")
    scales = spread(scale, x, axis, block_size)
    zeros = None if zero is None else spread(zero, x, axis, block_size)
    if x.dtype in FLOAT_FORMATS:
        if zeros is not None:
            check_data(zeros == 0, "the zero point of a float must be 0")
        result = widened(x) * scales.to("f32")
    else:
        result = real(widened(x), scales, zeros)
    return result.to(FROM_ONNX[output_dtype] if output_dtype else scale.dtype)


@decomposes("DynamicQuantizeLinear", because=_BECAUSE)
def dynamic_quantize_linear(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    scale, zero = range_of(x)
    return rounded(x / scale, zero, "ui8"), scale, zero.to("ui8")


def by_row(parameter: Tensor | None) -> Any:
    if parameter is None or parameter.rank != 1 or parameter.dims == (1,):
        return parameter
    return parameter[:, None]


@decomposes("MatMulInteger", because=_BECAUSE)
def mat_mul_integer(a: Tensor, b: Tensor, a_zero: Tensor | None, b_zero: Tensor | None) -> Tensor:
    return centred(a, by_row(a_zero)) @ centred(b, b_zero)


@decomposes("QLinearMatMul", because=_BECAUSE)
def q_linear_mat_mul(
    a: Tensor,
    a_scale: Tensor,
    a_zero: Tensor,
    b: Tensor,
    b_scale: Tensor,
    b_zero: Tensor,
    scale: Tensor,
    zero: Tensor,
) -> Tensor:
    require(a.is_integer and b.is_integer and zero.is_integer, "it is of 8-bit floats")
    factor = by_row(a_scale).to("f32") * b_scale.to("f32") / scale.to("f32")
    return rounded(op.MatMulInteger(a, b, a_zero, b_zero).to("f32") * factor, zero, zero.dtype)


@decomposes("ConvInteger", because=_BECAUSE)
def conv_integer(
    x: Tensor,
    w: Tensor,
    x_zero: Tensor | None,
    w_zero: Tensor | None,
    *,
    group: int = 1,
    kernel_shape: Sequence[int] = (),
    **attrs: Any,
) -> Tensor:
    weights = centred(w, None if w_zero is None else spread(w_zero, w, 0))
    return convolve_by_product(centred(x, x_zero), weights, group, **attrs)


@decomposes("QLinearConv", because=_BECAUSE)
def q_linear_conv(
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor,
    w: Tensor,
    w_scale: Tensor,
    w_zero: Tensor,
    scale: Tensor,
    zero: Tensor,
    bias: Tensor | None,
    **attrs: Any,
) -> Tensor:
    sums = with_bias(op.ConvInteger(x, w, x_zero, w_zero, **attrs), bias)
    return rounded(sums.to("f32") * (x_scale * spread(w_scale, sums, 1) / scale), zero, zero.dtype)
