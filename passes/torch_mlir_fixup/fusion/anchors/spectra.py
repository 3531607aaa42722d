"""Fourier transforms that are too long, or too dynamic, for a product with their basis."""

from __future__ import annotations

from typing import Any

from torch_mlir_fixup.build.tensors import Size, Tensor
from torch_mlir_fixup.decompositions import decomposes, require
from torch_mlir_fixup.decompositions.standard.fourier import (
    LONGEST_STORED_BASIS,
    check_parts,
    dft_with,
    stft_with,
)
from torch_mlir_fixup.fusion.anchors.launching import launch, machine, require_floats
from torch_mlir_fixup.kernels.fourier import FastFourier

_BECAUSE = "a product with its basis takes time in proportion to the square of its length"
_LONGEST_SLOW_POWER_OF_TWO = 256


def _fast(x: Tensor, outputs: Size, length: Size, is_inverse: bool) -> Tensor:
    require_floats(x)
    if isinstance(length, int):
        longest = LONGEST_STORED_BASIS if length & (length - 1) else _LONGEST_SLOW_POWER_OF_TWO
        require(length > longest, "it is short")
    check_parts(x)
    # The result's last size but one tells the kernel the length.
    whole = launch(FastFourier(machine(), is_inverse), [x], [*x.shape[:-2], length, 2])
    return whole.cut(-2, 0, outputs)


@decomposes("DFT", because=_BECAUSE, name="fft-kernel")
def dft(x: Tensor, length: Tensor | None, axis_operand: Tensor | None, **attrs: Any) -> Tensor:
    return dft_with(_fast, x, length, axis_operand, **attrs)


@decomposes("STFT", because=_BECAUSE, name="fft-kernel")
def stft(x: Tensor, step: Tensor, window: Tensor | None, length: Tensor | None, *, onesided: int) -> Tensor:
    return stft_with(_fast, x, step, window, length, onesided)
