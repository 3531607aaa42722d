"""Pad by negative amounts, along run-time axes, and in the modes that copy elements."""

from __future__ import annotations

import numpy as np

from torch_mlir_fixup.build.arrays import arange, maximum, minimum, pad
from torch_mlir_fixup.build.conditions import as_declared
from torch_mlir_fixup.build.tensors import Operand, Size, Tensor, is_never_negative, tensor
from torch_mlir_fixup.decompositions import decomposes, op, require
from torch_mlir_fixup.decompositions.standard.run_time_axes import by_axis


@decomposes("Pad", because="torch-mlir cannot lower this form, or reads out of bounds in it")
def general_pad(x: Tensor, pads: Tensor, value: Tensor | None, axes: Tensor | None, *, mode: str) -> Tensor:
    has_plain_axes = axes is None or axes.constant is not None
    if mode == "reflect":
        is_plain = pads.constant is not None and is_never_negative(pads) and has_plain_axes
        require(not is_plain, "reflect-pad takes it")
    elif mode == "constant":
        require(not (is_never_negative(pads) and has_plain_axes), "it only adds a constant")
    count = len(list(pads)) // 2
    axes = tensor(np.arange(count)) if axes is None else axes
    befores, afters = by_axis(pads[:count], axes, x.rank, 0), by_axis(pads[count:], axes, x.rank, 0)
    grown: dict[int, tuple[Size, Size]] = {}
    for axis, (before, after) in enumerate(zip(befores, afters)):
        if isinstance(before, int) and isinstance(after, int) and before == after == 0:
            continue
        size = x.size(axis)
        length = maximum(size + before + after, 0)
        if mode != "constant":
            # onnxruntime cuts first, and copies from what is left.
            start, end = maximum(-before, 0), size + minimum(after, 0)
            x = x.take(start + _sources(mode, arange(length) - maximum(before, 0), end - start), axis)
        elif is_never_negative(before) and is_never_negative(after):
            grown[axis] = before, after
        else:
            x = pad(x, {axis: (maximum(before, 0), maximum(after, 0))}, _filler(value))
            x = x.take(arange(length) + maximum(-before, 0), axis)
    return as_declared(pad(x, grown, _filler(value)))


def _filler(value: Tensor | None) -> Operand:
    return 0 if value is None or value.dims == (0,) else value.reshape()


def _sources(mode: str, positions: Tensor, size: Size) -> Tensor:
    if mode == "edge":
        return op.Max(op.Min(positions, size - 1), 0)
    if mode == "wrap":
        return op.Mod(positions, maximum(size, 1))
    period = maximum(2 * size - 2, 1)
    phase = abs(positions) % period
    return op.Min(phase, period - phase)
