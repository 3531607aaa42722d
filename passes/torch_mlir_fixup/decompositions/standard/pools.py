"""Pools, as a Pad and a plain pool."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from torch_mlir_fixup.build.arrays import along, arange, full, lowest, maximum, numbers
from torch_mlir_fixup.build.conditions import as_declared, check_operands
from torch_mlir_fixup.build.indices import checked_indices
from torch_mlir_fixup.build.tensors import Tensor, emit, is_never_negative, product
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.build.windows import Window, padded, patches, windows_of, without_skipped_ends
from torch_mlir_fixup.decompositions import decomposes, op, require

# Before it, onnxruntime divides by the whole kernel even where that is too long for the input.
_COUNTS_NO_OVERHANG_SINCE = 19


def _is_plain(x: Tensor, kernel: Sequence[int], attrs: dict[str, Any]) -> bool:
    """Whether torch-mlir places these windows as onnxruntime does."""
    pads = list(attrs.get("pads", ()))
    is_even = pads[: len(pads) // 2] == pads[len(pads) // 2 :]
    is_explicit = not attrs.get("auto_pad", "").startswith("SAME")
    if not (is_even and is_explicit) or attrs.get("ceil_mode") or x.is_integer or x.rank > 5:
        return False
    # It counts no window that is too long for the input. With a stride of 1, nor does onnxruntime.
    windows = _windows(x, kernel, attrs)
    return all(w.stride == 1 or is_never_negative(w.size + w.before + w.after - w.span) for w in windows)


def _windows(x: Tensor, kernel: Sequence[int], attrs: dict[str, Any]) -> list[Window]:
    return windows_of(x, kernel, is_pool=True, **attrs)


def _plain_pool(name: str, x: Tensor, windows: list[Window], filler: float) -> Tensor:
    if x.is_integer or x.rank > 5 or any(window.dilation > 1 for window in windows):
        seen = patches(x, windows, filler)
        return seen.reduce("Max" if name == "MaxPool" else "Mean", range(2, x.rank))
    kernel, strides = [window.taps for window in windows], [window.stride for window in windows]
    return emit(name, padded(x, windows, filler), kernel_shape=kernel, strides=strides)[0]


@decomposes("MaxPool", because="torch-mlir misplaces these windows, or miscounts their indices")
def max_pool(
    x: Tensor, *, kernel_shape: Sequence[int], storage_order: int, **attrs: Any
) -> tuple[Tensor, Tensor | None]:
    has_indices = len(current().node.results) > 1
    require(has_indices or storage_order or not _is_plain(x, kernel_shape, attrs), "it has a plain form")
    if not has_indices:
        return _plain_pool("MaxPool", x, _windows(x, kernel_shape, attrs), lowest(x.dtype)), None
    places = arange(product(x.shape))
    if storage_order:
        places = places.reshape(*x.shape[:2], *x.shape[:1:-1]).transpose(0, 1, *range(x.rank - 1, 1, -1))
    places = places.reshape(*x.shape)
    if max(attrs.get("dilations") or [1]) == 1:
        placing = kernel_shape, attrs.get("strides", ()), attrs.get("auto_pad", "")
        x, places = (without_skipped_ends(each, *placing, is_pool=True) for each in (x, places))
    windows = _windows(x, kernel_shape, attrs)
    values = _plain_pool("MaxPool", x, windows, lowest(x.dtype))
    places = patches(places, windows, -1).flatten(2, x.rank - 1)
    seen = patches(x, windows, lowest(x.dtype)).flatten(2, x.rank - 1)
    first = op.ArgMax(((seen >= values[:, :, None]) & (places >= 0)).to("si32"), axis=2)
    return values, op.GatherElements(places, first, axis=2)[:, :, 0]


@decomposes("AveragePool", because="torch-mlir misplaces these windows, or divides by another count")
def average_pool(x: Tensor, *, kernel_shape: Sequence[int], count_include_pad: int, **attrs: Any) -> Tensor:
    require(
        not _is_plain(x, kernel_shape, attrs) or max(attrs.get("dilations", [1])) > 1, "it has a plain form"
    )
    windows = _windows(x, kernel_shape, attrs)
    sums = _plain_pool("AveragePool", x, windows, 0) * math.prod(kernel_shape)
    return averaged(sums, windows, count_include_pad, attrs.get("ceil_mode", 0))


def averaged(sums: Tensor, windows: Sequence[Window], count_include_pad: int, ceil_mode: int) -> Tensor:
    if count_include_pad and not ceil_mode and current().build.opset < _COUNTS_NO_OVERHANG_SINCE:
        return sums / math.prod(window.taps for window in windows)
    for window in windows:
        inside = window.positions() - window.before
        if count_include_pad:
            counts = inside < window.size + window.after
        else:
            counts = (inside >= 0) & (inside < window.size)
        sums = sums / along(op.Max(counts.to("si64").sum(1), 1).to(sums.dtype), window.axis, sums.rank)
    return sums


@decomposes("LpPool", because="torch-mlir lowers only some of its forms")
def lp_pool(x: Tensor, *, kernel_shape: Sequence[int], p: int, **attrs: Any) -> Tensor:
    mean = _plain_pool("AveragePool", abs(x) ** float(p), _windows(x, kernel_shape, attrs), 0)
    return (mean * math.prod(kernel_shape)) ** (1 / p)


@decomposes("MaxUnpool", because="torch-mlir cannot lower it")
def max_unpool(
    x: Tensor,
    indices: Tensor,
    output_shape: Tensor | None,
    *,
    kernel_shape: Sequence[int],
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
) -> Tensor:
    sizes, count = x.shape[:2], len(kernel_shape)
    for index, taps in enumerate(kernel_shape):
        cut = pads[index] + pads[index + count] if pads else 0
        length = (x.size(index + 2) - 1) * (strides[index] if strides else 1) - cut + taps
        check_operands(length > 0, "its result must not be empty")
        sizes.append(maximum(length, 0))
    if output_shape is not None:
        sizes = [maximum(size, 0) for size in numbers(output_shape)]
    for own, size in zip(indices.shape, x.shape):
        check_operands(own == size, "it needs an index for each element")
    places = checked_indices(indices.reshape(product(x.shape)), product(sizes), "an index is out of range")
    flat = op.ScatterElements(full([product(sizes)], 0, x.dtype), places, x.flatten())
    return as_declared(flat.reshape(*sizes))
