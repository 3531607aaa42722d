"""The fused ops that onnxruntime's optimiser writes, taken apart again."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from torch_mlir_fixup.build.arrays import arange, full
from torch_mlir_fixup.build.tensors import Tensor, emit
from torch_mlir_fixup.decompositions import decomposes, op
from torch_mlir_fixup.decompositions.standard.normalization import standardized
from torch_mlir_fixup.facts.dtypes import FROM_ONNX

_BECAUSE = "torch-mlir lacks it, ignores attributes of it, or gives it no result type"
_MS = "com.microsoft."


def plus(x: Tensor, other: Tensor | None) -> Tensor:
    return x if other is None else x + other


@decomposes(_MS + "Gelu", _MS + "BiasGelu", because=_BECAUSE)
def bias_gelu(x: Tensor, bias: Tensor | None) -> Tensor:
    x = plus(x, bias)
    return x * 0.5 * (1 + op.Erf(x * math.sqrt(0.5)))


@decomposes(_MS + "FastGelu", because=_BECAUSE)
def fast_gelu(x: Tensor, bias: Tensor | None) -> Tensor:
    x = plus(x, bias)
    return x * 0.5 * (1 + op.Tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))


@decomposes(_MS + "QuickGelu", because=_BECAUSE)
def quick_gelu(x: Tensor, *, alpha: float = 1.702) -> Tensor:
    return x * op.Sigmoid(alpha * x)


@decomposes(_MS + "FusedMatMul", _MS + "TransposeMatMul", because=_BECAUSE)
def fused_mat_mul(
    a: Tensor,
    b: Tensor,
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    transBatchA: int = 0,
    transBatchB: int = 0,
) -> Tensor:
    def arranged(x: Tensor, moves_batch: int, transposes: int) -> Tensor:
        x = x.move_axis(0, -2) if moves_batch else x
        return x.move_axis(-1, -2) if transposes and x.rank > 1 else x

    result = arranged(a, transBatchA, transA) @ arranged(b, transBatchB, transB)
    return result if alpha == 1 else result * alpha


def _activated(x: Tensor, name: str, parameters: Sequence[float]) -> Tensor:
    if name == "Clip":
        return op.Clip(x, *parameters)
    attrs: dict[str, Any] = dict(zip(("alpha", "beta"), parameters))
    return emit(name, x, **attrs)[0] if name else x


@decomposes(_MS + "FusedConv", because=_BECAUSE)
def fused_conv(
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None,
    skipped: Tensor | None,
    *,
    activation: str = "",
    activation_params: Sequence[float] = (),
    **attrs: Any,
) -> Tensor:
    return _activated(plus(op.Conv(x, weights, bias, **attrs), skipped), activation, activation_params)


@decomposes(_MS + "FusedGemm", because=_BECAUSE)
def fused_gemm(a: Tensor, b: Tensor, c: Tensor | None, *, activation: str = "", **attrs: Any) -> Tensor:
    keys = [f"activation_{name}" for name in ("alpha", "beta", "gamma")]
    given = {key.removeprefix("activation_"): attrs.pop(key) for key in keys if key in attrs}
    result = op.Gemm(a, b, c, **attrs)
    return emit(activation, result, **given)[0] if activation else result


def _root_mean_square_normalized(x: Tensor, first_axis: int, epsilon: float) -> tuple[Tensor, Tensor]:
    wide = x if x.dtype == "f64" else x.to("f32")
    inverse = 1 / op.Sqrt((wide * wide).mean(range(first_axis % x.rank, x.rank), keepdims=True) + epsilon)
    return wide * inverse, inverse


@decomposes("SimplifiedLayerNormalization", because=_BECAUSE)
def simplified_layer_normalization(
    x: Tensor, scale: Tensor, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> tuple[Tensor, Tensor]:
    result, inverse = _root_mean_square_normalized(x, axis, epsilon)
    return result.to(scale.dtype) * scale, inverse.to(FROM_ONNX[stash_type])


@decomposes(_MS + "SkipSimplifiedLayerNormalization", because=_BECAUSE)
def skip_simplified_layer_normalization(
    x: Tensor, skipped: Tensor, scale: Tensor, bias: Tensor | None, *, epsilon: float = 1e-12
) -> tuple[Tensor | None, ...]:
    total = plus(x + skipped, bias)
    return _root_mean_square_normalized(total, -1, epsilon)[0].to(x.dtype) * scale, None, None, total


@decomposes(_MS + "SkipLayerNormalization", because=_BECAUSE)
def skip_layer_normalization(
    x: Tensor,
    skipped: Tensor,
    scale: Tensor,
    shift: Tensor | None,
    bias: Tensor | None,
    *,
    epsilon: float = 1e-12,
) -> tuple[Tensor | None, ...]:
    total = plus(x + skipped, bias)
    return plus(standardized(total, [-1], epsilon)[0].to(x.dtype) * scale, shift), None, None, total


@decomposes(_MS + "EmbedLayerNormalization", because=_BECAUSE)
def embed_layer_normalization(
    tokens: Tensor,
    segments: Tensor | None,
    word_table: Tensor,
    position_table: Tensor,
    segment_table: Tensor | None,
    scale: Tensor,
    shift: Tensor,
    mask: Tensor | None,
    positions: Tensor | None,
    *,
    epsilon: float = 1e-12,
    mask_index_type: int = 1,
) -> tuple[Tensor, Tensor, Tensor]:
    total = word_table[tokens] + position_table[arange(tokens.size(1)) if positions is None else positions]
    if segments is not None and segment_table is not None:
        total = total + segment_table[segments]
    lengths = full([tokens.size(0)], 0, "si32") if mask is None else (mask == 1).to("si32").sum(1)
    return standardized(total, [-1], epsilon)[0].to(total.dtype) * scale + shift, lengths, total
