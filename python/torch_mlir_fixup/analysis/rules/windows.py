"""Convolutions, pools and resizing, with onnxruntime's sizes where ONNX's inference gives others."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from torch_mlir_fixup.analysis.rules.call import Call, rule
from torch_mlir_fixup.analysis.rules.indexing import replace
from torch_mlir_fixup.analysis.rules.reshaping import sizes_from
from torch_mlir_fixup.facts import arithmetic as ar
from torch_mlir_fixup.facts.dims import Dim, unknown
from torch_mlir_fixup.facts.values import Fact, Shape, Tensor, describe, unknown_sizes

# The operand that holds the weights of each kind of convolution.
_WEIGHTS = {"onnx.Conv": 1, "onnx.ConvInteger": 1, "onnx.QLinearConv": 3, "onnx.ConvTranspose": 1}


@dataclass(frozen=True)
class _Axis:
    """One spatial axis of a window. `span` is what the dilated kernel covers."""

    size: Dim
    span: Dim
    stride: int
    before: int
    after: int


def _axes(attrs: Mapping[str, Any], sizes: Shape, kernel: Sequence[Dim]) -> list[_Axis]:
    count = len(kernel)
    explicit = attrs.get("auto_pad", "NOTSET") in ("NOTSET", "")
    pads = (attrs.get("pads") if explicit else None) or (0,) * 2 * count
    strides, dilations = (attrs.get(name) or (1,) * count for name in ("strides", "dilations"))
    spans = [dilations[axis] * (kernel[axis] - 1) + 1 for axis in range(count)]
    return [_Axis(sizes[a], spans[a], strides[a], pads[a], pads[a + count]) for a in range(count)]


def _require_rank(call: Call, source: Tensor, kernel: Sequence[Dim]) -> None:
    if source.shape is not None and len(source.shape) != len(kernel) + 2:
        raise call.invalid(f"rejects {describe(source)}: it needs rank {len(kernel) + 2}")


def _is_same(attrs: Mapping[str, Any]) -> bool:
    return str(attrs.get("auto_pad", "")).startswith("SAME")


def _windows_of_a_conv(axis: _Axis) -> Dim:
    """It fails unless one window fits."""
    room = axis.size + axis.before + axis.after - axis.span
    return ar.as_size(ar.floor_div(ar.as_size(room + axis.stride), axis.stride))


def _windows(axis: _Axis, ceil_mode: bool) -> Dim:
    room = axis.size + axis.before + axis.after - axis.span
    steps = ar.as_size(ar.floor_div(ar.as_size(room + (axis.stride - 1) * ceil_mode), axis.stride))
    if ceil_mode:
        # The last window must start inside the input or the padding before it.
        steps = ar.select(ar.at_least(steps * axis.stride, axis.size + axis.before), steps - 1, steps)
    # onnxruntime rounds towards zero, so a window may be a little too long for the input.
    return ar.select(ar.less(-axis.stride, room), ar.as_size(steps + 1), 0)


def _windows_when_same(axis: _Axis) -> Dim:
    count = ar.as_size(ar.floor_div(axis.size + axis.stride - 1, axis.stride))
    # Empty weights make a kernel that covers nothing, and onnxruntime may run it.
    return ar.select(ar.at_least(axis.span, 1), count, unknown())


@rule("Conv", "ConvInteger", "QLinearConv")
def _convolution(call: Call) -> Fact | None:
    source, weights, attrs = call.tensor(0), call.tensor(_WEIGHTS[call.node.op]).shape, call.node.attrs
    dtype = "si32" if call.node.op == "onnx.ConvInteger" else source.dtype
    if weights is not None:
        _require_rank(call, source, weights[2:])
    if source.shape is None or weights is None:
        return Tensor(dtype, unknown_sizes(source.rank))
    size_of = _windows_when_same if _is_same(attrs) else _windows_of_a_conv
    sizes = map(size_of, _axes(attrs, source.shape[2:], weights[2:]))
    return Tensor(dtype, (source.shape[0], weights[0], *sizes))


@rule("MaxPool", "AveragePool", "LpPool")
def _pool(call: Call) -> list[Fact]:
    source, attrs = call.tensor(0), call.node.attrs
    _require_rank(call, source, attrs["kernel_shape"])
    shape = None
    if source.shape is not None:
        shape = source.shape[:2]
        for axis, taps in zip(_axes(attrs, source.shape[2:], attrs["kernel_shape"]), attrs["kernel_shape"]):
            if not _is_same(attrs):
                shape += (_windows(axis, call.is_one("ceil_mode")),)
            else:
                shape += (_dilated_same(axis, taps),)
    return [Tensor(source.dtype, shape), Tensor("si64", shape)]


def _dilated_same(axis: _Axis, taps: int) -> Dim:
    """onnxruntime pads a SAME pool as if it had no dilation, and then counts the windows that fit."""
    return _windows_when_same(axis) if axis.span == taps else unknown()


@rule("ConvTranspose")
def _transposed(call: Call) -> Fact:
    source, weights, attrs = call.tensor(0), call.tensor(1).shape, call.node.attrs
    if weights is not None:
        _require_rank(call, source, weights[2:])
    if source.shape is None or weights is None:
        return Tensor(source.dtype, unknown_sizes(source.rank))
    axes = _axes(attrs, source.shape[2:], weights[2:])
    sizes: list[Dim] = []
    for axis, extra in zip(axes, attrs.get("output_padding") or (0,) * len(axes)):
        whole = (axis.size - 1) * axis.stride + extra + axis.span
        if _is_same(attrs):
            sizes.append(ar.as_size(ar.minimum(whole, axis.size * axis.stride)))
        else:
            sizes.append(ar.as_size(whole - axis.before - axis.after))
    sizes = list(attrs.get("output_shape", ())[-len(axes) :]) or sizes
    return Tensor(source.dtype, (source.shape[0], weights[1] * call.int_attr("group", 1), *sizes))


@rule("Resize")
def _resize(call: Call) -> Fact:
    source, attrs = call.tensor(0), call.node.attrs
    if source.shape is None:
        return Tensor(source.dtype, None)
    axes = call.axes(attrs.get("axes") or range(len(source.shape)), len(source.shape))
    sizes: Sequence[Dim] | None = None
    if call.given(3) and call.tensor(3).shape != (0,):
        sizes = sizes_from(call, 3)
        if sizes is not None and len(sizes) != len(axes):
            raise call.invalid(f"rejects {describe(source)}: it has {len(sizes)} sizes")
        policy = attrs.get("keep_aspect_ratio_policy", "stretch")
        if sizes is not None and policy != "stretch":
            sizes = _with_aspect_ratio([source.shape[axis] for axis in axes], sizes, policy)
    elif call.given(2) and (scales := call.tensor(2).constant) is not None and scales.size == len(axes):
        sizes = [scaled_size(source.shape[axis], scale) for axis, scale in zip(axes, scales.flat)]
    shape = source.shape
    for index, axis in enumerate(axes):
        shape = replace(shape, axis, unknown() if sizes is None else sizes[index])
    return Tensor(source.dtype, shape)


def scaled_size(size: Dim, scale: float) -> Dim:
    """onnxruntime multiplies in float32, where 10 x 0.7 is 7."""
    if not 0 < scale < 2**24:
        return unknown()
    if isinstance(size, int):
        return int(np.float32(size) * np.float32(scale))
    numerator, denominator = float(scale).as_integer_ratio()
    is_exact = denominator == 1 or (numerator == 1 and denominator <= 2**10)
    return ar.as_size(ar.floor_div(size * numerator, denominator)) if is_exact else unknown()


def _with_aspect_ratio(before: list[Dim], wanted: Shape, policy: str) -> list[Dim] | None:
    old, new = ([size for size in sizes if isinstance(size, int) and size] for sizes in (before, wanted))
    if len(old) != len(before) or len(new) != len(wanted):
        return None
    ratios = np.array(new, np.float32) / np.array(old, np.float32)
    scale = ratios.min() if policy == "not_larger" else ratios.max()
    return [int(np.floor(float(scale * np.float32(size)) + 0.5)) for size in old]
