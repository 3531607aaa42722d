"""Reads the two ways in which `ai.onnx.ml` writes trees as attributes. Malformed ones are declined."""

from __future__ import annotations

from typing import Any

import numpy as np

from torch_mlir_fixup.build.conditions import require
from torch_mlir_fixup.decompositions.foreign.ml.forest import LEAF, MEMBER, Forest, Nodes, Weights
from torch_mlir_fixup.decompositions.foreign.ml.tree_sets import without_sets
from torch_mlir_fixup.decompositions.foreign.ml.tree_shapes import (
    require_new_false_children,
    require_one_path_to_each_test,
    require_plain_chains,
)
from torch_mlir_fixup.facts.values import Array

_MODES = {f"BRANCH_{name}": mode for mode, name in enumerate(["LEQ", "LT", "GTE", "GT", "EQ", "NEQ"])} | {
    "LEAF": LEAF
}
_ID_BITS = 31

Attributes = dict[str, Any]


def real_numbers(attrs: Attributes, name: str, dtype: Any) -> Array:
    """An attribute that is a list of floats, or else a tensor of the type that the trees compute in."""
    if f"{name}_as_tensor" not in attrs:
        return np.array(attrs.get(name, ()), np.float32).astype(dtype)
    require(not attrs.get(name), f"it has {name} twice")
    return _tensor(attrs, f"{name}_as_tensor", dtype)


def forest_by_ids(attrs: Attributes, prefix: str, target_count: int, dtype: Any) -> Forest:
    """The older ops name a node by the ids of its tree and of itself. A tree starts with its root."""
    trees, ids, features, trues, falses = _columns(
        attrs, "nodes", "treeids nodeids featureids truenodeids falsenodeids"
    )
    modes = np.array([_MODES.get(name, -1) for name in attrs.get("nodes_modes", ())], np.int64)
    thresholds = real_numbers(attrs, "nodes_values", dtype)
    require(len(modes) == len(thresholds) == len(ids) > 0, "its lists of nodes are empty or differ in length")
    require((modes >= 0).all(), "a node has an unknown mode")
    roots = np.flatnonzero(np.r_[True, trees[1:] != trees[:-1]])
    require(len(roots) == len(np.unique(trees)), "the nodes of a tree do not lie together")
    directory, is_leaf = _Directory(trees, ids), modes == LEAF
    if_true, if_false = (directory.find(trees, np.where(is_leaf, ids, side)) for side in (trues, falses))
    nodes = Nodes(modes, features, thresholds, if_true, if_false, _nan_is_true(attrs, len(ids)))
    require_plain_chains(nodes)
    require_new_false_children(nodes, roots)

    weight_trees, weight_ids, targets = _columns(attrs, prefix, "treeids nodeids ids")
    values = real_numbers(attrs, f"{prefix}_weights", dtype)
    require(len(values) == len(targets), "its lists of weights differ in length")
    leaves = directory.find(weight_trees, weight_ids)
    # onnxruntime ignores the weights of an inner node, and with one target, all but the first of a leaf.
    counts = np.flatnonzero(is_leaf[leaves])
    if target_count == 1:
        counts = counts[np.unique(leaves[counts], return_index=True)[1]]
        require(len(counts) == is_leaf.sum(), "a leaf has no weight")
    return Forest(nodes, roots, Weights(leaves[counts], targets[counts], values[counts]), target_count)


def forest_by_places(attrs: Attributes, dtype: Any) -> Forest:
    """TreeEnsemble lists inner nodes and leaves apart. Here the leaves come second, and new nodes third."""
    features, trues, true_leaves, falses, false_leaves = _columns(
        attrs, "nodes", "featureids truenodeids trueleafs falsenodeids falseleafs"
    )
    modes, thresholds = _tensor(attrs, "nodes_modes", np.uint8), _tensor(attrs, "nodes_splits", dtype)
    [targets], values = _columns(attrs, "leaf", "targetids"), _tensor(attrs, "leaf_weights", dtype)
    [roots] = _columns(attrs, "tree", "roots")
    inner, leaves = len(features), len(targets)
    require(len(modes) == len(thresholds) == inner and len(values) == leaves, "its lists differ in length")
    require((modes <= MEMBER).all(), "a node has an unknown mode")

    def place(index: Array, is_leaf: Array) -> Array:
        require(((index >= 0) & (index < np.where(is_leaf, leaves, inner))).all(), "it names a missing node")
        return np.where(is_leaf, index + inner, index)

    sides = place(trues, true_leaves), place(falses, false_leaves)
    columns = [
        np.pad(part, (0, leaves))
        for part in (modes, features, thresholds, *sides, _nan_is_true(attrs, inner))
    ]
    columns[0][inner:] = LEAF
    nodes = Nodes(*columns)
    roots = place(roots, np.zeros_like(roots))
    require_plain_chains(nodes)
    require_one_path_to_each_test(nodes, roots)
    if (modes == MEMBER).any():
        nodes = without_sets(nodes, _tensor(attrs, "membership_values", dtype))
    weights = Weights(np.arange(leaves) + inner, targets, values)
    return Forest(nodes, roots, weights, attrs.get("n_targets", 0))


def _columns(attrs: Attributes, prefix: str, names: str) -> list[Array]:
    columns = [np.array(attrs.get(f"{prefix}_{name}", ()), np.int64) for name in names.split()]
    require(len(set(map(len, columns))) == 1, f"its lists named {prefix}_* differ in length")
    return columns


def _tensor(attrs: Attributes, name: str, dtype: Any) -> Array:
    require(name in attrs, f"it lacks the attribute '{name}'")
    array: Array = np.asarray(attrs[name].array())
    require((array.dtype, array.ndim) == (dtype, 1), f"{name} must be a vector of {np.dtype(dtype)}")
    return array


def _nan_is_true(attrs: Attributes, count: int) -> Array:
    flags = np.array(attrs.get("nodes_missing_value_tracks_true", ()), np.int64)
    require(len(flags) in (0, count), "its lists named nodes_* differ in length")
    return flags == 1 if len(flags) else np.zeros(count, bool)


class _Directory:
    """Finds the places of nodes from their ids."""

    def __init__(self, trees: Array, ids: Array) -> None:
        self._keys, self._places = np.unique(self._keys_of(trees, ids), return_index=True)
        require(len(self._keys) == len(ids), "two nodes have the same id")

    def find(self, trees: Array, ids: Array) -> Array:
        keys = self._keys_of(trees, ids)
        found = np.minimum(np.searchsorted(self._keys, keys), len(self._keys) - 1)
        require((self._keys[found] == keys).all(), "it names a missing node")
        return self._places[found]

    @staticmethod
    def _keys_of(trees: Array, ids: Array) -> Array:
        require(not ((trees | ids) >> _ID_BITS).any(), "an id is negative or too large")
        return np.asarray(trees << _ID_BITS | ids)
