"""The ops from bytes to bytes that onnxruntime's quantiser writes.

Halves are common in their results, so each rounds at the same step as its kernel.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from torch_mlir_fixup.build.arrays import concat, full, where
from torch_mlir_fixup.build.tensors import Tensor, emit, product, tensor
from torch_mlir_fixup.build.tracing import op_name
from torch_mlir_fixup.build.windows import patches, windows_of
from torch_mlir_fixup.decompositions import decomposes, op, require
from torch_mlir_fixup.decompositions.foreign.microsoft.operands import MS, all_of, single
from torch_mlir_fixup.decompositions.standard.quantization import centred, real, rounded

BECAUSE = "torch-mlir lacks it, or gives it no result type"


def _parameters(scale: Tensor, zero: Tensor | None) -> tuple[Tensor, Tensor]:
    """Both as float scalars."""
    return single(scale, "scale"), tensor(0.0) if zero is None else single(zero, "zero point").to("f32")


def dequantized(x: Tensor, scale: Tensor, zero: Tensor | None) -> Tensor:
    return real(x, single(scale, "scale"), None if zero is None else single(zero, "zero point"))


def _requantized(x: Tensor, scale: Tensor, zero: Tensor | None, like: Tensor) -> Tensor:
    scale, zero = _parameters(scale, zero)
    return rounded(x / scale, zero, like.dtype)


def _channels_first(x: Tensor, channels_last: int) -> Tensor:
    require(x.rank > 2, "it has no spatial axis")
    return x.move_axis(-1, 1) if channels_last else x


def _in_own_layout(x: Tensor, channels_last: int) -> Tensor:
    return x.move_axis(1, -1) if channels_last else x


@decomposes(MS + "QLinearAdd", MS + "QLinearMul", because=BECAUSE, name="q-linear")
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
    a_scale, a_zero = _parameters(a_scale, a_zero)
    b_scale, b_zero = _parameters(b_scale, b_zero)
    scale, zero = _parameters(scale, zero)
    left, right = a.to("f32") - a_zero, b.to("f32") - b_zero
    if op_name() == "QLinearAdd":
        steps = left * (a_scale / scale) + right * (b_scale / scale)
    else:
        steps = left * right * (a_scale * b_scale / scale)
    return rounded(steps + zero, None, a.dtype)


@decomposes(MS + "QLinearSigmoid", MS + "QLinearLeakyRelu", because=BECAUSE, name="q-linear")
def activation(
    x: Tensor, x_scale: Tensor, x_zero: Tensor | None, scale: Tensor, zero: Tensor | None, **attrs: Any
) -> Tensor:
    [result] = emit(op_name().removeprefix("QLinear"), dequantized(x, x_scale, x_zero), **attrs)
    return _requantized(result, scale, zero, x)


@decomposes(MS + "QLinearSoftmax", because=BECAUSE, name="q-linear")
def softmax(
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor | None,
    scale: Tensor,
    zero: Tensor | None,
    *,
    opset: int,
    axis: int = -1,
) -> Tensor:
    values = dequantized(x, x_scale, x_zero)
    if opset < 13:
        # The old Softmax goes over all axes from its own on.
        shares = op.Softmax(values.flatten(axis), axis=-1).reshape(*x.shape)
    else:
        shares = op.Softmax(values, axis=axis)
    scale, zero = _parameters(scale, zero)
    # onnxruntime gives 1 a whole number of steps.
    return rounded(shares * op.Floor(1 / scale), zero, x.dtype)


@decomposes(MS + "QLinearGlobalAveragePool", because=BECAUSE, name="q-linear")
def global_average_pool(
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor | None,
    scale: Tensor,
    zero: Tensor | None,
    *,
    channels_last: int = 0,
) -> Tensor:
    x = _channels_first(x, channels_last)
    (x_scale, x_zero), (scale, zero) = _parameters(x_scale, x_zero), _parameters(scale, zero)
    sums = centred(x, x_zero).sum(range(2, x.rank), keepdims=True).to("f32")
    factor = x_scale / (scale * tensor(product(x.shape[2:]), "f32"))
    return _in_own_layout(rounded(sums * factor, zero, x.dtype), channels_last)


@decomposes(MS + "QLinearAveragePool", because=BECAUSE, name="q-linear")
def average_pool(
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor | None,
    scale: Tensor,
    zero: Tensor | None,
    *,
    kernel_shape: Sequence[int],
    channels_last: int = 0,
    count_include_pad: int = 0,
    **attrs: Any,
) -> Tensor:
    x = _channels_first(x, channels_last)
    require(len(kernel_shape) == x.rank - 2, "its kernel does not fit its rank")
    windows, taps = windows_of(x, kernel_shape, is_pool=True, **attrs), range(2, x.rank)
    # Unlike in AveragePool, what hangs over the padding counts too.
    counts = tensor(math.prod(kernel_shape), "f32")
    if not count_include_pad:
        counts = patches(full([1, 1, *x.shape[2:]], 1, "f32"), windows).sum(taps)
    means = patches(dequantized(x, x_scale, x_zero), windows).sum(taps) / counts
    step, offset = _parameters(scale, zero)
    result = rounded(means / step + offset, None, x.dtype)
    # One window over the whole input goes to the global pool's kernel, which rounds otherwise.
    is_global = all_of(*(all_of(w.size == w.taps, w.before + w.after == 0) for w in windows))
    if is_global is not False:
        result = where(is_global, global_average_pool(x, x_scale, x_zero, scale, zero), result)
    return _in_own_layout(result, channels_last)


@decomposes(MS + "QLinearConcat", because=BECAUSE, name="q-linear")
def concatenation(scale: Tensor, zero: Tensor, *triples: Tensor, axis: int) -> Tensor:
    parts = [dequantized(*triples[start : start + 3]) for start in range(0, len(triples), 3)]
    return _requantized(concat(parts, axis), scale, zero, zero)


@decomposes(MS + "QLinearWhere", because=BECAUSE, name="q-linear")
def selection(condition: Tensor, *rest: Tensor) -> Tensor:
    scale, zero = rest[6:]
    chosen = op.Where(condition, dequantized(*rest[:3]), dequantized(*rest[3:6]))
    return _requantized(chosen, scale, zero, zero)


@decomposes(MS + "QLinearConv", because=BECAUSE, name="channels-last")
def convolution(x: Tensor, *rest: Tensor | None, channels_last: int = 0, **attrs: Any) -> Tensor:
    return _in_own_layout(op.QLinearConv(_channels_first(x, channels_last), *rest, **attrs), channels_last)


@decomposes(MS + "NhwcMaxPool", because=BECAUSE, name="channels-last")
def max_pool(x: Tensor, **attrs: Any) -> Tensor:
    return op.MaxPool(x.move_axis(-1, 1), **attrs).move_axis(1, -1)
