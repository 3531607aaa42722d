"""Turns each test for membership in a set into a search tree of comparisons."""

from __future__ import annotations

from typing import Any

import numpy as np

from torch_mlir_fixup.build.conditions import require
from torch_mlir_fixup.decompositions.foreign.ml.forest import EQ, GTE, LEQ, MEMBER, Nodes
from torch_mlir_fixup.facts.values import Array

_LARGEST_SMALL_MEMBER = 30

# The fields of `Nodes` for one node.
_Row = tuple[Any, ...]


def without_sets(nodes: Nodes, members: Array) -> Nodes:
    """In `members`, a NaN ends each set. The new nodes come last."""
    places, ends = np.flatnonzero(nodes.modes == MEMBER), np.flatnonzero(np.isnan(members))
    sets = [part[~np.isnan(part)] for part in np.split(members, ends + 1) if part.size]
    require(len(sets) == len(places) and all(map(len, sets)), "it needs a set for each test of membership")
    columns = nodes.modes, nodes.features, nodes.thresholds, nodes.if_true, nodes.if_false, nodes.nan_is_true
    rows = list(zip(*(column.tolist() for column in columns)))

    def search(ranges: Array, test: _Row) -> _Row:
        _, feature, _, if_true, if_false, nan_is_true = test
        if len(ranges) > 1:
            lower, upper = np.array_split(ranges, 2)
            rows.extend([search(lower, test), search(upper, test)])
            return LEQ, feature, lower[-1, 1], len(rows) - 2, len(rows) - 1, nan_is_true
        low, high = ranges[0]
        if low == high:
            return EQ, feature, low, if_true, if_false, nan_is_true
        rows.append((LEQ, feature, high, if_true, if_false, nan_is_true))
        return GTE, feature, low, len(rows) - 1, if_false, nan_is_true

    for place, values in zip(places, sets):
        rows[place] = search(_ranges(np.unique(values)), rows[place])
    return Nodes(*(np.array(new, old.dtype) for new, old in zip(zip(*rows), columns)))


def _ranges(values: Array) -> Array:
    """The least and the greatest input that counts as each member.

    Unless all members are small, onnxruntime cuts the fraction off its input.
    """
    if values[0] >= 0 and values[-1] <= _LARGEST_SMALL_MEMBER:
        return np.stack([values, values], 1)
    are_integers = (values == np.trunc(values)) & (abs(values) < 2.0**31)
    require(are_integers.all(), "a set with large or negative members must hold 32-bit integers")
    lows = np.where(values > 0, values, np.nextafter(values - 1, values))
    highs = np.where(values < 0, values, np.nextafter(values + 1, values))
    return np.stack([lows, highs], 1)
