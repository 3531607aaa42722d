"""Resize, one axis at a time, with positions in float32 as onnxruntime computes them."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

from torch_mlir_fixup.build.arrays import along, arange, clamp, maximum, number, numbers, resized
from torch_mlir_fixup.build.conditions import as_declared, check_operands, decline, refuse
from torch_mlir_fixup.build.floats import unfused
from torch_mlir_fixup.build.loops import choose
from torch_mlir_fixup.build.tensors import Operand, Size, Tensor, tensor
from torch_mlir_fixup.decompositions import decomposes, op, require
from torch_mlir_fixup.decompositions.standard.integer_resize import blended

# onnxruntime takes a position this close to the middle for a tie.
_TIE = 1e-6


@dataclass(frozen=True, eq=False)
class _Axis:
    index: int
    before: Size
    after: Size
    scale: Tensor
    # The region of interest, as shares of the length.
    start: Operand
    end: Operand

    def positions(self, mode: str) -> Tensor:
        """Where each element of the result lies in the source."""
        at = arange(self.after, "f32")
        before, after = tensor(self.before, "f32"), tensor(self.after, "f32")
        centred = (at + 0.5) / self.scale - 0.5
        match mode:
            case "half_pixel":
                return centred
            case "half_pixel_symmetric":
                return before / 2 * (1 - after / (self.scale * before)) + (at + 0.5) / self.scale - 0.5
            case "pytorch_half_pixel":
                return op.Where(after > 1, centred, 0)
            case "asymmetric":
                return at / self.scale
            case "tf_half_pixel_for_nn":
                return (at + 0.5) / self.scale
            case "align_corners":
                return at * (before - 1) / op.Max(after - 1, 1)
            case "tf_crop_and_resize":
                first = unfused(self.start * (before - 1))
                spread = first + at * (self.end - self.start) * (before - 1) / (after - 1)
                return op.Where(after > 1, spread, 0.5 * (self.start + self.end) * (before - 1))
        decline(f"it has the unknown coordinate mode '{mode}'")


@decomposes(
    "Resize", because="torch-mlir lowers only some of its forms, and rounds sizes and positions otherwise"
)
def resize(
    x: Tensor,
    roi: Tensor | None,
    scales: Tensor | None,
    sizes: Tensor | None,
    *,
    mode: str,
    coordinate_transformation_mode: str,
    nearest_mode: str,
    cubic_coeff_a: float,
    exclude_outside: int,
    extrapolation_value: float,
    antialias: int = 0,
    axes: Sequence[int] = (),
    keep_aspect_ratio_policy: str = "stretch",
) -> Tensor:
    blends_integers = x.is_integer and mode != "nearest"
    if blends_integers and (mode != "linear" or antialias):
        refuse("onnxruntime filters integers in a way that no spec describes", "cast to float before it")
    if blends_integers and coordinate_transformation_mode == "half_pixel_symmetric":
        refuse("onnxruntime rounds its integers by positions in float64", "cast to float before it")
    crops = coordinate_transformation_mode == "tf_crop_and_resize"
    chosen = [axis % x.rank for axis in axes or range(x.rank)]
    planned = _plan(x, chosen, roi if crops else None, scales, sizes, keep_aspect_ratio_policy)
    # onnxruntime copies its operand if no size changes, and leaves an axis of scale 1 alone.
    changes: Any = reduce(operator.or_, [axis.before != axis.after for axis in planned])
    blend = _Blend(mode, cubic_coeff_a, bool(exclude_outside), bool(antialias))
    result, is_outside, positions = x, None, {}
    for axis in reversed(planned):
        if axis.scale.constant == 1:
            continue
        at = axis.positions(coordinate_transformation_mode)
        at = op.Where((axis.scale != 1) & tensor(changes), at, arange(axis.after, "f32"))
        if mode == "nearest":
            result = result.take(_within(_nearest(at, nearest_mode), axis), axis.index)
        elif blends_integers:
            positions[axis.index] = at
        else:
            result = blend.apply(result, axis, at)
        if crops:
            beyond = along((at < 0) | (at > tensor(axis.before - 1, "f32")), axis.index, x.rank)
            is_outside = beyond if is_outside is None else is_outside | beyond
    if positions:
        result = _of_integers(x, planned, positions)
    if is_outside is not None:
        result = op.Where(is_outside, tensor(extrapolation_value).to(x.dtype), result)
    return as_declared(result)


def _of_integers(x: Tensor, planned: list[_Axis], positions: dict[int, Tensor]) -> Tensor:
    """onnxruntime picks its kernel by the rank, and at rank 4 by whether the second scale is 1."""
    require(2 <= x.rank <= 5, "onnxruntime has no kernel for its rank")
    sizes, stays = x.shape, [tensor(True)] * x.rank
    for axis in planned:
        sizes[axis.index], stays[axis.index] = axis.after, axis.scale == 1

    def over(axes: Sequence[int], in_fixed_point: bool = False) -> Tensor:
        source = x
        for other in positions.keys() - set(axes):
            check_operands(stays[other], "it can blend only the axes of an image")
            source = resized(source, other, sizes[other])
        # An axis of scale 1 takes part too: at its end the weights are two halves, which round otherwise.
        at = {axis: positions[axis] if axis in positions else arange(sizes[axis], "f32") for axis in axes}
        return blended(source, at, in_fixed_point)

    if x.rank != 4:
        return over(range(2 if x.rank == 5 else 0, x.rank))
    is_of_bytes = x.dtype in ("ui8", "si8")
    result: Tensor = choose(stays[1], lambda: over((2, 3)), lambda: over((1, 2), is_of_bytes))
    return result


def _plan(
    x: Tensor, axes: list[int], roi: Tensor | None, scales: Tensor | None, sizes: Tensor | None, policy: str
) -> list[_Axis]:
    befores = [x.size(axis) for axis in axes]
    if sizes is not None and sizes.dims != (0,):
        afters = [maximum(size, 0) for size in numbers(sizes)]
        factors = [_ratio(after, before) for after, before in zip(afters, befores)]
        if policy != "stretch":
            factors = [reduce(op.Min if policy == "not_larger" else op.Max, factors)] * len(axes)
            afters = [_whole(tensor(before, "f32") * factors[0] + 0.5) for before in befores]
    elif scales is not None:
        factors = list(scales)
        afters = list(map(_scaled, befores, factors))
    else:
        decline("it has neither scales nor sizes")
    ends: list[Any] = [0.0] * len(axes) + [1.0] * len(axes) if roi is None else list(roi.to("f32"))
    return list(map(_Axis, axes, befores, afters, factors, ends[: len(axes)], ends[len(axes) :]))


def _ratio(after: Size, before: Size) -> Tensor:
    is_same = tensor(after == before).constant
    return tensor(1.0) if is_same is not None and is_same else tensor(after, "f32") / tensor(before, "f32")


def _whole(size: Tensor) -> Size:
    result: Size = maximum(number(size.to("si64")), 0)
    return result


def _scaled(size: Size, scale: Tensor) -> Size:
    if scale.constant is not None:
        numerator, denominator = float(scale.constant).as_integer_ratio()
        if denominator == 1 or (numerator == 1 and denominator <= 2**10):
            return size * numerator // denominator
    return _whole(tensor(size, "f32") * scale)


def _within(places: Tensor, axis: _Axis) -> Tensor:
    return op.Max(op.Min(places.to("si64"), axis.before - 1), 0)


def _nearest(at: Tensor, mode: str) -> Tensor:
    if mode in ("floor", "ceil"):
        return op.Floor(at) if mode == "floor" else op.Ceil(at)
    low = op.Floor(at)
    past_half = at - low - 0.5
    return op.Where(past_half > _TIE if mode == "round_prefer_floor" else past_half >= -_TIE, low + 1, low)


def cubic_weight(distance: Tensor, a: float) -> Tensor:
    near = ((a + 2) * distance - (a + 3)) * distance * distance + 1
    far = ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a
    return op.Where(distance <= 1, near, op.Where(distance < 2, far, 0))


@dataclass(frozen=True)
class _Blend:
    mode: str
    cubic_a: float
    excludes_outside: bool
    antialias: bool

    def _weights(self, distance: Tensor, places: Tensor, axis: _Axis) -> Tensor:
        weights = op.Max(1 - distance, 0) if self.mode == "linear" else cubic_weight(distance, self.cubic_a)
        if not self.excludes_outside:
            return weights
        return op.Where((places >= 0) & (places < tensor(axis.before, "f32")), weights, 0)

    def apply(self, x: Tensor, axis: _Axis, at: Tensor) -> Tensor:
        radius = 1 if self.mode == "linear" else 2
        if self.antialias:
            return self._smoothed(x, axis, at, radius)
        if self.mode == "linear":
            at = clamp(at, 0, tensor(axis.before - 1, "f32"))
        taps = [op.Floor(at) + offset for offset in range(1 - radius, radius + 1)]
        weights = [self._weights(abs(tap - at), tap, axis) for tap in taps]
        if self.excludes_outside:
            weights = [weight / reduce(op.Add, weights) for weight in weights]
        terms = [
            x.take(_within(tap, axis), axis.index) * along(weight.to(x.dtype), axis.index, x.rank)
            for tap, weight in zip(taps, weights)
        ]
        return reduce(op.Add, terms)

    def _smoothed(self, x: Tensor, axis: _Axis, at: Tensor, radius: int) -> Tensor:
        """When it shrinks, the filter widens by as much."""
        narrowing = op.Min(axis.scale, 1)
        reach = _whole(op.Ceil(radius / narrowing))
        # The taps are the outer axis, since they are too few to fill a vector.
        taps = op.Floor(at) + (arange(2 * reach) + (1 - reach)).to("f32")[:, None]
        weights = self._weights(abs(taps - at) * narrowing, taps, axis)
        weights = (weights / weights.sum(0, keepdims=True)).to(x.dtype)
        seen = x.take(_within(taps, axis), axis.index)
        return (seen * along(weights, axis.index, seen.rank)).sum(axis.index)
