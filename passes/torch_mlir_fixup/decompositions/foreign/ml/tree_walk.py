"""Runs a forest. Each row goes down all trees at once, a level in each trip, so no node costs it memory."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextvars import ContextVar
from functools import cached_property

import numpy as np

from torch_mlir_fixup.build.conditions import require
from torch_mlir_fixup.build.loops import scan
from torch_mlir_fixup.build.tensors import Tensor, op, tensor
from torch_mlir_fixup.decompositions.foreign.ml.forest import Forest
from torch_mlir_fixup.decompositions.foreign.ml.operands import as_rows
from torch_mlir_fixup.facts.values import Array

# How an aggregate combines two weights, its reduction, and what changes nothing.
_AGGREGATES = {
    "SUM": (np.add, "Sum", 0.0),
    "AVERAGE": (np.add, "Sum", 0.0),
    "MIN": (np.minimum, "Min", math.inf),
    "MAX": (np.maximum, "Max", -math.inf),
}


class Walk:
    """The leaves that the rows of `x` reach, and what those give to each target."""

    def __init__(self, forest: Forest, x: Tensor) -> None:
        self._forest, self._slots = forest, _Slots(forest)
        leaves = DESCENT.get()(forest, _checked_rows(forest, x).to("f64" if x.dtype == "f64" else "f32"))
        # By turn, target and row. With the turns outermost, a sum takes the trees in their order.
        reached = leaves.T.take(self._slots.trees, 0)
        self._cells = reached * self._slots.width + self._slots.columns[..., None]

    def scores(self, aggregate: str = "SUM") -> Tensor:
        """By row and target. Where `has_score` is false, it is 0."""
        require(aggregate in _AGGREGATES, f"there is no aggregate_function '{aggregate}'")
        combine, reduction, neutral = _AGGREGATES[aggregate]
        values = self._forest.weights.values
        table = np.full(self._slots.cell_count, neutral, values.dtype)
        combine.at(table, self._slots.cells, values)
        total = self._gathered(table, neutral).reduce(reduction, 0).T
        if aggregate == "AVERAGE":
            return total / len(self._forest.roots)
        return self.where_scored(total) if neutral else total

    def where_scored(self, scores: Tensor) -> Tensor:
        """0 for the targets that no leaf gave a weight. onnxruntime drops even their base values."""
        return scores if self.scores_all else op.Where(self.has_score, scores, 0)

    @property
    def scores_all(self) -> bool:
        return bool(self._slots.is_certain.all())

    @cached_property
    def has_score(self) -> Tensor:
        """By row and target, whether a leaf gave a weight."""
        table = np.zeros(self._slots.cell_count, np.float32)
        table[self._slots.cells] = 1
        return self._gathered(table, 0).max(0).T > 0

    def has_score_for(self, target: int) -> Tensor | bool:
        """One column of that, or a truth value if it is the same for every input."""
        is_certain = bool(self._slots.is_certain[target])
        if is_certain or not self._slots.is_used[:, target].any():
            return is_certain
        return self.has_score[:, target : target + 1]

    def _gathered(self, table: Array, neutral: float) -> Tensor:
        found, is_used = tensor(table).take(self._cells, 0), self._slots.is_used
        return found if is_used.all() else op.Where(is_used[..., None], found, neutral)


class _Slots:
    """Which trees give weights to which targets, so that a tree for one class costs the others nothing.

    Each target has a turn for each of its trees. The weights lie in a table with a row for each node. It has
    one column if each tree serves one target, as in boosting, and otherwise one for each target.
    """

    def __init__(self, forest: Forest) -> None:
        weights, count = forest.weights, forest.target_count
        trees, leaves = forest.leaves_of_trees
        gives = np.zeros((len(forest.is_leaf), count), bool)
        gives[weights.leaves, weights.targets] = True
        # The leaves come tree by tree.
        starts = np.searchsorted(trees, np.arange(len(forest.roots)))
        serves = np.logical_or.reduceat(gives[leaves], starts)
        self.is_certain: Array = np.logical_or.reduce(np.logical_and.reduceat(gives[leaves], starts))

        self.width = count if serves.sum(1).max() > 1 else 1
        self.cell_count = len(forest.is_leaf) * self.width
        self.cells = weights.leaves * self.width + weights.targets % self.width
        self.columns = np.arange(count) % self.width
        turns = max(serves.sum(0).max(), 1)
        self.trees = np.argsort(~serves, 0, kind="stable")[:turns]
        self.is_used = np.take_along_axis(serves, self.trees, 0)


def _checked_rows(forest: Forest, x: Tensor) -> Tensor:
    needed = int(forest.features.max()) + 1
    require(x.rank != 1 or needed == 1, "onnxruntime reads only the first feature of a vector")
    rows = as_rows(x)
    require(rows.size(1) >= needed, f"its input must have at least {needed} features")
    return rows


def _descend(forest: Forest, rows: Tensor) -> Tensor:
    """The leaf of each row in each tree."""
    lows, highs, following = forest.as_intervals()
    minds_nan = bool((following[:, 2] != following[:, 0]).any())
    ways = 3 if minds_nan else 2

    def look_up(table: Array, places: Tensor) -> Tensor:
        return tensor(table.astype(np.int32)).take(places, 0).to("si64")

    def step(_: Tensor, nodes: Tensor) -> tuple[Tensor, None]:
        values = op.GatherElements(rows, look_up(forest.features, nodes), axis=1)
        # Most forests have bounds on one side only.
        has_lows, has_highs = (lows != -np.inf).any(), (highs != np.inf).any()
        tests = [values >= tensor(lows, rows.dtype).take(nodes, 0)] if has_lows else []
        if has_highs or not has_lows:
            tests.append(values <= tensor(highs, rows.dtype).take(nodes, 0))
        way = (tests[0] & tests[1] if tests[1:] else tests[0]).to("si64")
        if minds_nan:
            way = op.Where(op.IsNaN(values), 2, way)
        return look_up(following[:, :ways].ravel(), nodes * ways + way), None

    roots = tensor(forest.roots)[None].expand(rows.size(0), len(forest.roots))
    leaves: Tensor = scan(step, roots, trips=forest.depth)[0] if forest.depth else roots
    return leaves


# A target that has a faster way sets this while it decomposes a tree op.
DESCENT: ContextVar[Callable[[Forest, Tensor], Tensor]] = ContextVar("descent", default=_descend)
