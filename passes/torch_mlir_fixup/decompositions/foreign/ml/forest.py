"""Decision trees as flat tables, in one form for all three tree ops."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from torch_mlir_fixup.build.conditions import require
from torch_mlir_fixup.facts.values import Array

# TreeEnsemble numbers its modes in this order.
LEQ, LT, GTE, GT, EQ, NEQ, MEMBER, LEAF = range(8)


@dataclass(frozen=True)
class Nodes:
    """Each array has an entry for each node. Children are places in these arrays."""

    modes: Array
    features: Array
    thresholds: Array
    if_true: Array
    if_false: Array
    nan_is_true: Array


@dataclass(frozen=True)
class Weights:
    """Each array has an entry for each weight that a leaf gives to a target."""

    leaves: Array
    targets: Array
    values: Array


@dataclass(frozen=True)
class Forest:
    nodes: Nodes
    roots: Array
    weights: Weights
    target_count: int

    def __post_init__(self) -> None:
        targets = self.weights.targets
        require(self.roots.size and targets.size, "it has no trees, or no weights")
        require(targets.min() >= 0 and targets.max() < self.target_count, "a weight is for no target")
        require(not np.isnan(self.weights.values).any(), "a weight is NaN")
        require((self.features >= 0).all(), "a node tests a negative feature")

    @cached_property
    def is_leaf(self) -> Array:
        found: Array = self.nodes.modes == LEAF
        return found

    @cached_property
    def features(self) -> Array:
        return np.where(self.is_leaf, 0, self.nodes.features)

    @cached_property
    def depth(self) -> int:
        """The most tests on any path. Subtrees may be shared."""
        children = np.stack([self.nodes.if_true, self.nodes.if_false], 1)
        waiting = np.bincount(children[~self.is_leaf].ravel(), minlength=len(children))
        level, depth = np.flatnonzero(waiting == 0), 0
        while (level := level[~self.is_leaf[level]]).size:
            reached, times = np.unique(children[level], return_counts=True)
            waiting[reached] -= times
            level, depth = reached[waiting[reached] == 0], depth + 1
        require(not waiting.any(), "a tree has a cycle")
        return depth

    @cached_property
    def leaves_of_trees(self) -> tuple[Array, Array]:
        """A tree and a leaf, for each leaf that a tree can reach. Trees may share leaves."""
        count, nodes = len(self.is_leaf), self.nodes
        level, ends = np.arange(len(self.roots)) * count + self.roots, []
        for _ in range(self.depth + 1):
            places = level % count
            has_ended = self.is_leaf[places]
            ends.append(level[has_ended])
            starts, inner = (level - places)[~has_ended], places[~has_ended]
            level = np.unique([starts + nodes.if_true[inner], starts + nodes.if_false[inner]])
        trees, leaves = np.divmod(np.unique(np.concatenate(ends)), count)
        return trees, leaves

    def as_intervals(self) -> tuple[Array, Array, Array]:
        """Each test as closed bounds, and the next node for a value outside them, inside them, and NaN.

        A leaf leads to itself.
        """
        nodes, modes = self.nodes, self.nodes.modes
        lows = np.where(np.isin(modes, (LT, GTE, EQ, NEQ)), nodes.thresholds, -np.inf)
        highs = np.where(np.isin(modes, (LEQ, GT, EQ, NEQ)), nodes.thresholds, np.inf)
        is_negated = (modes == NEQ) | (np.isin(modes, (LT, GT)) & ~np.isnan(nodes.thresholds))
        truths = np.stack([is_negated, ~is_negated, nodes.nan_is_true | (modes == NEQ)], 1)
        following = np.where(truths, nodes.if_true[:, None], nodes.if_false[:, None])
        following[self.is_leaf] = np.flatnonzero(self.is_leaf)[:, None]
        return lows, highs, following
