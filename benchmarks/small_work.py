"""`python benchmarks/small_work.py`: the fixed cost of a call, and a forest, beside onnxruntime."""

import tempfile
import timeit
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from make_models import parse
from peers import fastest, peer

from torch_mlir_fixup.runtime import InferenceSession

TREES, DEPTH, FEATURES = 100, 10, 30


def negations(count: int) -> onnx.ModelProto:
    inputs, outputs = (", ".join(f"float[N] {name}{i}" for i in range(count)) for name in "xy")
    body = " ".join(f"y{i} = Neg(x{i})" for i in range(count))
    return parse(f"m ({inputs}) => ({outputs}) {{{body}}}")


def forest() -> onnx.ModelProto:
    """Complete trees with random tests."""
    rng, size = np.random.default_rng(0), 2 ** (DEPTH + 1) - 1
    trees, nodes = np.divmod(np.arange(TREES * size), size)
    is_leaf = nodes >= size // 2
    node = onnx.helper.make_node(
        "TreeEnsembleRegressor",
        ["x"],
        ["y"],
        domain="ai.onnx.ml",
        n_targets=1,
        nodes_treeids=trees,
        nodes_nodeids=nodes,
        nodes_modes=np.where(is_leaf, "LEAF", "BRANCH_LEQ"),
        nodes_featureids=rng.integers(FEATURES, size=len(nodes)),
        nodes_values=rng.standard_normal(len(nodes)),
        nodes_truenodeids=np.where(is_leaf, 0, 2 * nodes + 1),
        nodes_falsenodeids=np.where(is_leaf, 0, 2 * nodes + 2),
        target_treeids=trees[is_leaf],
        target_nodeids=nodes[is_leaf],
        target_ids=0 * nodes[is_leaf],
        target_weights=rng.standard_normal(is_leaf.sum()),
    )
    model = parse(f"m (float[N,{FEATURES}] x) => (float[N,1] y) {{}}")
    model.graph.node.append(node)
    model.opset_import.append(onnx.helper.make_opsetid("ai.onnx.ml", 3))
    return model


def compare(work: str, model: onnx.ModelProto, feed: dict[str, Any], calls: int) -> None:
    """So many calls are timed together, since one is too short for the clock."""
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, path := Path(folder, "model.onnx"))
        sessions = InferenceSession(path, threads=1, fallback=False), peer(path)
    runs = [partial(timeit.timeit, partial(session.run, None, feed), number=calls) for session in sessions]
    ours, theirs = (seconds / calls * 1e6 for seconds in fastest(*runs))
    print(f"{work}: {ours / theirs:.2f}x ({ours:.1f} µs / {theirs:.1f} µs)", flush=True)


if __name__ == "__main__":
    for count in (1, 30):
        vectors = {f"x{i}": np.ones(4, np.float32) for i in range(count)}
        compare(f"A call with {count} inputs and outputs", negations(count), vectors, 500)
    for count in (1, 100, 10_000):
        rows = np.random.default_rng(1).standard_normal((count, FEATURES), np.float32)
        compare(f"{TREES} trees on {count} rows", forest(), {"x": rows}, 500 // count + 1)
