"""MelWeightMatrix: a triangle for each band, with its corners at whole frequency bins."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from torch_mlir_fixup.build.arrays import arange, maximum, minimum, number
from torch_mlir_fixup.build.conditions import as_declared, check_operands
from torch_mlir_fixup.build.tensors import Size, Tensor, tensor
from torch_mlir_fixup.decompositions import decomposes, op, require
from torch_mlir_fixup.facts.dtypes import FROM_ONNX

# A buffer may be allocated before a check fails, so its size must never wrap.
_LONGEST = 2**30


@decomposes("MelWeightMatrix", because="torch-mlir cannot lower it with some operands constant")
def mel_weight_matrix(
    bands: Tensor, length: Tensor, rate: Tensor, lower: Tensor, upper: Tensor, *, output_datatype: int
) -> Tensor:
    require(lower.dtype == "f32", "onnxruntime takes its edges only as float32")
    check_operands(number(bands) >= 0, "its number of bands must not be negative")
    check_operands((number(bands) <= _LONGEST) & (number(length) <= _LONGEST), "its sizes are out of range")
    count, samples = (minimum(maximum(number(size), 0), _LONGEST) for size in (bands, length))
    bins = samples // 2 + 1
    for edge in (lower, upper):
        place = op.Floor(tensor(number(length) + 1, "f32") * edge.reshape() / tensor(number(rate), "f32"))
        check_operands((place >= 0) & (place < tensor(bins, "f32")), "its edges must lie within the spectrum")
    corners = _corners(count, [length, rate, lower, upper])
    left, centre, right = (corners.take(arange(count) + offset, 0) for offset in range(3))
    at = arange(bins, "f32")[:, None]
    rising = op.Where(at == centre, 1, op.Max(at - left, 0) / op.Max(centre - left, 1))
    falling = op.Max(right - at, 0) / op.Max(right - centre, 1)
    return as_declared(op.Where(at <= centre, rising, falling).to(FROM_ONNX[output_datatype]))


def _corners(count: Size, operands: list[Tensor]) -> Tensor:
    """In float64, as in onnxruntime, since they are rounded down. Constants need no float64 in the model."""
    constants = [operand.constant for operand in operands]
    if isinstance(count, int) and all(constant is not None for constant in constants):
        numbers = [np.asarray(constant, np.float64).reshape(()) for constant in constants]
        with np.errstate(all="ignore"):
            return tensor(np.floor(_places(np.arange(count + 2), count + 2, np.log10, *numbers)), "f32")
    wide = [operand.reshape().to("f64") for operand in operands]
    steps, total = arange(count + 2, "f64"), tensor(count + 2, "f64")
    return op.Floor(op.Max(_places(steps, total, _log10, *wide), 0)).to("f32")


def _places(steps: Any, total: Any, log10: Any, length: Any, rate: Any, lower: Any, upper: Any) -> Any:
    low, high = (2595 * log10(1 + edge / 700) for edge in (lower, upper))
    mels = low + (high - low) / total * steps
    return (length + 1) * (700 * (10 ** (mels / 2595) - 1)) / rate


def _log10(x: Tensor) -> Tensor:
    return op.Log(x) / math.log(10)
