"""Axes, lengths and scales that an op takes as operands, and that only a run tells."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from torch_mlir_fixup.analysis.rules.elementwise import REDUCTIONS
from torch_mlir_fixup.build.arrays import maximum, numbers, where
from torch_mlir_fixup.build.conditions import check_data, check_operands, check_sizes_from_data, refuse
from torch_mlir_fixup.build.tensors import Tensor, is_never_negative, op, product
from torch_mlir_fixup.build.tracing import op_name
from torch_mlir_fixup.decompositions.framework.registry import guards
from torch_mlir_fixup.facts.dims import MAX_SIZE, Dim, Expr, bounds
from torch_mlir_fixup.facts.dtypes import INT64_MAX

_NAME = "size-checks"
_AXES_OPERAND = {"DFT": 1, "Pad": 2, "Slice": 2}


@guards(*REDUCTIONS, "CumSum", "CumProd", "Squeeze", "Unsqueeze", *_AXES_OPERAND, name=_NAME)
def run_time_axes(x: Tensor, *rest: Tensor | None, **_: Any) -> None:
    position = _AXES_OPERAND.get(op_name(), 0)
    axes = rest[position] if position < len(rest) else None
    if axes is None or axes.constant is not None or not axes.is_static or not x.rank:
        return
    rank = x.rank + len(list(axes.flatten())) if op_name() == "Unsqueeze" else x.rank
    check_operands((axes >= -rank) & (axes < rank), "an axis is out of range")
    if op_name() == "Slice":
        check_operands((axes[:, None] % rank == axes % rank).to("si64").sum(1) <= 1, "it names an axis twice")
    if op_name() == "DFT":
        check_operands(axes % rank < rank - 1, "its last axis holds the parts of a number")


@guards("Slice", name=_NAME)
def steps(_: Tensor, *rest: Tensor | None) -> None:
    if len(rest) == 4 and rest[3] is not None:
        check_operands(rest[3] != 0, "its steps must not be 0")


@guards("Reshape", name=_NAME)
def target(x: Tensor, sizes: Tensor, *, allowzero: int = 0) -> None:
    """Where the Reshape is lowered, its elements are counted by sizes that take all this for granted."""
    items, given = sizes.value.tensor.integers or [], numbers(sizes)
    open_axes = [axis for axis, item in enumerate(items) if bounds(item)[0] < 0]
    for size in [] if allowzero else given[x.rank :]:
        check_operands(size != 0, "a 0 in its target has no size to copy")
    if not open_axes:
        return
    for axis in open_axes:
        check_operands(given[axis] >= -1, "its target must hold no size below -1")
    count = sum(where(given[axis] < 0, 1, 0) for axis in open_axes)
    check_operands(count <= 1, "its target must hold -1 at most once")
    for axis, own in enumerate([] if allowzero else x.shape[: len(given)]):
        given[axis] = where(given[axis] == 0, own, given[axis])
    known = product(where(size < 0, 1, size) for size in given)
    fits = where(count > 0, (known > 0) | bool(allowzero), known == product(x.shape))
    check_operands(fits, "its result must have as many elements as its operand")


@guards("Expand", name=_NAME)
def expansion(x: Tensor, counts: Tensor) -> None:
    """Sizes that may be 1 are checked where they are stretched."""
    for dim, size, count in zip(x.dims[::-1], x.shape[::-1], numbers(counts)[::-1]):
        if bounds(dim)[0] > 1:
            check_operands((count == size) | (count == 1), "its operands do not broadcast")


@guards("Tile", "Expand", name=_NAME)
def repeats(_: Tensor, counts: Tensor) -> None:
    if not _come_from_data(counts):
        for count in numbers(counts):
            check_operands(count >= 0, "its sizes must not be negative")


@guards("Expand", "Tile", "Pad", "CenterCropPad", name=_NAME)
def sizes_from_data(x: Tensor, amounts: Tensor, *_: Tensor | None, **__: Any) -> list[Tensor]:
    return [x, _sane(amounts)]


@guards("ConstantOfShape", name=_NAME)
def shape_from_data(sizes: Tensor, **_: Any) -> list[Tensor]:
    return [_sane(sizes)]


def _come_from_data(amounts: Tensor) -> bool:
    items = amounts.value.tensor.integers or []
    return any(isinstance(item, Expr) and item.symbol and bounds(item)[1] == INT64_MAX for item in items)


def _ask_for_an_existing_shape(amounts: Tensor) -> bool:
    """A clamp would only hide that the two tensors have the same sizes."""
    source = amounts.value.producer
    if not source or source.kind != "onnx.Shape" or source.attrs.get("start") or "end" in source.attrs:
        return False
    return op_name() in ("ConstantOfShape", "Expand")


def _sane(amounts: Tensor) -> Tensor:
    """A buffer may be allocated before a check fails, so its size must never wrap."""
    if not _come_from_data(amounts) or _ask_for_an_existing_shape(amounts):
        return amounts
    items, is_pad = amounts.value.tensor.integers or [], op_name() == "Pad"
    is_sane = _pads_fit(amounts, len(items) // 2) if is_pad else _sizes_fit(amounts, items)
    check_sizes_from_data(is_sane)
    return op.Where(is_sane, amounts, 0 if is_pad else 1)


def _pads_fit(pads: Tensor, axes: int) -> Tensor:
    factors = op.Max(abs(pads.to("f32")), 1)
    return op.Max(factors[:axes], factors[axes:]).reduce("Prod") <= MAX_SIZE


def _sizes_fit(sizes: Tensor, items: Sequence[Dim]) -> Tensor:
    fixed = [item for item in items if isinstance(item, int) and item > 0]
    if len(fixed) == len(items) - 1:
        # In integers, the host can test it.
        [size] = (sizes[index] for index, item in enumerate(items) if not isinstance(item, int))
        return (size >= 0) & (size <= MAX_SIZE // math.prod(fixed))
    return (op.Max(sizes.to("f32"), 1).reduce("Prod") <= MAX_SIZE) & (sizes.min() >= 0)


@guards("TopK", name=_NAME)
def count_of_largest(x: Tensor, count: Tensor, *, axis: int = -1, **_: Any) -> None:
    check_operands(
        (count >= 0) & (count <= x.size(axis)), "k must not exceed the size of its axis, nor be negative"
    )


@guards("BlackmanWindow", "HammingWindow", "HannWindow", name=_NAME)
def window_length(length: Tensor, **_: Any) -> None:
    check_operands((length >= 0) & (length.to("si64") <= MAX_SIZE), "its length is out of range")


@guards("STFT", name=_NAME)
def frames(_: Tensor, step: Tensor, __: Tensor | None, length: Tensor | None, **___: Any) -> None:
    check_operands(step > 0, "its step must be positive")
    if length is not None:
        check_operands(length > 0, "its frames must not be empty")


@guards("OneHot", name=_NAME)
def classes(_: Tensor, depth: Tensor, __: Tensor, **___: Any) -> None:
    check_operands(depth >= 1, "its depth must be positive")


@guards("Resize", name=_NAME)
def scaling(x: Tensor, _: Tensor | None, scales: Tensor | None, sizes: Tensor | None, **attrs: Any) -> None:
    if scales is not None:
        check_operands((scales > 0) & (scales < np.inf), "its scales must be positive and finite")
    if sizes is not None:
        for size in numbers(sizes):
            check_operands((size > 0) | (product(x.shape) <= 0), "its sizes must be positive")
        if attrs.get("keep_aspect_ratio_policy", "stretch") == "stretch":
            for axis, size in zip(attrs.get("axes") or range(x.rank), numbers(sizes)):
                check_operands((x.size(axis) > 0) | (size <= 0), "an empty axis cannot grow")


@guards("Col2Im", name=_NAME)
def blocks(
    x: Tensor,
    image: Tensor,
    block: Tensor,
    *,
    pads: Sequence[int] = (),
    dilations: Sequence[int] = (),
    **_: Any,
) -> None:
    check_operands((image > 0) & (block > 0), "its sizes must be positive")
    sizes = numbers(image)
    for index, (size, taps) in enumerate(zip(sizes, numbers(block))):
        span = (taps - 1) * (dilations[index] if dilations else 1) + 1
        check_operands(size + sum(pads[index :: len(sizes)]) >= span, "its image is too small for one block")
    fits = x.size(1) % maximum(product(numbers(block)), 1) <= 0
    check_operands(fits & (x.size(1) > 0), "its channels must be whole blocks")


@guards("RoiAlign", name=_NAME)
def boxes(x: Tensor, corners: Tensor, _: Tensor, **attrs: Any) -> None:
    check_operands(
        (product(x.shape[2:]) > 0) | (corners.size(0) * x.size(1) <= 0), "its image must not be empty"
    )
    check_operands(corners.size(1) == 4, "a box must have four coordinates")
    check_data(abs(corners) < np.inf, "its boxes must be finite")
    is_centred = attrs.get("coordinate_transformation_mode", "half_pixel") == "half_pixel"
    if is_centred and attrs.get("sampling_ratio", 0) <= 0:
        scaled = corners * attrs.get("spatial_scale", 1.0) - 0.5
        across = op.Ceil((scaled[:, 2] - scaled[:, 0]) / attrs.get("output_width", 1))
        down = op.Ceil((scaled[:, 3] - scaled[:, 1]) / attrs.get("output_height", 1))
        check_data(across * down >= 0, "a box must not be inverted along one axis")


@guards("com.microsoft.MatMulNBits", name=_NAME)
def weight_blocks(*_: Tensor | None, block_size: int, **__: Any) -> None:
    check_operands(
        block_size >= 16 and block_size.bit_count() == 1, "its block_size must be a power of two from 16 on"
    )


@guards("RotaryEmbedding", name=_NAME)
def rotation(
    x: Tensor,
    cosines: Tensor,
    sines: Tensor,
    positions: Tensor | None,
    *,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
    **_: Any,
) -> None:
    width = rotary_embedding_dim or (x.size(-1) if x.rank == 4 else x.size(-1) // num_heads)
    for table in (cosines, sines):
        check_operands(table.size(-1) == width // 2, "its tables need a column for each rotated pair")
    if positions is not None:
        check_data(positions >= 0, "an index is out of range")


@guards("CausalConvWithState", name=_NAME)
def causal_sequence(
    x: Tensor, weights: Tensor, _: Tensor | None, state: Tensor | None, *, dilation: int = 1, **__: Any
) -> None:
    check_operands(x.size(-1) > 0, "its sequence must not be empty")
    if state is not None:
        reach = (weights.size(-1) - 1) * dilation
        check_operands(state.size(-1) == reach, "its past state must be as long as its kernel reaches back")


@guards("LinearAttention", name=_NAME)
def attended_values(_: Tensor, __: Tensor, value: Tensor, *___: Tensor | None, **____: Any) -> None:
    check_operands(value.size(-1) > 0, "its values must not be empty")


@guards("ScatterElements", "ScatterND", name=_NAME)
def known_reduction(*_: Tensor, reduction: str = "none", **__: Any) -> None:
    if reduction not in ("none", "add", "mul", "max", "min"):
        refuse(f"the reduction '{reduction}' is not implemented", "use none, add, mul, max or min")


@guards("AffineGrid", name=_NAME)
def transforms(theta: Tensor, sizes: Tensor, **_: Any) -> list[Tensor]:
    count = len(list(sizes)) - 2
    check_operands((theta.size(1) == count) & (theta.size(2) == count + 1), "its matrices must fit its grid")
    check_operands(sizes >= 0, "its sizes must not be negative")
    check_operands(sizes[0] == theta.size(0), "it needs a matrix for each batch")
    return [] if is_never_negative(sizes) else [theta, maximum(sizes, 0)]


@guards("Dropout", name=_NAME)
def dropped_share(_: Tensor, ratio: Tensor | None, __: Tensor | None, **___: Any) -> None:
    if ratio is not None:
        check_operands((ratio >= 0) & (ratio < 1), "its ratio must be at least 0, and below 1")


@guards(*REDUCTIONS, "ArgMax", "ArgMin", name=_NAME)
def kept_axes(*_: Tensor | None, keepdims: int = 1, **__: Any) -> None:
    if keepdims not in (0, 1):
        refuse(f"runtimes differ on keepdims={keepdims}", "use 0 or 1")


@guards("Range", name=_NAME)
def distance(start: Tensor, limit: Tensor, step: Tensor, **_: Any) -> None:
    if start.dtype == "si64" and not (is_never_negative(start) and is_never_negative(limit)):
        goes_up, wraps = limit > start, (limit > start) ^ (limit - start > 0)
        check_operands(~(wraps & ~(goes_up ^ (step > 0))), "its length is out of range")
