"""The ways of linking nodes that onnxruntime rejects or misreads, although they make a valid tree."""

from __future__ import annotations

import numpy as np

from torch_mlir_fixup.build.conditions import require
from torch_mlir_fixup.decompositions.foreign.ml.forest import EQ, LEAF, MEMBER, Nodes
from torch_mlir_fixup.facts.values import Array


def require_plain_chains(nodes: Nodes) -> None:
    """onnxruntime merges some chains of tests for equality, and then only the first tells where NaN goes."""
    tests_equality, after = np.isin(nodes.modes, (EQ, MEMBER)), nodes.if_false
    is_chain = tests_equality & tests_equality[after] & (nodes.features == nodes.features[after])
    changes = is_chain & ~nodes.nan_is_true & nodes.nan_is_true[after]
    require(not changes.any(), "a chain of tests for equality changes its way with NaN")


def require_new_false_children(nodes: Nodes, roots: Array) -> None:
    """The older ops lay a false child out right after its parent, so it must have no place yet."""
    is_inner = nodes.modes != LEAF
    if (_parent_counts(nodes)[nodes.if_false[is_inner]] == 1).all():
        return
    waiting, placed = roots.tolist(), set()
    while waiting:
        if (node := waiting.pop()) in placed:
            continue
        placed.add(node)
        if is_inner[node]:
            require(nodes.if_false[node] not in placed, "a false child is shared, or a tree has a cycle")
            waiting += [nodes.if_true[node], nodes.if_false[node]]


def require_one_path_to_each_test(nodes: Nodes, roots: Array) -> None:
    """TreeEnsemble lets only different trees share an inner node."""
    is_inner, parent_counts = nodes.modes != LEAF, _parent_counts(nodes)
    if (parent_counts[is_inner] <= 1).all():
        return
    for root in roots:
        waiting, seen = [root], set()
        while waiting:
            if is_inner[node := waiting.pop()]:
                require(node not in seen, "a tree has a cycle, or two paths to one inner node")
                seen.add(node)
                waiting += [nodes.if_true[node], nodes.if_false[node]]


def _parent_counts(nodes: Nodes) -> Array:
    is_inner = nodes.modes != LEAF
    return np.bincount(np.r_[nodes.if_true[is_inner], nodes.if_false[is_inner]], minlength=len(is_inner))
