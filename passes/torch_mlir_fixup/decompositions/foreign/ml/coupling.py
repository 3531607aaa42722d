"""The probabilities of all classes from those of each pair, by the second method of Wu, Lin and Weng."""

from __future__ import annotations

import numpy as np

from torch_mlir_fixup.build.arrays import concat, full
from torch_mlir_fixup.build.loops import scan
from torch_mlir_fixup.build.tensors import Tensor, op, tensor
from torch_mlir_fixup.facts.values import Array

# onnxruntime stops early enough for it to show, so each row has to stop after the same sweep as there.
_MOST_SWEEPS, _TOLERANCE = 100, 0.005


def coupled(chances: Tensor, pairs: Array, count: int) -> Tensor:
    """`chances` has a column for each of `pairs`: the chance that its first class beats its second.

    Minimises a quadratic form over the probabilities that sum to 1, one class at a time.
    """
    form, diagonal = _quadratic_form(chances, pairs, count)
    classes = tensor(np.arange(count))

    def excess(estimate: Tensor) -> Tensor:
        slopes = (form * estimate[:, None]).sum(2)
        return slopes - (slopes * estimate).sum(1, keepdims=True)

    def unsettled(estimate: Tensor) -> Tensor:
        return (abs(excess(estimate)) >= _TOLERANCE / count).to("f32").sum(1, keepdims=True)

    def improve(index: Tensor, estimate: Tensor) -> tuple[Tensor, None]:
        change = op.Where(classes == index, -excess(estimate) / diagonal, 0)
        return (estimate + change) / (1 + change.sum(1, keepdims=True)), None

    def sweep(_: Tensor, state: tuple[Tensor, Tensor]) -> tuple[tuple[Tensor, Tensor], None]:
        estimate, open_classes = state
        improved = scan(improve, estimate, trips=count)[0]
        estimate = op.Where(open_classes > 0, improved, estimate)
        return (estimate, unsettled(estimate)), None

    even = full([chances.size(0), count], 1 / count, "f32")
    last = scan(sweep, (even, unsettled(even)), trips=_MOST_SWEEPS, until=lambda state: state[1].sum() == 0)[
        0
    ]
    result: Tensor = last[0]
    return result


def _quadratic_form(chances: Tensor, pairs: Array, count: int) -> tuple[Tensor, Tensor]:
    """A matrix for each row, and its diagonal."""
    rows, (first, second) = chances.size(0), pairs.T
    columns = concat([chances, 1 - chances, full([rows, 1], 0, "f32")], 1)
    places = np.full((count, count), 2 * len(pairs))
    places[first, second] = np.arange(len(pairs))
    places[second, first] = np.arange(len(pairs)) + len(pairs)
    wins, losses = columns.take(places, 1), columns.take(places.T.copy(), 1)
    diagonal = (losses * losses).sum(2)
    return op.Where(np.eye(count, dtype=bool), diagonal[:, None], -(wins * losses)), diagonal
