"""Softmax, and the norms as formulas. A kernel finds the mean of a row just before it needs it."""

from __future__ import annotations

from typing import Any

from torch_mlir_fixup.build.arrays import along
from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.build.tracing import current, op_name
from torch_mlir_fixup.decompositions import decomposes, op, require
from torch_mlir_fixup.decompositions.iree_defects.float64 import spelt_out_softmax
from torch_mlir_fixup.decompositions.standard.normalization import standardized
from torch_mlir_fixup.fusion.anchors.launching import launch, machine, require_floats
from torch_mlir_fixup.fusion.anchors.layouts import has_channels_last
from torch_mlir_fixup.kernels.softmax import Softmax

_BECAUSE = "IREE's own code for it is slower, and sums through one accumulator"
_NAME = "row-kernels"


@decomposes("Softmax", "LogSoftmax", because=_BECAUSE, name=_NAME)
def softmax(x: Tensor, *, axis: int) -> Tensor:
    require_floats(x)
    require(x.rank, "it has no axis")
    if op_name() == "LogSoftmax" or axis % x.rank != (1 if has_channels_last(x) else x.rank - 1):
        return spelt_out_softmax(x, axis)
    rows = x.move_axis(axis, -1)
    return launch(Softmax(machine()), [rows], rows.shape).move_axis(-1, axis)


@decomposes("LayerNormalization", because=_BECAUSE, name=_NAME)
def layer_norm(
    x: Tensor, scale: Tensor, bias: Tensor | None, *, axis: int, epsilon: float, **_: Any
) -> Tensor:
    require(len(current().node.results) == 1, "it gives its statistics")
    operands = [scale] if bias is None else [scale, bias]
    require_floats(x, *operands)
    require(x.rank and all(y.dims == x.dims[axis:] for y in operands), "its scale or its bias is stretched")
    result = standardized(x, range(axis % x.rank, x.rank), epsilon)[0] * scale
    return result if bias is None else result + bias


@decomposes("InstanceNormalization", because=_BECAUSE, name=_NAME)
def instance_norm(x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float) -> Tensor:
    require_floats(x, scale, bias)
    require(x.rank > 2 and scale.rank == bias.rank == 1, "its operands do not fit")
    rows = x if has_channels_last(x) else x.flatten(2)
    result = standardized(rows, range(2, rows.rank), epsilon)[0]
    result = result * along(scale, 1, rows.rank) + along(bias, 1, rows.rank)
    return result if rows is x else result.reshape(*x.shape)


@decomposes("BatchNormalization", because=_BECAUSE, name=_NAME)
def batch_norm(x: Tensor, *parameters: Tensor, epsilon: float, training_mode: int, **_: Any) -> Tensor:
    require_floats(x, *parameters)
    require(not training_mode and x.rank > 1, "it trains, or has no channels")
    require(all(y.rank == 1 for y in parameters), "its operands do not fit")
    scale, bias, mean, variance = (along(y, 1, x.rank) for y in parameters)
    return (x - mean) * (scale / op.Sqrt(variance + epsilon)) + bias
