"""Quantised products in narrow integers. The zero points leave the sum, which is exact."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from torch_mlir_fixup.build.arrays import along, ceil_div, full, maximum, pad
from torch_mlir_fixup.build.conditions import check_operands, decline
from torch_mlir_fixup.build.tensors import Tensor, tensor
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.build.windows import static_kernel, windows_of
from torch_mlir_fixup.decompositions import decomposes, op, require
from torch_mlir_fixup.decompositions.standard.convolutions import with_bias
from torch_mlir_fixup.decompositions.standard.quantization import by_row, centred
from torch_mlir_fixup.devices.cpus import Tile
from torch_mlir_fixup.facts.values import Array
from torch_mlir_fixup.fusion.anchors.convolutions import convolved, require_fitting_channels
from torch_mlir_fixup.fusion.anchors.launching import (
    machine,
    require_elements,
)
from torch_mlir_fixup.fusion.anchors.layouts import channels_first, channels_last
from torch_mlir_fixup.fusion.anchors.panels import is_weight
from torch_mlir_fixup.fusion.anchors.products import by_panels
from torch_mlir_fixup.ir.constants import Constant

_BECAUSE = "IREE would widen the weights to 32 bits on every run"
_BYTES = ("si8", "ui8")
# Beyond this, a sum of products of two centred bytes may not fit in 32 bits.
_LONGEST_EXACT_SUM = 2**31 // 255**2
_LONGEST_SUM_OF_FLOATS = 2**24 // 255**2


def _is_single(x: Tensor | None) -> bool:
    return x is None or all(dim == 1 for dim in x.dims)


def with_flipped_signs(weights: Tensor) -> Tensor:
    """Bytes with a sign as those without, which are larger by 128, and the other way round."""
    source, dtype = weights.value.producer, "si8" if weights.dtype == "ui8" else "ui8"
    stored = source.attrs.get("value") if source and source.kind == "onnx.Constant" else None
    if not isinstance(stored, Constant):
        return (weights.to("si32") + (128 if dtype == "ui8" else -128)).to(dtype)

    def read() -> bytes:
        return (np.frombuffer(stored.read() or b"", np.uint8) ^ 128).tobytes()

    return op.Constant(
        value=stored.derived.setdefault("flipped", Constant(dtype, stored.shape, read, stored.name))
    )


def _signed(weights: Tensor, zero: Tensor | None, filters: int) -> tuple[Tensor, Tensor | None]:
    """The weights with a sign, and the zero point of each filter that is then left, unless all are 0."""
    middle = 128 * (weights.dtype == "ui8")
    require(_is_single(zero) or (zero is not None and zero.dims == (filters,)), "its zero points do not fit")
    weights = with_flipped_signs(weights) if middle else weights
    known = np.zeros(1) if zero is None else zero.constant
    if known is not None and (known == middle).all():
        return weights, None
    return weights, (full([1], 0, "si32") if zero is None else zero.to("si32").flatten()) - middle


@decomposes("MatMulInteger", because=_BECAUSE, name="integer-product")
def integer_product(a: Tensor, b: Tensor, a_zero: Tensor | None, b_zero: Tensor | None) -> Tensor:
    require_elements(a, b)
    require(b.is_static and b.rank == 2 and a.rank, "its right operand is no matrix of static shape")
    depth, columns = b.value.tensor.static_shape or ()
    check_operands(a.size(-1) == depth, "its weights must have a row for each column of its input")
    weights, zeros = _signed(b, b_zero, columns)
    zero, (tile, known) = by_row(a_zero), _tile_for(weights, columns)
    if known is None:
        sums = by_panels(centred(a, zero).to("si16"), weights, tile)
    else:
        steps, shift = _as_bytes(a, zero, tile.dtype)
        sums = by_panels(steps, weights, tile)
        sums = sums if shift is None else sums - shift.to("si32") * known.sum(0, np.int32)
    return sums if zeros is None else sums - centred(a, zero).sum(-1, keepdims=True) * zeros


@decomposes("MatMulInteger", because="IREE's product of integers is several times slower than ours of floats")
def product_in_floats(a: Tensor, b: Tensor, a_zero: Tensor | None, b_zero: Tensor | None) -> Tensor:
    """The depth is cut into pieces so short that their sums are exact."""
    require_elements(a, b)
    require(min(a.rank, b.rank) >= 2, "it has a vector")
    left, right = centred(a, by_row(a_zero)).to("f32"), centred(b, b_zero).to("f32")
    check_operands(a.size(-1) == b.size(-2), "its operands must agree in the size that is summed over")
    depth = a.static_size(-1) or b.size(-2)
    if isinstance(depth, int) and depth <= _LONGEST_SUM_OF_FLOATS:
        return (left @ right).to("si32")
    pieces = maximum(ceil_div(depth, _LONGEST_SUM_OF_FLOATS), 1)
    length = ceil_div(depth, pieces)
    left, right = (
        pad(x, {axis: (0, pieces * length - depth)}).split_axis(axis, pieces, length)
        for x, axis in ((left, -1), (right, -2))
    )
    return (left.move_axis(-2, -3) @ right).to("si32").sum(-3)


def _tile_for(weights: Tensor, columns: int) -> tuple[Tile, Array | None]:
    """A tile of bytes needs the weights themselves, for the share of the rows' zero point."""
    if (known := weights.constant) is None:
        return machine().tile_for(columns, ("si16",)), None
    tile = machine().tile_for(columns, ("si16", *_BYTES), max(int(known.max()), -int(known.min())))
    return tile, known if tile.dtype in _BYTES else None


def _as_bytes(x: Tensor, zero: Tensor | None, dtype: str) -> tuple[Tensor, Tensor | None]:
    """The same numbers as bytes of this type, and their zero point unless that is 0."""
    if x.dtype != dtype:
        gain = 128 if dtype == "ui8" else -128
        shift = tensor(gain, dtype) if zero is None else (zero.to("si32") + gain).to(dtype)
        x, zero = (x.to("si32") + gain).to(dtype), shift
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
    tile, known = _tile_for(weights, filters // group)
    if known is None:
        sums = convolved(pixels.to("si16"), weights, group, windows, tile)
    else:
        steps, shift = _as_bytes(channels_last(x), zero, tile.dtype)
        sums = convolved(steps, weights, group, windows, tile, shift)
        sums = (
            sums if shift is None else sums - shift.to("si32") * known.reshape(filters, -1).sum(1, np.int32)
        )
    if zeros is not None:
        totals = convolved(
            pixels.to("si16"),
            tensor(np.ones([group, *inner], np.int8)),
            group,
            windows,
            machine().tile_for(1, ("si16",)),
        )
        sums = (
            sums - (totals if group == 1 else totals.take(np.arange(filters) * group // filters, -1)) * zeros
        )
    return channels_first(sums)


class _Dequantized(NamedTuple):
    steps: Tensor
    scale: Tensor
    zero: Tensor | None


def dequantized(x: Tensor, filters_axis: int | None = None) -> _Dequantized:
    """Its scale is one number, or has one for each index of `filters_axis`."""
    node = current().context.replaced.get(x.value, x.value.producer)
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
    left, right = dequantized(a), dequantized(b, 0 if transB else 1)
    require(is_weight(right.steps) and b.rank == 2 and a.rank > 1, "its right operand is no constant matrix")
    require(alpha == beta == 1 and not transA, "it scales, or transposes its input")
    require((b.static_size(transB) or 0) <= _LONGEST_EXACT_SUM, "its sums may overflow")
    sums = op.MatMulInteger(left.steps, right.steps.T if transB else right.steps, left.zero, right.zero)
    result = sums.to("f32") * (left.scale * right.scale)
    return result if c is None else result + c


@decomposes("Conv", because="a product of bytes is faster, and exact", name="quantized-product")
def conv_of_dequantized(x: Tensor, w: Tensor, bias: Tensor | None, **attrs: Any) -> Tensor:
    left, right = dequantized(x), dequantized(w, 0)
    shape = w.value.tensor.static_shape
    require(shape and math.prod(shape[1:]) <= _LONGEST_EXACT_SUM, "its sums may overflow")
    sums = op.ConvInteger(left.steps, right.steps, left.zero, right.zero, **attrs)
    return with_bias(sums.to("f32") * along(left.scale * right.scale, 1, x.rank), bias)
