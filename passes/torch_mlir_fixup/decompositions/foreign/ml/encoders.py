"""The ops of `ai.onnx.ml` that look categories up."""

from __future__ import annotations

from typing import Any

import numpy as np

from torch_mlir_fixup.build.arrays import full
from torch_mlir_fixup.build.conditions import check_operands, require
from torch_mlir_fixup.build.tensors import Tensor, op, tensor
from torch_mlir_fixup.decompositions import decomposes
from torch_mlir_fixup.decompositions.foreign.ml.operands import (
    LACKING,
    Integers,
    Strings,
    integers,
    refuse_strings,
    require_type,
)
from torch_mlir_fixup.facts.dtypes import FROM_NUMPY, STRING
from torch_mlir_fixup.facts.values import Array

_LISTS = {"int64s": np.int64, "floats": np.float32}
# The types of keys and values that onnxruntime has a kernel for.
_PAIRS = {
    ("si64", "si64"),
    ("si64", "f32"),
    ("si64", "f64"),
    ("f32", "si64"),
    ("f32", "f32"),
    ("f64", "si64"),
    ("f64", "f64"),
}


@decomposes("ai.onnx.ml.OneHotEncoder", because=LACKING)
def one_hot_encoder(
    x: Tensor, *, cats_int64s: Integers = (), cats_strings: Strings = (), zeros: int = 1
) -> Tensor:
    if cats_strings:
        refuse_strings()
    require_type(x, "f32", "f64", "si64")
    require(cats_int64s, "it has no categories")
    if not x.is_integer:
        # A cast of NaN, or of a number out of range, is undefined. An x86 gives the lowest integer.
        x = op.Where(abs(x) < 2.0**63, x, -(2.0**63)).to("si64")
    hits = x[..., None] == integers(cats_int64s)
    last_places = {category: place for place, category in enumerate(cats_int64s)}
    if len(last_places) < len(cats_int64s):
        hits = hits & np.isin(np.arange(len(cats_int64s)), list(last_places.values()))
    result = hits.to("f32")
    if not zeros:
        check_operands(result.sum(-1) > 0, "its input must hold only known categories")
    return result


@decomposes("ai.onnx.ml.LabelEncoder", "ai.onnx.ml.CategoryMapper", because=LACKING)
def label_encoder(x: Tensor, **attrs: Any) -> Tensor:
    holds_strings = any(getattr(value, "dtype", None) == STRING for value in attrs.values())
    if holds_strings or any(name.endswith("_strings") and value for name, value in attrs.items()):
        refuse_strings()
    keys, values = _table(attrs, "keys"), _table(attrs, "values")
    require(keys.size == values.size, "it needs as many keys as values")
    require_type(x, FROM_NUMPY[keys.dtype.name])
    require((x.dtype, FROM_NUMPY[values.dtype.name]) in _PAIRS, "onnxruntime does not run it on these types")
    # The importer settles this from the version, which MLIR input does not tell.
    require(
        not np.isnan(attrs.get("keys_floats", ())).any(), "only its version tells whether NaN finds a key"
    )
    result = tensor(_default(attrs, values.dtype))
    is_nan = np.isnan(keys)
    if is_nan.any():
        result = op.Where(op.IsNaN(x), tensor(values[is_nan][0]), result)
    if is_nan.all():
        return result
    # Of equal keys, the first counts.
    ordered, firsts = np.unique(keys[~is_nan], return_index=True)
    places = _search(ordered, x)
    found = tensor(values[~is_nan][firsts]).take(places, 0)
    return op.Where(tensor(ordered).take(places, 0) == x, found, result)


def _table(attrs: dict[str, Any], name: str) -> Array:
    given = [
        np.array(attrs[f"{name}_{kind}"], dtype)
        for kind, dtype in _LISTS.items()
        if f"{name}_{kind}" in attrs
    ]
    if f"{name}_tensor" in attrs:
        given.append(attrs[f"{name}_tensor"].array())
    require(len(given) == 1 and given[0].ndim == 1 and given[0].size, f"it needs one list of {name}")
    return given[0]


def _default(attrs: dict[str, Any], dtype: Any) -> Array:
    if "default_tensor" in attrs:
        given: Array = attrs["default_tensor"].array()
        require(given.size == 1 and given.dtype == dtype, "its default must be one of its values' type")
        return given.reshape(())
    if dtype == np.int64:
        return np.array(attrs.get("default_int64", -1), dtype)
    return np.array(attrs.get("default_float", -0.0) if dtype == np.float32 else -0.0, dtype)


def _search(ordered: Array, x: Tensor) -> Tensor:
    """The place of the last key that is at most `x`, or 0. Bisection needs no memory for each key."""
    keys, last = tensor(ordered), len(ordered) - 1
    places = full(x.shape, 0, "si64")
    for bit in reversed(range(last.bit_length())):
        probes = op.Min(places + (1 << bit), last)
        places = op.Where(keys.take(probes, 0) <= x, probes, places)
    return places
