"""The ops of `ai.onnx.ml` that scale, fill in and pick features."""

from __future__ import annotations

import math

from torch_mlir_fixup.build.arrays import arange, concat, resized, where
from torch_mlir_fixup.build.conditions import check_operands, require
from torch_mlir_fixup.build.indices import checked_indices
from torch_mlir_fixup.build.tensors import Tensor, op, product
from torch_mlir_fixup.decompositions import decomposes
from torch_mlir_fixup.decompositions.foreign.ml.operands import (
    LACKING,
    NUMBERS,
    Floats,
    Integers,
    Strings,
    as_rows,
    floats,
    integers,
    require_type,
    with_features,
)

_LOWEST_FLOAT = -3.4028234663852886e38


@decomposes("ai.onnx.ml.Binarizer", because=LACKING)
def binarizer(x: Tensor, *, threshold: float = 0.0) -> Tensor:
    if not x.is_integer:
        check_operands(~op.IsNaN(x), "its input must hold no NaN")
    return (x.to("f32") > threshold).to(x.dtype)


@decomposes("ai.onnx.ml.ArrayFeatureExtractor", because=LACKING)
def array_feature_extractor(x: Tensor, indices: Tensor) -> Tensor:
    require_type(x, *NUMBERS)
    require(x.rank > 0, "its input must have an axis")
    indices = indices.flatten()
    check_operands(indices.size(0) > 0, "it needs at least one index")
    indices = checked_indices(indices, x.size(-1), "its indices must lie within the last axis")
    return (x[None] if x.rank == 1 else x).take(indices, -1)


@decomposes("ai.onnx.ml.Scaler", because=LACKING)
def scaler(x: Tensor, *, offset: Floats, scale: Floats) -> Tensor:
    require_type(x, *NUMBERS)
    require(len(offset) == len(scale) > 0, "it needs as many offsets as scales")
    require(x.rank > 0, "its input must have an axis")
    rows = with_features(_in_rows(x), len(scale)) if len(scale) > 1 else x
    dtype = "f64" if x.dtype == "f64" else "f32"
    result = ((rows.to(dtype) - floats(offset).to(dtype)) * floats(scale).to(dtype)).to("f32")
    return result.reshape(*x.shape) if result.rank != x.rank else result


def _in_rows(x: Tensor) -> Tensor:
    """Of more than two axes, onnxruntime takes the second for the number of features, and cycles them."""
    return x if x.rank <= 2 else x.reshape(product([x.size(0), *x.shape[2:]]), x.size(1))


@decomposes("ai.onnx.ml.Normalizer", because=LACKING)
def normalizer(x: Tensor, *, norm: str = "MAX") -> Tensor:
    require_type(x, *NUMBERS)
    require(x.rank in (1, 2), "its input must be a vector or a matrix")
    require(norm in ("MAX", "L1", "L2"), f"there is no norm '{norm}'")
    values = x.to("f32")
    if norm == "L2":
        squares = (x * x).to("f32")
        total = squares.sum(-1, keepdims=True)
        sizes = op.Sqrt(squares / total)
        return op.Where(total == 0, values, op.Where(values < 0, -sizes, sizes))
    if norm == "L1":
        divisor = abs(values).sum(-1, keepdims=True)
    else:
        # The largest value, not the largest magnitude. A NaN never wins.
        divisor = op.Where(values > _LOWEST_FLOAT, values, _LOWEST_FLOAT).max(-1, keepdims=True)
    return op.Where(divisor == 0, values, values / divisor)


@decomposes("ai.onnx.ml.Imputer", because=LACKING)
def imputer(
    x: Tensor,
    *,
    imputed_value_floats: Floats = (),
    imputed_value_int64s: Integers = (),
    replaced_value_float: float = 0.0,
    replaced_value_int64: int = 0,
) -> Tensor:
    require_type(x, "f32", "si64")
    require(x.rank > 0, "its input must have an axis")
    require(not (imputed_value_floats and imputed_value_int64s), "it has imputed values of two types")
    count = len(imputed_value_int64s if x.is_integer else imputed_value_floats)
    require(count > 0, "it has no imputed values of its input's type")
    rows = _in_rows(x) if count > 1 else x
    if x.is_integer:
        fillers, is_missing = integers(imputed_value_int64s), rows == replaced_value_int64
    else:
        fillers = floats(imputed_value_floats)
        is_missing = op.IsNaN(rows) if math.isnan(replaced_value_float) else rows == replaced_value_float
    if count > 1:
        # With another number of features, onnxruntime takes the first value for all of them.
        fillers = fillers.take(arange(rows.size(-1)) * where(rows.size(-1) == count, 1, 0), 0)
    result = op.Where(is_missing, fillers, rows)
    return result.reshape(*x.shape) if result.rank != x.rank else result


@decomposes("ai.onnx.ml.FeatureVectorizer", because=LACKING)
def feature_vectorizer(*inputs: Tensor, inputdimensions: Integers) -> Tensor:
    require(len(inputs) == len(inputdimensions) > 0, "it needs one width for each input")
    require(min(inputdimensions) >= 0, "a width is negative")
    parts: list[Tensor] = []
    for x, width in zip(inputs, inputdimensions):
        require_type(x, *NUMBERS)
        rows = x.reshape(x.size(0), product(x.shape[1:])) if x.rank > 2 else as_rows(x)
        if parts:
            require(rows.size(0) == parts[0].size(0), "its inputs must have equally many rows")
        count = (parts[0] if parts else rows).size(0)
        parts.append(resized(rows.to("f32"), 1, width).reshape(count, width))
    return concat(parts, 1)


@decomposes("ai.onnx.ml.ZipMap", because="torch-mlir has no type for a map")
def zip_map(x: Tensor, *, classlabels_int64s: Integers = (), classlabels_strings: Strings = ()) -> Tensor:
    """The importer lets one stand only where it makes an output. A session puts the labels back."""
    require_type(x, "f32")
    require(bool(classlabels_int64s) != bool(classlabels_strings), "it needs labels of one type")
    return with_features(as_rows(x), len(classlabels_int64s or classlabels_strings))
