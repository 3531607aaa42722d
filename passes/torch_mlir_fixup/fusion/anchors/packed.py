"""Products of floats with quantised weights, which stay narrow in memory."""

from __future__ import annotations

import math

import numpy as np

from torch_mlir_fixup.build.arrays import pad
from torch_mlir_fixup.build.conditions import check_operands
from torch_mlir_fixup.build.tensors import Tensor, tensor
from torch_mlir_fixup.decompositions import decomposes, require
from torch_mlir_fixup.fusion.anchors.launching import launch, machine, require_floats
from torch_mlir_fixup.fusion.anchors.layouts import as_transposed
from torch_mlir_fixup.fusion.anchors.panels import in_panels, is_weight
from torch_mlir_fixup.fusion.anchors.quantized import dequantized, with_flipped_signs
from torch_mlir_fixup.kernels.dequantizing_product import DequantizingProduct
from torch_mlir_fixup.kernels.nibble_product import NibbleProduct, RoundToBytes, tile_for_nibbles

_BECAUSE = "IREE would unpack all weights on every run"
_DEPTHS_DIFFER = "its weights must have a row for each column of its input"
_BLOCK_OF_BYTES = 128
# The level of `accuracy_level` at which a model allows its activations to be rounded to bytes.
_BYTES_ARE_ENOUGH = 4


@decomposes("com.microsoft.MatMulNBits", because=_BECAUSE)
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
    check_operands(a.size(-1) == K, _DEPTHS_DIFFER)
    parameters = [
        scales.reshape(N, blocks),
        *([] if zeros is None else [_zero_points(zeros, N, blocks, bits)]),
    ]
    may_round = accuracy_level == _BYTES_ARE_ENOUGH and bits == 4 and (zeros is None or zeros.is_integer)
    result = _product(
        pad(a, {-1: (0, blocks * block_size - K)}), b.reshape(N, words, 4), parameters, bits, may_round
    )
    return result if bias is None else result + bias.reshape(N)


@decomposes("MatMul", because=_BECAUSE, name="packed-product")
def product_with_bytes(a: Tensor, b: Tensor) -> Tensor:
    require_floats(a, b)
    require(b.rank == 2 and a.rank, "its right operand is no matrix")
    turned = as_transposed(b)
    is_turned = turned is not None and turned.order == (1, 0)
    steps, scale, zero = dequantized(turned.source, 0) if turned and is_turned else dequantized(b, 1)
    factors, shifts = scale.constant, np.zeros(1) if zero is None else zero.constant
    require(is_weight(steps) and factors is not None and shifts is not None, "its weights come at run time")
    assert factors is not None and shifts is not None
    depth, columns = b.value.tensor.static_shape or ()
    check_operands(a.size(-1) == depth, _DEPTHS_DIFFER)
    if steps.dtype == "si8":
        steps, shifts = with_flipped_signs(steps), shifts + 128.0
    block = min(_BLOCK_OF_BYTES, depth + -depth % 16)
    missing = -depth % block
    sizes = columns, (depth + missing) // block
    parameters = [
        tensor(np.broadcast_to(each.reshape(-1, 1), sizes).astype(np.float32)) for each in (factors, shifts)
    ]
    words = pad(steps if is_turned else steps.T, {1: (0, missing)}).reshape(
        columns, (depth + missing) // 4, 4
    )
    return _product(pad(a, {-1: (0, missing)}), words, parameters, 8, may_round=False)


def _product(a: Tensor, words: Tensor, parameters: list[Tensor], bits: int, may_round: bool) -> Tensor:
    """`parameters` are the scales, and the zero points if there are any, each of [columns, blocks]."""
    columns, count, _ = words.value.tensor.static_shape or ()
    blocks, has_zeros = parameters[0].static_size(1) or 1, len(parameters) > 1
    block_size, tile = count * 32 // bits // blocks, tile_for_nibbles(machine()) if may_round else None
    width = tile.width if tile else machine().width
    operands = [in_panels(words.transpose(1, 2, 0)[None], width).move_axis(-2, -1)]
    operands += [in_panels(each.T[None], width) for each in parameters]
    sizes = [*a.shape[:-1], columns]
    if not tile:
        return launch(DequantizingProduct(machine(), bits, block_size, has_zeros), [a, *operands], sizes)
    kernel = NibbleProduct(machine(), tile, not columns % width, block_size, has_zeros)
    rounded = launch(
        RoundToBytes(machine(), block_size), [a], [*a.shape[:-1], blocks * (block_size // 4 + 2)], "si32"
    )
    return launch(kernel, [rounded, *operands], sizes)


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
