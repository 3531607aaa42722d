"""Quantised products in narrow integers. The zero points leave the sum, which is exact."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from torch_mlir_fixup.backends.iree.kernels.packed_product import PackedProduct
from torch_mlir_fixup.backends.iree.kernels.tiles import BYTE_INSTRUCTIONS
from torch_mlir_fixup.backends.iree.kernels.weight_product import WeightProduct
from torch_mlir_fixup.build.arrays import along, full, pad
from torch_mlir_fixup.build.conditions import decline, keep_error
from torch_mlir_fixup.build.tensors import Tensor, tensor
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.build.windows import static_kernel, windows_of
from torch_mlir_fixup.decompositions import decomposes, op, require
from torch_mlir_fixup.decompositions.iree_speed.convolutions import convolved, require_fitting_channels
from torch_mlir_fixup.decompositions.iree_speed.launching import (
    launch,
    machine,
    require_elements,
    require_floats,
)
from torch_mlir_fixup.decompositions.iree_speed.layouts import channels_first, channels_last
from torch_mlir_fixup.decompositions.iree_speed.panels import in_panels, in_panels_of_words, is_weight
from torch_mlir_fixup.decompositions.standard.convolutions import with_bias
from torch_mlir_fixup.decompositions.standard.quantization import by_row, centred
from torch_mlir_fixup.facts.values import Array
from torch_mlir_fixup.ir.constants import Constant

_BECAUSE = "IREE would widen the weights to 32 bits on every run"
_BYTES = ("si8", "ui8")
# Beyond this, a sum of products of two centred bytes may not fit in 32 bits.
_LONGEST_EXACT_SUM = 2**31 // 255**2
_LARGEST_BYTE_WEIGHT = 2**15 // (2 * 255)
_LONGEST_SUM_OF_FLOATS = 2**24 // 255**2


def _is_single(x: Tensor | None) -> bool:
    return x is None or all(dim == 1 for dim in x.dims)


def _signed(weights: Tensor, zero: Tensor | None, filters: int) -> tuple[Tensor, Tensor | None]:
    """The weights with a sign, and the zero point of each filter that is then left, unless all are 0."""
    middle = 128 * (weights.dtype == "ui8")
    require(_is_single(zero) or (zero is not None and zero.dims == (filters,)), "its zero points do not fit")
    source = weights.value.producer
    stored = source.attrs.get("value") if source and source.kind == "onnx.Constant" else None
    if middle and isinstance(stored, Constant):

        def read() -> bytes:
            return (np.frombuffer(stored.read() or b"", np.uint8) ^ 128).tobytes()

        weights = op.Constant(
            value=stored.derived.setdefault("signed", Constant("si8", stored.shape, read, stored.name))
        )
    elif middle:
        weights = (weights.to("si32") - middle).to("si8")
    known = np.zeros(1) if zero is None else zero.constant
    if known is not None and (known == middle).all():
        return weights, None
    return weights, (full([1], 0, "si32") if zero is None else zero.to("si32").flatten()) - middle


@decomposes("MatMulInteger", because=_BECAUSE, name="integer-product")
def integer_product(a: Tensor, b: Tensor, a_zero: Tensor | None, b_zero: Tensor | None) -> Tensor:
    require_elements(a, b)
    require(is_weight(b) and b.rank == 2 and a.rank, "its right operand is no constant matrix")
    depth, columns = b.value.tensor.static_shape or ()
    keep_error(a.size(-1) == depth, "its weights must have a row for each column of its input")
    weights, zeros = _signed(b, b_zero, columns)
    zero = by_row(a_zero)
    if (known := _fitting_bytes(weights)) is None:
        sums = _product(centred(a, zero).to("si16"), weights, 2)
    else:
        steps, shift = _unsigned(a, zero)
        sums = _product(steps, weights, 4)
        sums = sums if shift is None else sums - shift.to("si32") * known.sum(0, np.int32)
    return sums if zeros is None else sums - centred(a, zero).sum(-1, keepdims=True) * zeros


def _product(rows: Tensor, weights: Tensor, in_a_word: int) -> Tensor:
    whole = pad(rows, {-1: (0, -(weights.static_size(0) or 0) % in_a_word)})
    kernel = WeightProduct(machine().for_integers(), channels_in_a_word=in_a_word)
    operands = [whole, in_panels_of_words(weights[None], in_a_word)]
    return launch(kernel, operands, [*rows.shape[:-1], weights.size(1)], "si32")


def _fitting_bytes(weights: Tensor) -> Array | None:
    """The weights, if x86's product of bytes cannot saturate on them. It is faster than that of pairs."""
    if machine().pair_lanes not in BYTE_INSTRUCTIONS or (known := weights.constant) is None:
        return None
    is_small = known.min() >= -_LARGEST_BYTE_WEIGHT and known.max() <= _LARGEST_BYTE_WEIGHT
    return known if machine().has_vnni or is_small else None


def _unsigned(x: Tensor, zero: Tensor | None) -> tuple[Tensor, Tensor | None]:
    """The same numbers as unsigned bytes, and their zero point unless that is 0."""
    if x.dtype == "si8":
        shift = tensor(128, "ui8") if zero is None else (zero.to("si32") + 128).to("ui8")
        x, zero = (x.to("si32") + 128).to("ui8"), shift
    is_centred = zero is None or (zero.constant is not None and not zero.constant.any())
    return x, None if is_centred else zero


@decomposes("ConvInteger", because=_BECAUSE, name="integer-product")
def integer_conv(
    x: Tensor,
    w: Tensor,
    x_zero: Tensor | None,
    w_zero: Tensor | None,
    *,
    group: int,
    kernel_shape: Any = (),
    **attrs: Any,
) -> Tensor:
    require_elements(x, w)
    require(
        w.is_static and _is_single(x_zero), "its weights have dynamic sizes, or its input many zero points"
    )
    require_fitting_channels(x, w, group)
    filters, *inner = w.value.tensor.static_shape or ()
    windows = windows_of(x, static_kernel(w), **attrs)
    zero = None if x_zero is None else x_zero.reshape()
    pixels = centred(channels_last(x), zero)
    if inner[0] == 1 and filters == group > 1 and math.prod(inner) <= _LONGEST_SUM_OF_FLOATS:
        factors = centred(w, None if w_zero is None else along(w_zero.flatten(), 0, w.rank)).to("f32")
        return op.Conv(channels_first(pixels.to("f32")), factors, group=group, **attrs).to("si32")
    weights, zeros = _signed(w, w_zero, filters)
    if (known := _fitting_bytes(weights)) is None:
        sums = convolved(pixels.to("si16"), weights, group, windows)
    else:
        steps, shift = _unsigned(channels_last(x), zero)
        sums = convolved(steps, weights, group, windows, shift)
        sums = (
            sums if shift is None else sums - shift.to("si32") * known.reshape(filters, -1).sum(1, np.int32)
        )
    if zeros is not None:
        totals = convolved(pixels.to("si16"), tensor(np.ones([group, *inner], np.int8)), group, windows)
        sums = (
            sums - (totals if group == 1 else totals.take(np.arange(filters) * group // filters, -1)) * zeros
        )
    return channels_first(sums)


class _Dequantized(NamedTuple):
    steps: Tensor
    scale: Tensor
    zero: Tensor | None


def _dequantized(x: Tensor, filters_axis: int | None = None) -> _Dequantized:
    """Its scale is one number, or has one for each index of `filters_axis`."""
    node = current().around.replaced.get(x.value, x.value.producer)
    if not node or not node.op.endswith(".DequantizeLinear") or node.domain not in ("", "com.microsoft"):
        decline("its operands are not both dequantised")
    steps, scale, zero = Tensor(node.operand(0)), Tensor(node.operand(1)), node.optional_operand(2)
    require(steps.dtype in _BYTES and scale.dtype == x.dtype == "f32", "it is not of bytes and float32")
    is_by_filter = scale.rank == 1 and node.attrs.get("axis", 1) % max(x.rank, 1) == filters_axis
    require(
        not node.attrs.get("block_size") and (_is_single(scale) or is_by_filter),
        "its scales vary along the sum",
    )
    return _Dequantized(steps, scale.flatten(), Tensor(zero).flatten() if zero else None)


@decomposes("MatMul", "Gemm", because="a product of bytes is faster, and exact", name="quantized-product")
def product_of_dequantized(
    a: Tensor,
    b: Tensor,
    c: Tensor | None,
    *,
    alpha: float = 1,
    beta: float = 1,
    transA: int = 0,
    transB: int = 0,
) -> Tensor:
    left, right = _dequantized(a), _dequantized(b, 0 if transB else 1)
    require(is_weight(right.steps) and b.rank == 2 and a.rank > 1, "its right operand is no constant matrix")
    require(alpha == beta == 1 and not transA, "it scales, or transposes its input")
    require((b.static_size(transB) or 0) <= _LONGEST_EXACT_SUM, "its sums may overflow")
    sums = op.MatMulInteger(left.steps, right.steps.T if transB else right.steps, left.zero, right.zero)
    result = sums.to("f32") * (left.scale * right.scale)
    return result if c is None else result + c


@decomposes("Conv", because="a product of bytes is faster, and exact", name="quantized-product")
def conv_of_dequantized(x: Tensor, w: Tensor, bias: Tensor | None, **attrs: Any) -> Tensor:
    left, right = _dequantized(x), _dequantized(w, 0)
    shape = w.value.tensor.static_shape
    require(shape and math.prod(shape[1:]) <= _LONGEST_EXACT_SUM, "its sums may overflow")
    sums = op.ConvInteger(left.steps, right.steps, left.zero, right.zero, **attrs)
    return with_bias(sums.to("f32") * along(left.scale * right.scale, 1, x.rank), bias)


@decomposes("com.microsoft.MatMulNBits", because="IREE would unpack all weights on every run")
def packed_product(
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
    require_floats(a, scales)
    require(bits in (2, 4, 8) and block_size % 16 == 0 < block_size, "its blocks are no whole words")
    require(groups is None and not weight_prepacked, "its weights are reordered")
    blocks = -(-K // block_size)
    words = blocks * block_size * bits // 32
    require(_has_elements(b, N * words * 4) and _has_elements(scales, N * blocks), "its weights do not fit")
    keep_error(a.size(-1) == K, "its weights must have a row for each column of its input")
    packed = in_panels(b.reshape(N, words, 4).transpose(1, 2, 0)[None]).move_axis(-2, -1)
    operands = [
        pad(a, {-1: (0, blocks * block_size - K)}),
        packed,
        in_panels(scales.reshape(N, blocks).T[None]),
    ]
    if zeros is not None:
        operands.append(in_panels(_zero_points(zeros, N, blocks, bits).T[None]))
    kernel = PackedProduct(machine(), bits, block_size, zeros is not None)
    result = launch(kernel, operands, [*a.shape[:-1], N])
    return result if bias is None else result + bias.reshape(N)


def _has_elements(x: Tensor, count: int) -> bool:
    return math.prod(x.value.tensor.static_shape or (-1,)) == count


def _zero_points(zeros: Tensor, columns: int, blocks: int, bits: int) -> Tensor:
    """[columns, blocks], as floats."""
    if not zeros.is_integer:
        require(_has_elements(zeros, columns * blocks), "its zero points do not fit")
        return zeros.reshape(columns, blocks).to("f32")
    length = -(-blocks * bits // 8)
    require(_has_elements(zeros, columns * length), "its zero points do not fit")
    places = np.arange(blocks) * bits
    holders = zeros.reshape(columns, length).take(places // 8, 1).to("si32")
    levels: Tensor = holders / (2 ** (places % 8)) % 2**bits
    return levels.to("f32")
