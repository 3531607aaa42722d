"""NonMaxSuppression as one Loop for all images and classes.

A trip takes the best boxes that are left, settles as many of them as a few comparisons can, and strikes out
what those overlap. It ends when every row is empty or has reached the cap.
"""

from __future__ import annotations

import numpy as np

from torch_mlir_fixup.build.arrays import arange, full, maximum, number, pad, stack
from torch_mlir_fixup.build.conditions import check_operands
from torch_mlir_fixup.build.floats import unfused
from torch_mlir_fixup.build.ordering import best_first, true_positions
from torch_mlir_fixup.build.tensors import Tensor, tensor
from torch_mlir_fixup.decompositions import decomposes, op, scan

_BLOCK = 128
# How long a chain of boxes that overlap each other one trip follows.
_PASSES = 4
# The least and the greatest coordinate along each of the two axes.
Corners = list[Tensor]


@decomposes("NonMaxSuppression", because="torch-mlir lowers only one class of a static number of boxes")
def non_max_suppression(
    boxes: Tensor,
    scores: Tensor,
    cap: Tensor | None,
    overlap: Tensor | None,
    threshold: Tensor | None,
    *,
    center_point_box: int,
) -> Tensor:
    images, classes, count = scores.shape
    check_operands(boxes.size(1) == count, "it needs a score for each box")
    most = 0 if cap is None else number(cap)
    limit = tensor(0.0) if overlap is None else overlap.reshape()
    check_operands((limit >= 0) & (limit <= 1), "its IoU threshold must lie between 0 and 1")
    filling = {-1: (0, maximum(_BLOCK - count, 0))}
    image_of_row = arange(images * classes) / maximum(classes, 1)
    sides = _corners(boxes.reshape(images, count, 4), bool(center_point_box))
    corners = [pad(side.take(image_of_row, 0), filling) for side in sides]
    competes = ~op.IsNaN(scores) if threshold is None else scores > threshold.reshape()
    # Minus infinity marks a box that is out.
    keys = op.Where(competes & tensor(most > 0), op.Max(scores, np.finfo(np.float32).min), -np.inf)
    keys = pad(keys.flatten(0, 1), filling, -np.inf)

    def step(_: Tensor, state: tuple[Tensor, Tensor]) -> tuple[tuple[Tensor, Tensor], Tensor]:
        left, taken = state
        best = best_first(left, _BLOCK)
        block = [op.GatherElements(side, best, axis=1) for side in corners]
        is_kept = _settled(block, op.GatherElements(left, best, axis=1) > -np.inf, limit)
        is_kept = is_kept & (taken[:, None] + _count_before(is_kept) < most)
        taken = taken + is_kept.to("si64").sum(1)
        is_itself = best.to("si32")[:, None, :] == arange(left.size(1), "si32")[:, None]
        is_out = _any((_overlaps(corners, block, limit) | is_itself) & is_kept[:, None, :])
        left = op.Where(is_out | (taken >= most)[:, None], -np.inf, left)
        return (left, taken), op.Where(is_kept, best, -1)

    start = keys, full([keys.size(0)], 0, "si64")
    _, picks = scan(step, start, trips=count, until=lambda state: ~(state[0].max() > -np.inf))
    by_row = picks.transpose(1, 0, 2).flatten(1)
    found = true_positions(by_row.flatten() >= 0)
    row = found / maximum(by_row.size(1), 1)
    image = row / maximum(classes, 1)
    return stack([image, row - image * classes, by_row.flatten().take(found, 0)], 1)


def _corners(boxes: Tensor, is_centred: bool) -> Corners:
    a, b, c, d = (boxes[:, :, index] for index in range(4))
    if is_centred:
        return [a - c / 2, a + c / 2, b - d / 2, b + d / 2]
    return [op.Min(a, c), op.Max(a, c), op.Min(b, d), op.Max(b, d)]


def _overlaps(first: Corners, second: Corners, limit: Tensor) -> Tensor:
    """[rows, first, second]"""
    a, b = [side[:, :, None] for side in first], [side[:, None, :] for side in second]
    height = op.Max(op.Min(a[1], b[1]) - op.Max(a[0], b[0]), 0)
    width = op.Max(op.Min(a[3], b[3]) - op.Max(a[2], b[2]), 0)
    shared = unfused(height * width)
    union = unfused((a[1] - a[0]) * (a[3] - a[2])) + unfused((b[1] - b[0]) * (b[3] - b[2])) - shared
    return shared / union > limit


def _any(flags: Tensor) -> Tensor:
    return flags.to("si32").sum(-1) > 0


def _is_earlier() -> Tensor:
    return arange(_BLOCK, "si32") < arange(_BLOCK, "si32")[:, None]


def _count_before(flags: Tensor) -> Tensor:
    return (flags[:, None, :] & _is_earlier()).to("si32").sum(2).to("si64")


def _settled(block: Corners, competes: Tensor, limit: Tensor) -> Tensor:
    """The boxes that are kept for certain. Up to where two passes first disagree, the later is exact."""
    yields_to = (_overlaps(block, block, limit) & _is_earlier()).to("f32")
    before = is_kept = competes
    for _ in range(_PASSES):
        before, is_kept = is_kept, competes & ((yields_to * is_kept.to("f32")[:, None, :]).sum(2) == 0)
    return is_kept & (_count_before(before ^ is_kept) == 0)
