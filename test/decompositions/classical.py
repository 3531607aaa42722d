"""Small models of `ai.onnx.ml`, with random trees and support vectors."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper

from torch_mlir_fixup import targets
from torch_mlir_fixup.onnx_io.exporter import export_onnx
from torch_mlir_fixup.onnx_io.importer import import_program
from torch_mlir_fixup.passes.framework.options import checked_options
from torch_mlir_fixup.passes.framework.report import Report
from torch_mlir_fixup.passes.framework.runner import Runner

FEATURES = 3
MODES = [f"BRANCH_{name}" for name in ["LEQ", "LT", "GTE", "GT", "EQ", "NEQ"]]
TRANSFORMS = ["NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO", "PROBIT"]


def model_of(op, inputs, version=3, **attrs):
    """One op. Its inputs have the types and ranks of these arrays, and a dynamic first size."""
    for name, value in attrs.items():
        if isinstance(value, np.ndarray):
            attrs[name] = onnx.numpy_helper.from_array(value)
    attrs = {name: value for name, value in attrs.items() if value != []}
    results = ["label", "y"] if op.endswith("Classifier") else ["y"]
    node = helper.make_node(op, list(inputs), results, domain="ai.onnx.ml", **attrs)
    infos = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), [None, *x.shape[1:]])
        for name, x in inputs.items()
    ]
    graph = helper.make_graph([node], "main", infos, [onnx.ValueInfoProto(name=name) for name in results])
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", version)]
    return helper.make_model(graph, ir_version=10, opset_imports=opsets)


def decomposed(model):
    """In standard ops, which onnxruntime runs without a compiler, and the reasons for what was left."""
    program, flag = import_program(model, Path()), "fixup-decompose"
    Runner(flag, checked_options(flag, {}), targets.mlir()).run(program, report := Report())
    reasons = [entry.reason for entry in report.declined if "ai.onnx.ml" in entry.op]
    return export_onnx(program), reasons


def samples(rng, dtype=np.float32, rows=40):
    """Halves, so that many meet a threshold, and some values that are no numbers."""
    x = rng.integers(-4, 5, (rows, FEATURES)) / 2
    if np.dtype(dtype).kind == "f":
        x = np.where(rng.random(x.shape) < 0.1, rng.choice([np.nan, np.inf, -np.inf], x.shape), x)
    return x.astype(dtype)


def random_trees(rng, prefix, targets_of, trees=4, depth=3, modes=MODES, lowest=-1.0, stop=0.2):
    """The attributes of the older tree ops. `targets_of(tree)` says to which targets a leaf gives weights."""
    nodes, weights = [], []

    def grow(tree, ids, level):
        own = next(ids)
        nodes.append(row := [tree, own, 0, "LEAF", 0.0, 0, 0, 0])
        if level == depth or rng.random() < stop:
            weights.extend(
                (tree, own, int(target), rng.uniform(lowest, 1) / 2) for target in targets_of(tree)
            )
            return own
        row[2:5] = int(rng.integers(FEATURES)), str(rng.choice(modes)), float(rng.integers(-3, 4) / 2)
        row[5:] = (
            grow(tree, ids, level + 1),
            grow(tree, ids, level + 1),
            int(row[3] != "BRANCH_EQ" and rng.integers(2)),
        )
        return own

    for tree in range(trees):
        grow(tree, iter(rng.permutation(2 ** (depth + 1)).tolist() if trees > 2**depth else range(2**20)), 0)
    names = "treeids nodeids featureids modes values truenodeids falsenodeids missing_value_tracks_true"
    attrs = {f"nodes_{name}": list(column) for name, column in zip(names.split(), zip(*nodes))}
    names = "treeids nodeids ids weights"
    return attrs | {f"{prefix}_{name}": list(column) for name, column in zip(names.split(), zip(*weights))}


def random_set(rng):
    size = rng.integers(1, 6)
    return rng.integers(0, 5, size) / 2 if rng.integers(2) else rng.choice([-2, -1, 0, 1, 2, 30, 31], size)


def random_ensemble(rng, dtype, target_count, inner=12, leaves=9):
    """The attributes of TreeEnsemble. Its later trees are parts of the first."""
    modes, attrs = rng.integers(0, 7, inner).astype(np.uint8), {}
    for offset, side in enumerate(("true", "false"), 1):
        later = 2 * np.arange(inner) + offset
        attrs[f"nodes_{side}leafs"] = (later >= inner).astype(int).tolist()
        attrs[f"nodes_{side}nodeids"] = np.where(
            later >= inner, rng.integers(0, leaves, inner), later
        ).tolist()
    sets = [[*random_set(rng), np.nan] for _ in range((modes == 6).sum())]
    if sets:
        attrs["membership_values"] = np.concatenate(sets).astype(dtype)
    return attrs | {
        "n_targets": target_count,
        "tree_roots": [0, 2, 7, 9],
        "nodes_modes": modes,
        "nodes_featureids": rng.integers(0, FEATURES, inner).tolist(),
        "nodes_splits": (rng.integers(-3, 4, inner) / 2).astype(dtype),
        "nodes_missing_value_tracks_true": np.where(
            np.isin(modes, (4, 6)), rng.integers(2), rng.integers(0, 2, inner)
        ).tolist(),
        "leaf_targetids": rng.integers(0, target_count, leaves).tolist(),
        "leaf_weights": (rng.random(leaves) / 3).astype(dtype),
    }


def normal(rng, count):
    return rng.standard_normal(count).tolist()


def random_machine(rng, classes, kernel, has_probabilities):
    """The attributes of SVMClassifier."""
    sizes, pairs = rng.integers(1, 4, classes).tolist(), classes * (classes - 1) // 2
    return {
        "classlabels_ints": list(range(5, 5 + classes)),
        "vectors_per_class": sizes,
        "support_vectors": normal(rng, sum(sizes) * FEATURES),
        "coefficients": normal(rng, sum(sizes) * (classes - 1)),
        "rho": normal(rng, pairs),
        "kernel_type": kernel,
        "kernel_params": [0.3, 0.2, float(rng.integers(2, 6))],
        "prob_a": normal(rng, pairs * has_probabilities),
        "prob_b": normal(rng, pairs * has_probabilities),
    }
