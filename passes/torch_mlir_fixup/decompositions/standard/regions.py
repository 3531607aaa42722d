"""Pooling over boxes."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from functools import reduce

import numpy as np

from torch_mlir_fixup.build.arrays import along, arange, clamp, full
from torch_mlir_fixup.build.conditions import check_operands
from torch_mlir_fixup.build.tensors import Size, Tensor, tensor
from torch_mlir_fixup.decompositions import decomposes, op, scan

_UNROLLED_SAMPLES = 4
# A row or column of the map, and its weight, for each box and bin.
Tap = tuple[Tensor, Tensor]


@decomposes("RoiAlign", because="torch-mlir cannot lower it")
def roi_align(
    x: Tensor,
    boxes: Tensor,
    images: Tensor,
    *,
    coordinate_transformation_mode: str,
    mode: str,
    output_height: int,
    output_width: int,
    sampling_ratio: int,
    spatial_scale: float,
) -> Tensor:
    batch, channels, height, width = x.shape
    count = boxes.size(0)
    check_operands(images.size(0) == count, "it needs a batch index for each box")
    images = images.reshape(count)
    check_operands((images >= 0) & (images < batch), "its batch indices must lie within the batch")
    is_centred = coordinate_transformation_mode == "half_pixel"
    corners = boxes * spatial_scale - 0.5 * is_centred
    ys = _Samples(corners[:, 1], corners[:, 3], output_height, height, sampling_ratio, is_centred)
    xs = _Samples(corners[:, 0], corners[:, 2], output_width, width, sampling_ratio, is_centred)
    pixels = x.transpose(0, 2, 3, 1).flatten(0, 2)
    first_rows = (images * height)[:, None]

    def sample(y_index: Size, x_index: Size) -> Tensor:
        terms = []
        for (row, y_weight), (column, x_weight) in itertools.product(ys.taps(y_index), xs.taps(x_index)):
            places = ((first_rows + row) * width)[:, :, None] + column[:, None, :]
            terms.append(pixels.take(places, 0) * (y_weight[:, :, None] * x_weight[:, None, :])[..., None])
        # onnxruntime takes the largest weighted corner, where the spec has the largest sample.
        return reduce(op.Max if mode == "max" else op.Add, terms)

    combine = op.Max if mode == "max" else op.Add
    if 0 < sampling_ratio**2 <= _UNROLLED_SAMPLES:
        grid = itertools.product(range(sampling_ratio), repeat=2)
        total = reduce(combine, itertools.starmap(sample, grid))
    else:
        columns = xs.most()

        def step(trip: Tensor, so_far: Tensor) -> tuple[Tensor, None]:
            y_index, x_index = trip / op.Max(columns, 1), trip % op.Max(columns, 1)
            exists = along((y_index.to(x.dtype) < ys.count) & (x_index.to(x.dtype) < xs.count), 0, 4)
            value = sample(y_index, x_index)
            return op.Where(exists, op.Where(trip == 0, value, combine(so_far, value)), so_far), None

        zeros = full([count, output_height, output_width, channels], 0, x.dtype)
        total = scan(step, zeros, trips=ys.most() * columns)[0]
    if mode != "max":
        total = total / along(op.Max(ys.count * xs.count, 1), 0, 4)
    return total.transpose(0, 3, 1, 2)


class _Samples:
    """Where the bins of each box are sampled, along one axis."""

    def __init__(
        self, start: Tensor, end: Tensor, bins: int, size: Size, ratio: int, is_centred: bool
    ) -> None:
        step = (end - start if is_centred else op.Max(end - start, 1)) / bins
        self.count = tensor(ratio, start.dtype) if ratio > 0 else op.Max(op.Ceil(step), 0)
        self._step, self._size = step[:, None], size
        self._starts = start[:, None] + arange(bins, start.dtype) * self._step

    def most(self) -> Tensor:
        return op.Max(self.count.max(), 0).to("si64")

    def taps(self, index: Size) -> list[Tap]:
        dtype = self._step.dtype
        at = self._starts + (tensor(index, dtype) + 0.5) * self._step / along(op.Max(self.count, 1), 0, 2)
        size = tensor(self._size, dtype)
        is_inside = (at >= -1) & (at <= size)
        at = op.Where(is_inside, clamp(at, 0, size - 1), 0)
        low = op.Floor(at)
        high = op.Min(low + 1, size - 1)
        return [(low.to("si64"), op.Where(is_inside, 1 - (at - low), 0)), (high.to("si64"), at - low)]


@decomposes("MaxRoiPool", because="torch-mlir lowers it to ops that IREE rejects")
def max_roi_pool(x: Tensor, boxes: Tensor, *, pooled_shape: Sequence[int], spatial_scale: float) -> Tensor:
    scaled = boxes[:, 1:] * spatial_scale
    corners = op.Where(scaled < 0, op.Ceil(scaled - 0.5), op.Floor(scaled + 0.5))
    result = x.take(boxes[:, 0].to("si64"), 0)
    for axis, bins in zip((2, 3), pooled_shape):
        start, end = corners[:, 3 - axis, None, None], corners[:, 5 - axis, None, None]
        step = op.Max(end - start + 1, 1) / bins
        index, places = arange(bins, x.dtype)[:, None], arange(x.size(axis), x.dtype) - start
        is_in_bin = (places >= op.Floor(index * step)) & (places < op.Ceil((index + 1) * step))
        lines = result.move_axis(axis, -1)[:, :, :, None]
        result = op.Where(is_in_bin[:, None, None], lines, -np.inf).max(-1).move_axis(-1, axis)
    return op.Where(result == -np.inf, 0, result)
