"""How onnxruntime's Attention hides a key, where ONNX's function body does it otherwise."""

from __future__ import annotations

from typing import Any

import numpy as np

from torch_mlir_fixup.build.arrays import full
from torch_mlir_fixup.build.tensors import Tensor, emit
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.decompositions import decomposes, op, require

_SCORES = 3
# The `qk_matmul_output_mode` that shows the scores with their mask.
_WITH_THE_MASK = 2
_LOWEST = {"f32": float(np.finfo(np.float32).min), "f64": float(np.finfo(np.float64).min)}


@decomposes("Attention", because="onnxruntime hides a key by the lowest float, and ONNX's body by infinity")
def hidden_keys(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, *rest: Tensor | None, **attrs: Any
) -> list[Tensor]:
    """A query that sees no key gives zeros."""
    count = len(current().node.results)
    shows_the_mask = count > _SCORES and attrs.get("qk_matmul_output_mode") == _WITH_THE_MASK
    floats = mask if mask is not None and mask.dtype in _LOWEST else None
    require(query.dtype in _LOWEST, "it is neither of float32 nor of float64")
    require(floats is not None or shows_the_mask, "it neither takes nor shows a mask of floats")

    def attend(own: Tensor | None) -> list[Tensor]:
        return emit("Attention", query, key, value, own, *rest, outputs=count, **attrs)

    results = attend(mask if floats is None else op.Where(floats <= _LOWEST[floats.dtype], -np.inf, floats))
    if shows_the_mask:
        # What the op hides of itself is the lowest float. An infinity in the mask stays.
        bare = attend(mask if floats is None else full(floats.shape, 0, floats.dtype))[_SCORES]
        results[_SCORES] = op.Where(bare == -np.inf, _LOWEST[query.dtype], attend(mask)[_SCORES])
    return results
