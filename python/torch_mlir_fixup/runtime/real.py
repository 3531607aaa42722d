"""onnxruntime's own classes, also once `install` or a program has put ours in their place."""

from __future__ import annotations

import importlib
import sys
from functools import cache
from types import SimpleNamespace

from torch_mlir_fixup.extras import is_installed, missing

COLLECTION = "onnxruntime.capi.onnxruntime_inference_collection"


def has_onnxruntime() -> bool:
    """Where it is missing, `install` gives its name to this package."""
    is_ours = getattr(sys.modules.get("onnxruntime"), "__name__", "") == __package__
    return not is_ours and is_installed("onnxruntime")


def real_onnxruntime(feature: str) -> SimpleNamespace:
    if not has_onnxruntime():
        raise missing(feature, "check", "onnxruntime")
    return _classes()


@cache
def _classes() -> SimpleNamespace:
    collection = importlib.import_module(COLLECTION)
    return SimpleNamespace(
        InferenceSession=collection.InferenceSession,
        AdapterFormat=collection.AdapterFormat,
        OrtValue=collection.OrtValue,
        SessionOptions=collection.C.SessionOptions,
        RunOptions=collection.C.RunOptions,
        GraphOptimizationLevel=collection.C.GraphOptimizationLevel,
    )
