"""The fused activations and products that onnxruntime's optimiser writes, taken apart again."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from torch_mlir_fixup.build.tensors import Tensor, emit
from torch_mlir_fixup.decompositions import decomposes, op, require
from torch_mlir_fixup.decompositions.foreign.microsoft.operands import MS, with_shape

BECAUSE = "torch-mlir lacks it, ignores attributes of it, or gives it no result type"
# The activations of FusedConv, each with the names of its parameters.
_AFTER_A_CONV = {
    "Relu": (),
    "Tanh": (),
    "Sigmoid": (),
    "HardSwish": (),
    "LeakyRelu": ("alpha",),
    "HardSigmoid": ("alpha", "beta"),
    "Clip": ("min", "max"),
}
# Those of FusedGemm. onnxruntime needs each parameter, and overlooks any other.
_AFTER_A_GEMM = {
    **dict.fromkeys(("Relu", "Tanh", "Sigmoid", "Softplus", "Softsign"), ()),
    **dict.fromkeys(("Celu", "Elu", "LeakyRelu", "ThresholdedRelu"), ("alpha",)),
    **dict.fromkeys(("HardSigmoid", "ScaledTanh", "ParametricSoftplus"), ("alpha", "beta")),
    "Selu": ("alpha", "gamma"),
}
_SCALED = {"ScaledTanh": "Tanh", "ParametricSoftplus": "Softplus"}


def _with_bias(x: Tensor, bias: Tensor | None) -> Tensor:
    return x if bias is None else x + with_shape(bias, "bias", x.size(-1))


@decomposes(MS + "Gelu", MS + "BiasGelu", because=BECAUSE)
def bias_gelu(x: Tensor, bias: Tensor | None) -> Tensor:
    x = _with_bias(x, bias)
    return x * 0.5 * (1 + op.Erf(x * math.sqrt(0.5)))


@decomposes(MS + "FastGelu", because=BECAUSE)
def fast_gelu(x: Tensor, bias: Tensor | None) -> Tensor:
    x = _with_bias(x, bias)
    return x * 0.5 * (1 + op.Tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))


@decomposes(MS + "QuickGelu", because=BECAUSE)
def quick_gelu(x: Tensor, *, alpha: float = 1.702) -> Tensor:
    return x * op.Sigmoid(alpha * x)


@decomposes(MS + "FusedMatMul", MS + "TransposeMatMul", because=BECAUSE)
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

    if transBatchA or transBatchB:
        require(a.rank == b.rank > 2, "it moves a batch axis, and its operands are not batches of one rank")
    result = arranged(a, transBatchA, transA) @ arranged(b, transBatchB, transB)
    return result if alpha == 1 else result * alpha


@decomposes(MS + "FusedConv", because=BECAUSE)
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
    result = op.Conv(x, weights, bias, **attrs)
    if skipped is not None:
        result = result + with_shape(skipped, "summand", *result.shape)
    if not activation:
        return result
    require(activation in _AFTER_A_CONV, f"its activation is {activation}")
    names = _AFTER_A_CONV[activation]
    require(not names or len(names) == len(activation_params), f"its parameters do not fit {activation}")
    parameters: dict[str, Any] = dict(zip(names, activation_params))
    return emit(activation, result, **parameters)[0]


@decomposes(MS + "FusedGemm", because=BECAUSE)
def fused_gemm(a: Tensor, b: Tensor, c: Tensor | None, *, activation: str = "", **attrs: Any) -> Tensor:
    keys = [f"activation_{name}" for name in ("alpha", "beta", "gamma")]
    given = {key.removeprefix("activation_"): attrs.pop(key) for key in keys if key in attrs}
    result = op.Gemm(a, b, c, **attrs)
    if not activation:
        return result
    require(activation in _AFTER_A_GEMM, f"its activation is {activation}")
    names = _AFTER_A_GEMM[activation]
    require(given.keys() >= set(names), f"its parameters do not fit {activation}")
    if activation in _SCALED:
        return emit(_SCALED[activation], result * given["beta"])[0] * float(given["alpha"])
    return emit(activation, result, **{name: given[name] for name in names})[0]
