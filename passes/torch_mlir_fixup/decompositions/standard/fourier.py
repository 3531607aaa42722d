"""Fourier transforms as products with their basis. The work grows with the square of the length."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from torch_mlir_fixup.build.arrays import arange, for_axis, full, maximum, number, pad, stack, where
from torch_mlir_fixup.build.conditions import as_declared, check_operands, decline
from torch_mlir_fixup.build.tensors import Size, Tensor, tensor
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.decompositions import decomposes, op

LONGEST_STORED_BASIS = 2048
# Unless the length is a power of two, onnxruntime turns the first frequency by about this angle. The sign of
# its imaginary part decides between the phases pi and -pi, and vocoders compute on with that phase.
_TILT = 4e-7
# It also leaves rounding noise in a frequency that is absent, where our sums can cancel exactly. A vocoder
# divides the two parts, so the imaginary one gets this share of the first frequency, far below rounding.
_NOISE = 1e-14
# The real part, and the imaginary one if there is any.
Complex = tuple[Tensor, Tensor | None]
# From a signal, the number of frequencies, the length, and whether it is the inverse.
Transform = Callable[[Tensor, Size, Size, bool], Tensor]


def _basis(inputs: Size, outputs: Size, length: Size, dtype: str) -> tuple[Tensor, Tensor]:
    """The cosines and sines, [inputs, outputs]."""
    static = [size for size in (inputs, outputs, length) if isinstance(size, int)]
    if len(static) == 3 and 0 < static[2] <= LONGEST_STORED_BASIS:
        rows, columns, period = static
        angles = np.outer(np.arange(rows), np.arange(columns)) % period * (2 * np.pi / period)
        # Rounding makes the sines at 0 and at half a turn exactly 0, as in a fast transform.
        cosines, sines = np.cos(angles).round(15), np.sin(angles).round(15)
        if period & (period - 1) and dtype == "f32":
            sines[:, :1] = _TILT
        return tensor(cosines, dtype), tensor(sines, dtype)
    turns = arange(inputs)[:, None] * arange(outputs) % maximum(length, 1)
    radians = turns.to(dtype) * (2 * np.pi / tensor(length, dtype))
    return op.Cos(radians), op.Sin(radians)


def _by_product(x: Tensor, outputs: Size, length: Size, is_inverse: bool) -> Tensor:
    """Along the axis before that of the parts."""
    real, imaginary = _parts(x)
    cos, sin = _basis(real.size(-1), outputs, length, real.dtype)
    sin = sin if is_inverse else 0 - sin
    result = real @ stack([cos, sin], 2).flatten(1)
    if imaginary is not None:
        result = result + imaginary @ stack([0 - sin, cos], 2).flatten(1)
    result = result.split_axis(-1, outputs, 2)
    return result / tensor(length, real.dtype) if is_inverse else result


def check_parts(x: Tensor) -> None:
    check_operands((x.size(-1) >= 1) & (x.size(-1) <= 2), "its last axis must hold one or two parts")


def _parts(x: Tensor) -> Complex:
    check_parts(x)
    if x.dims[-1] == 1:
        return x[..., 0], None
    return x[..., 0], (x if x.dims[-1] == 2 else pad(x, {-1: (0, 1)}))[..., 1]


@decomposes("DFT", because="torch-mlir lowers only some of its forms")
def dft(x: Tensor, length: Tensor | None, axis_operand: Tensor | None, **attrs: Any) -> Tensor:
    return dft_with(_by_product, x, length, axis_operand, **attrs)


def dft_with(
    transform: Transform,
    x: Tensor,
    given_length: Tensor | None,
    axis_operand: Tensor | None,
    *,
    inverse: int = 0,
    onesided: int = 0,
    axis: int | None = None,
) -> Tensor:
    is_to_real = inverse and onesided

    def compute(known: int) -> Tensor:
        signal = x.move_axis(known, -2)
        size = signal.size(-2)
        length = maximum(2 * (size - 1), 0) if is_to_real else size
        length = length if given_length is None else maximum(number(given_length), 0)
        if is_to_real and isinstance(length, int) and not length:
            # torch-mlir crashes on the empty basis.
            return full([*signal.shape[:-2], 0, 1], 0, x.dtype).move_axis(-2, known)
        half = length // 2 + 1
        signal = signal.cut(-2, 0, half if is_to_real else length)
        if is_to_real:
            # Each frequency but the first and the middle one stands for its mirror image, too.
            index = arange(signal.size(-2))[:, None]
            signal = signal * op.Where((index == 0) | (2 * index == length), 1.0, 2.0).to(x.dtype)
        outputs = half if onesided and not inverse else length
        result = transform(signal, outputs, length, bool(inverse))
        return (result[..., :1] if is_to_real else result).move_axis(-2, known)

    default = 1 if current().build.opset < 20 else -2
    chosen: Size = default if axis is None else axis
    if axis_operand is not None:
        chosen = number(axis_operand)
    # A negative axis counts the axis of the two parts.
    return as_declared(for_axis(where(chosen < 0, chosen + x.rank, chosen), x.rank - 1, compute))


@decomposes("STFT", because="torch-mlir lowers only some of its forms")
def stft(
    x: Tensor, step: Tensor, window: Tensor | None, frame_length: Tensor | None, *, onesided: int
) -> Tensor:
    return stft_with(_by_product, x, step, window, frame_length, onesided)


def stft_with(
    transform: Transform,
    x: Tensor,
    step: Tensor,
    window: Tensor | None,
    frame_length: Tensor | None,
    onesided: int,
) -> Tensor:
    if window is not None:
        length = window.size(0)
    elif frame_length is not None:
        length = maximum(number(frame_length), 0)
    else:
        decline("it has neither a window nor a frame length")
    stride = maximum(number(step), 1)
    check_operands(x.size(1) >= length, "its signal must be as long as a frame")
    starts = arange(maximum(x.size(1) - length, 0) // stride + 1) * stride
    frames = (x[..., None] if x.rank == 2 else x).take(starts[:, None] + arange(length), 1)
    frames = frames if window is None else frames * window[:, None]
    result = transform(frames, length // 2 + 1 if onesided else length, length, False)
    if isinstance(length, int) and length & (length - 1) and x.dtype == "f32":
        result = result - abs(result[..., :1, :1]) * tensor(np.array([0, _NOISE]), "f32")
    return as_declared(result)
