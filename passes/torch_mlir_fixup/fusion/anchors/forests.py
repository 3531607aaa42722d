"""The tree ensembles, with a kernel in place of their loop over the levels."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from torch_mlir_fixup.build.tensors import Tensor, tensor
from torch_mlir_fixup.decompositions import decomposes
from torch_mlir_fixup.decompositions.foreign.ml import trees
from torch_mlir_fixup.decompositions.foreign.ml.forest import Forest
from torch_mlir_fixup.decompositions.foreign.ml.tree_walk import DESCENT
from torch_mlir_fixup.fusion.anchors.launching import launch, machine, require_elements
from torch_mlir_fixup.kernels.forest import Descend


def _descend(forest: Forest, rows: Tensor) -> Tensor:
    require_elements(rows)
    lows, highs, following = forest.as_intervals()
    links = tensor(np.column_stack([following, forest.features]).astype(np.int32))
    operands = [
        rows,
        tensor(np.stack([lows, highs], 1), rows.dtype),
        links,
        tensor(forest.roots.astype(np.int32)),
    ]
    leaves = launch(Descend(machine(), forest.depth), operands, [len(forest.roots), rows.size(0)], "si32")
    return leaves.to("si64").T


def _register(op: str, function: Callable[..., Any]) -> None:
    @wraps(function, assigned=("__name__",))
    def with_the_kernel(*operands: Tensor, **attrs: Any) -> Any:
        token = DESCENT.set(_descend)
        try:
            return function(*operands, **attrs)
        finally:
            DESCENT.reset(token)

    because = "a loop would pass over all rows and trees for each level"
    decomposes(f"ai.onnx.ml.{op}", because=because, name="tree-kernel")(with_the_kernel)


_register("TreeEnsemble", trees.tree_ensemble)
_register("TreeEnsembleClassifier", trees.tree_ensemble_classifier)
_register("TreeEnsembleRegressor", trees.tree_ensemble_regressor)
