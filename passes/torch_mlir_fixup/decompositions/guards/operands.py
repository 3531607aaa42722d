"""Operands that must not be empty, or must agree in size, for ops that upstream runs regardless."""

from __future__ import annotations

from typing import Any

from torch_mlir_fixup.build.conditions import check_data, check_operands
from torch_mlir_fixup.build.tensors import Tensor, product
from torch_mlir_fixup.build.tracing import op_name
from torch_mlir_fixup.build.windows import static_kernel, windows_of
from torch_mlir_fixup.decompositions.framework.registry import guards

_NAME = "size-checks"


@guards("GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool", name=_NAME)
def global_pool(x: Tensor, **_: Any) -> None:
    check_operands((product(x.shape[1:]) > 0) | (x.size(0) <= 0), "its input must not be empty")


@guards("GridSample", name=_NAME)
def image(x: Tensor, grid: Tensor, **_: Any) -> None:
    is_unread = product(grid.shape) * x.size(1) <= 0
    check_operands((product(x.shape[2:]) > 0) | is_unread, "its image must not be empty")


@guards("LayerNormalization", "RMSNormalization", name=_NAME)
def rows(x: Tensor, *parameters: Tensor | None, axis: int = -1, **_: Any) -> None:
    check_operands(product(x.shape[axis:]) > 0, "its rows must not be empty")
    for parameter in parameters:
        for own, size in zip([] if parameter is None else parameter.shape[::-1], x.shape[::-1]):
            check_operands((own == size) | (own == 1), "its scale and its bias must broadcast to its input")


@guards("QuantizeLinear", "DequantizeLinear", name=_NAME)
def zero_points(_: Tensor, scale: Tensor, zero: Tensor | None, **__: Any) -> None:
    if zero is not None:
        check_operands(product(zero.shape) == product(scale.shape), "it needs a zero point for each scale")


@guards("QLinearConv", name=_NAME)
def filter_scales(*operands: Tensor, **_: Any) -> None:
    weights, *parameters = operands[3:6]
    for count in (product(parameter.shape) for parameter in parameters):
        check_operands(
            (count == 1) | (count == weights.size(0)), "it needs one scale, or one for each filter"
        )


@guards("DeformConv", name=_NAME)
def offsets(x: Tensor, weights: Tensor, shifts: Tensor, *_: Tensor | None, **attrs: Any) -> None:
    placing = {key: attrs[key] for key in ("pads", "strides", "dilations") if key in attrs}
    for window in windows_of(x, static_kernel(weights), **placing):
        check_operands(shifts.size(window.axis) == window.count, "it needs offsets for each window")


@guards("TensorScatter", name=_NAME)
def cache_update(
    cache: Tensor, update: Tensor, starts: Tensor | None, *, axis: int = -2, mode: str = "linear"
) -> None:
    for other, (size, own) in enumerate(zip(cache.shape, update.shape)):
        check_operands(
            own <= size if other == axis % cache.rank else own == size, "its update must fit its cache"
        )
    if starts is not None:
        check_operands(starts.size(0) == cache.size(0), "it needs a position for each batch")
        is_inside = (starts + update.size(axis) <= cache.size(axis)) | (mode == "circular")
        check_data((starts >= 0) & is_inside, "an index is out of range")


@guards("RNN", "GRU", "LSTM", name=_NAME)
def gates(
    _: Tensor, weights: Tensor, recurrence: Tensor, bias: Tensor | None, *__: Tensor | None, **___: Any
) -> None:
    width = {"RNN": 1, "GRU": 3, "LSTM": 4}[op_name()] * recurrence.size(2)
    check_operands(
        (weights.size(1) == width) & (recurrence.size(1) == width), "its weights must fit its units"
    )
    if bias is not None:
        check_operands(bias.size(1) == 2 * width, "its bias must fit its units")


@guards("DFT", name=_NAME)
def half_spectrum(x: Tensor, *_: Tensor | None, inverse: int = 0, onesided: int = 0, **__: Any) -> None:
    if inverse and onesided:
        check_operands(x.size(-1) == 2, "the inverse of half a spectrum must be given complex numbers")
