"""Mixtures of experts. Every expert takes every token, and the router picks among their results."""

from __future__ import annotations

import math
from typing import Any

from torch_mlir_fixup.build.arrays import arange, ceil_div, clamp
from torch_mlir_fixup.build.conditions import check_operands, decline
from torch_mlir_fixup.build.tensors import Size, Tensor
from torch_mlir_fixup.decompositions import decomposes, op, require
from torch_mlir_fixup.decompositions.foreign.microsoft.fused import fast_gelu, quick_gelu
from torch_mlir_fixup.decompositions.foreign.microsoft.low_bits import fields
from torch_mlir_fixup.decompositions.foreign.microsoft.operands import (
    MS,
    keep_shape,
    require_rank,
    with_shape,
)

_BECAUSE = "torch-mlir lacks it"
_THIRD_PRODUCT = "onnxruntime has a third product only on GPUs"

# Weights as [experts, outputs, inputs], and a bias.
Layer = tuple[Tensor, Tensor | None]


def _is_chosen(logits: Tensor, k: int) -> Tensor:
    """The `k` largest of each row. Of equal ones the later wins."""
    require(k > 0, "it picks no expert")
    check_operands(logits.size(1) >= k, "it must have at least k experts")
    own, other, names = logits[:, :, None], logits[:, None, :], arange(logits.size(1))
    is_beaten = (other > own) | ((other >= own) & (names > names[:, None]))
    return is_beaten.to("si32").sum(2) < k


def _normalized(shares: Tensor) -> Tensor:
    total = shares.sum(1, keepdims=True)
    return op.Where(total == 0, 0, shares / total)


def _softmax_of_chosen(logits: Tensor, is_chosen: Tensor) -> Tensor:
    return op.Softmax(op.Where(is_chosen, logits, -math.inf), axis=1)


def _activated(
    x: Tensor,
    *,
    activation_type: str = "relu",
    activation_alpha: float = 1.0,
    activation_beta: float = 0.0,
    swiglu_fusion: int = 0,
    swiglu_limit: float = math.inf,
    swiglu_limit_after_activation: int = 0,
) -> Tensor:
    require(not swiglu_limit_after_activation, "onnxruntime limits the activated gate only on GPUs")
    match activation_type:
        case "identity":
            return x
        case "relu":
            return op.Relu(x)
        case "gelu":
            return fast_gelu(x, None)
        case "silu":
            return quick_gelu(x, alpha=1.0)
        case "swiglu":
            require(swiglu_fusion == 1, "onnxruntime takes gates that are not interleaved only on GPUs")
            pairs = x.split_axis(-1, x.size(-1) // 2, 2)
            gate, linear = pairs[..., 0], pairs[..., 1]
            if swiglu_limit < math.inf:
                gate, linear = op.Min(gate, swiglu_limit), clamp(linear, -swiglu_limit, swiglu_limit)
            return quick_gelu(gate, alpha=activation_alpha) * (linear + activation_beta)
    decline(f"its activation is {activation_type}")


def _applied(x: Tensor, layer: Layer) -> Tensor:
    weights, bias = layer
    result = x @ weights.transpose(0, 2, 1)
    return result if bias is None else result + with_shape(bias, "bias", *weights.shape[:2])[:, None]


def _mixture(x: Tensor, shares: Tensor, first: Layer, second: Layer, activation: dict[str, Any]) -> Tensor:
    """`shares` is [tokens, experts]."""
    results = _applied(_activated(_applied(x.flatten(0, -2), first), **activation), second)
    shares = shares.T[:, :, None]
    # An expert without a positive share does not run, so not even its NaN counts.
    return op.Where(shares > 0, results * shares, 0).sum(0).reshape(*x.shape)


def _router(x: Tensor, logits: Tensor, experts: Size) -> Tensor:
    require_rank(x, "input", 2, 3)
    return with_shape(logits, "router", x.flatten(0, -2).size(0), experts)


def _both_weights(
    x: Tensor, first: Tensor, second: Tensor, is_gated: bool, per_element: int = 1
) -> tuple[Tensor, Tensor]:
    """Older models state the last two sizes the other way round, for the same order of elements."""
    require_rank(second, "weights", 3)
    experts, width = second.size(0), x.size(-1)
    inner = second.size(1) * second.size(2) * per_element // width

    def arranged(weights: Tensor, outputs: Size, inputs: Size) -> Tensor:
        sizes = [experts, outputs, inputs // per_element]
        keep_shape(weights, "weights", sizes, [experts, inputs, outputs // per_element])
        return weights.reshape(*sizes)

    return arranged(first, 2 * inner if is_gated else inner, width), arranged(second, width, inner)


@decomposes(MS + "MoE", because=_BECAUSE)
def mixture_of_experts(
    x: Tensor,
    logits: Tensor,
    first: Tensor,
    first_bias: Tensor | None,
    second: Tensor,
    second_bias: Tensor | None,
    *third: Tensor | None,
    k: int = 1,
    normalize_routing_weights: int = 0,
    use_sparse_mixer: int = 0,
    **activation: Any,
) -> Tensor:
    """On a CPU, onnxruntime ignores `use_sparse_mixer`."""
    require(not third, _THIRD_PRODUCT)
    first, second = _both_weights(x, first, second, activation.get("activation_type") == "swiglu")
    logits = _router(x, logits, first.size(0))
    is_chosen = _is_chosen(logits, k)
    if normalize_routing_weights == 1:
        shares = _softmax_of_chosen(logits, is_chosen)
    else:
        shares = op.Where(is_chosen, op.Softmax(logits, axis=1), 0)
    return _mixture(x, shares, (first, first_bias), (second, second_bias), activation)


def _real_weights(
    packed: Tensor, scales: Tensor | None, zeros: Tensor | None, bits: int, block_size: int
) -> Tensor:
    """There is a scale for each row, or for each block of a row."""
    if scales is None:
        decline("its weights have no scales")
    steps = fields(packed, bits)
    experts, outputs, inputs = steps.shape
    sizes = [experts, outputs]
    if scales.rank == 3:
        block = block_size if block_size > 0 else inputs
        check_operands(inputs % block == 0, "its weights must divide into blocks")
        sizes.append(inputs // block)
        steps = steps.split_axis(2, sizes[2], block)
    scales = with_shape(scales, "scales", *sizes)
    if zeros is None:
        steps = steps - 2 ** (bits - 1)
    else:
        zeros = with_shape(zeros, "zero points", *sizes[:-1], ceil_div(sizes[-1] * bits, 8))
        steps = steps - fields(zeros, bits)[..., : sizes[-1], None]
    return (steps.to(scales.dtype) * scales[..., None]).flatten(2)


@decomposes(MS + "QMoE", because=_BECAUSE)
def q_mixture_of_experts(
    x: Tensor,
    logits: Tensor,
    first: Tensor,
    first_scales: Tensor | None,
    first_bias: Tensor | None,
    second: Tensor,
    second_scales: Tensor | None,
    second_bias: Tensor | None,
    third: Tensor | None,
    third_scales: Tensor | None,
    third_bias: Tensor | None,
    first_zeros: Tensor | None,
    second_zeros: Tensor | None,
    third_zeros: Tensor | None,
    given_shares: Tensor | None,
    *,
    k: int = 1,
    normalize_routing_weights: int = 0,
    use_sparse_mixer: int = 0,
    expert_weight_bits: int = 4,
    block_size: int = 0,
    quant_type: str = "int",
    weights_prepacked: int = -1,
    accuracy_level: int = 0,
    **attrs: Any,
) -> Tensor:
    """Unlike MoE, it always normalises the shares that it takes from the logits."""
    require(all(part is None for part in (third, third_scales, third_bias, third_zeros)), _THIRD_PRODUCT)
    require(quant_type == "int", f"its quant_type is {quant_type}")
    require(weights_prepacked != 1, "its weights are laid out for a GPU")
    bits, *others = {attrs.pop(f"fc{n}_expert_weight_bits", expert_weight_bits) for n in (1, 2, 3)}
    require(not others, "its products differ in the bits of their weights")
    require(bits in (2, 4, 8), f"its weights have {bits} bits")
    first, second = _both_weights(x, first, second, attrs.get("activation_type") == "swiglu", 8 // bits)
    first = _real_weights(first, first_scales, first_zeros, bits, block_size)
    second = _real_weights(second, second_scales, second_zeros, bits, block_size)
    logits = _router(x, logits, first.size(0))
    is_chosen = _is_chosen(logits, k)
    if given_shares is None:
        shares = _softmax_of_chosen(logits, is_chosen)
    else:
        shares = op.Where(is_chosen, _router(x, given_shares, first.size(0)), 0)
        shares = _normalized(shares) if normalize_routing_weights == 1 else shares
    return _mixture(x, shares, (first, first_bias), (second, second_bias), attrs)
