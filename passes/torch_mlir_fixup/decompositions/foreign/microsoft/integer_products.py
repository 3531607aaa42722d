"""Products of bytes that are summed in integers, and scaled afterwards."""

from __future__ import annotations

from torch_mlir_fixup.build.conditions import check_operands
from torch_mlir_fixup.build.tensors import Tensor, op
from torch_mlir_fixup.decompositions import decomposes, require
from torch_mlir_fixup.decompositions.foreign.microsoft.operands import (
    MS,
    all_of,
    any_of,
    keep_shape,
    single,
    with_shape,
)
from torch_mlir_fixup.decompositions.foreign.microsoft.quantized import BECAUSE
from torch_mlir_fixup.decompositions.standard.quantization import range_of, rounded


def _sums(a: Tensor, b: Tensor, a_zero: Tensor | None, b_zero: Tensor | None) -> Tensor:
    """`a` has one zero point, and `b` one or one for each column."""
    require(a.rank and b.rank, "it multiplies a scalar")
    check_operands(a.size(-1) == b.size(max(b.rank - 2, 0)), "the inner sizes of its product must be equal")
    columns = b.size(-1)
    keep_shape(b_zero, "weights' zero point", [], [1], [columns], [*b.shape[:-2], 1, columns])
    return op.MatMulInteger(a, b, None if a_zero is None else single(a_zero, "input's zero point"), b_zero)


def _stretching_to(result: Tensor, operand: Tensor, name: str) -> Tensor:
    """An operand that must not change the shape of `result`."""
    while operand.rank > result.rank:
        operand = with_shape(operand, name, 1, *operand.shape[1:])[0]
    fits = [any_of(own == 1, own == size) for own, size in zip(operand.shape[::-1], result.shape[::-1])]
    check_operands(all_of(*fits), f"its {name} must stretch to its product")
    return operand


@decomposes(MS + "QGemm", because=BECAUSE)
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
    require(a.rank == b.rank == 2, "its operands are no matrices")
    require(zero is None or scale is not None, "its result has a zero point, and no scale")
    sums = _sums(a.T if transA else a, b.T if transB else b, a_zero, b_zero)
    if bias is not None:
        sums = sums + _stretching_to(sums, bias, "bias")
    keep_shape(b_scale, "weights' scale", [], [1], [sums.size(1)])
    factor = alpha * single(a_scale, "input's scale") * b_scale
    if scale is not None:
        factor = factor / single(scale, "result's scale")
    steps = sums.to("f32") * factor
    return steps if zero is None else rounded(steps, single(zero, "result's zero point"), zero.dtype)


@decomposes(MS + "MatMulIntegerToFloat", because=BECAUSE)
def mat_mul_integer_to_float(
    a: Tensor,
    b: Tensor,
    a_scale: Tensor,
    b_scale: Tensor,
    a_zero: Tensor | None,
    b_zero: Tensor | None,
    bias: Tensor | None,
) -> Tensor:
    # The sums may be too large for the type of the scales.
    sums = _sums(a, b, a_zero, b_zero).to("f32")
    left, right = (_stretching_to(sums, scale, "scale").to("f32") for scale in (a_scale, b_scale))
    result = sums * (left * right)
    if bias is not None:
        result = result + with_shape(bias.flatten(), "bias", b.size(-1)).to("f32")
    return result.to(a_scale.dtype)


@decomposes(MS + "DynamicQuantizeMatMul", because=BECAUSE)
def dynamic_quantize_mat_mul(
    a: Tensor, b: Tensor, b_scale: Tensor, b_zero: Tensor | None, bias: Tensor | None
) -> Tensor:
    scale, zero = range_of(a)
    return mat_mul_integer_to_float(
        rounded(a / scale, zero, "ui8"), b, scale, b_scale, zero.to("ui8"), b_zero, bias
    )
