"""onnxruntime's layer norms: without a mean, and after a residual sum."""

from __future__ import annotations

from torch_mlir_fixup.build.arrays import full, maximum
from torch_mlir_fixup.build.conditions import check_operands
from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.decompositions import decomposes, op, require
from torch_mlir_fixup.decompositions.foreign.microsoft.fused import BECAUSE
from torch_mlir_fixup.decompositions.foreign.microsoft.operands import (
    MS,
    all_of,
    any_of,
    keep_shape,
    require_rank,
    with_shape,
)
from torch_mlir_fixup.decompositions.standard.normalization import standardized
from torch_mlir_fixup.facts.dtypes import FROM_ONNX


def _root_mean_square_normalized(x: Tensor, first_axis: int, epsilon: float) -> tuple[Tensor, Tensor]:
    wide = x if x.dtype == "f64" else x.to("f32")
    inverse = 1 / op.Sqrt((wide * wide).mean(range(first_axis % x.rank, x.rank), keepdims=True) + epsilon)
    return wide * inverse, inverse


def scaled_and_shifted(x: Tensor, scale: Tensor, shift: Tensor | None) -> Tensor:
    """Each has a number for each feature."""
    x = x.to(scale.dtype) * with_shape(scale, "scale", x.size(-1))
    return x if shift is None else x + with_shape(shift, "shift", x.size(-1))


@decomposes("SimplifiedLayerNormalization", because=BECAUSE)
def simplified_layer_normalization(
    x: Tensor, scale: Tensor, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> tuple[Tensor, Tensor]:
    require(-x.rank <= axis < x.rank and scale.rank <= x.rank, "its axis or its scale does not fit its rank")
    fits = [any_of(own == 1, own == size) for own, size in zip(scale.shape[::-1], x.shape[::-1])]
    check_operands(all_of(*fits), "its scale must stretch to its input")
    result, inverse = _root_mean_square_normalized(x, axis, epsilon)
    return result.to(scale.dtype) * scale, inverse.to(FROM_ONNX[stash_type])


@decomposes(MS + "GatedRMSNorm", because=BECAUSE)
def gated_rms_norm(
    x: Tensor, scale: Tensor, gate: Tensor, *, activation: str = "silu", epsilon: float = 1e-5
) -> Tensor:
    """Each run of features that is as long as `scale` has a norm of its own."""
    require(activation in ("silu", "swish", "sigmoid"), f"its activation is {activation}")
    require_rank(scale, "scale", 1)
    width = maximum(scale.size(0), 1)
    check_operands(x.size(-1) % width == 0, "its features must be a multiple of its scale's")
    groups, _ = _root_mean_square_normalized(x.split_axis(-1, x.size(-1) // width, width), -1, epsilon)
    gate = with_shape(gate, "gate", *x.shape)
    opening = op.Sigmoid(gate) if activation == "sigmoid" else gate * op.Sigmoid(gate)
    return scaled_and_shifted(groups, scale, None).reshape(*x.shape) * opening


def _residual_sum(x: Tensor, skipped: Tensor, bias: Tensor | None) -> Tensor:
    require_rank(x, "input", 2, 3)
    rows = x.shape[-2:]
    keep_shape(skipped, "residual", x.shape, rows, [1] * (x.rank - 2) + rows)
    total = x + skipped
    return total if bias is None else total + with_shape(bias, "bias", x.size(-1))


@decomposes(MS + "SkipSimplifiedLayerNormalization", because=BECAUSE)
def skip_simplified_layer_normalization(
    x: Tensor, skipped: Tensor, scale: Tensor, bias: Tensor | None, *, epsilon: float = 1e-12
) -> tuple[Tensor, ...]:
    total = _residual_sum(x, skipped, bias)
    result, inverse = _root_mean_square_normalized(total, -1, epsilon)
    return scaled_and_shifted(result, scale, None), full(inverse.shape, 0, "f32"), inverse.to("f32"), total


@decomposes(MS + "SkipLayerNormalization", because=BECAUSE)
def skip_layer_normalization(
    x: Tensor,
    skipped: Tensor,
    scale: Tensor,
    shift: Tensor | None,
    bias: Tensor | None,
    *,
    epsilon: float = 1e-12,
) -> tuple[Tensor, ...]:
    total = _residual_sum(x, skipped, bias)
    result, mean, inverse = standardized(total, [-1], epsilon)
    return scaled_and_shifted(result, scale, shift), mean.to("f32"), inverse.to("f32"), total
