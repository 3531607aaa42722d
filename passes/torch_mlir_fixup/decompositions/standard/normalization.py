"""Normalisations that torch-mlir gets wrong for dynamic sizes, or lacks."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from functools import reduce

from torch_mlir_fixup.build.arrays import along, pad
from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.decompositions import decomposes, op, require
from torch_mlir_fixup.facts.dtypes import FROM_ONNX

_EPSILON_IS_AN_ATTRIBUTE_SINCE = 29


def standardized(x: Tensor, axes: Iterable[int], epsilon: float) -> tuple[Tensor, Tensor, Tensor]:
    """`x` with mean 0 and variance 1, its mean, and the inverse of its deviation, in at least 32 bits."""
    axes = list(axes)
    wide = x if x.dtype == "f64" else x.to("f32")
    mean = wide.mean(axes, keepdims=True)
    centred = wide - mean
    inverse = 1 / op.Sqrt((centred * centred).mean(axes, keepdims=True) + epsilon)
    return centred * inverse, mean, inverse


@decomposes("InstanceNormalization", because="torch-mlir takes a dynamic size for -1")
def instance_normalization(x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float) -> Tensor:
    require(not all(isinstance(dim, int) for dim in x.dims[1:]), "its sizes are static")
    result = standardized(x, range(2, x.rank), epsilon)[0].to(x.dtype)
    return result * along(scale, 1, x.rank) + along(bias, 1, x.rank)


@decomposes("LayerNormalization", because="torch-mlir cannot lower this form, or computes it in 32 bits")
def layer_normalization(
    x: Tensor, scale: Tensor, bias: Tensor | None, *, axis: int, epsilon: float, stash_type: int
) -> tuple[Tensor, Tensor, Tensor]:
    normalized = x.dims[axis:]
    is_plain = all(isinstance(dim, int) for dim in normalized) and scale.dims == normalized
    is_plain &= bias is None or bias.dims == normalized
    require(not is_plain or x.dtype == "f64" or len(current().node.results) > 1, "it has a plain form")
    result, mean, inverse = standardized(x, range(axis % x.rank, x.rank), epsilon)
    result = result.to(x.dtype) * scale
    stash = FROM_ONNX[stash_type]
    return result if bias is None else result + bias, mean.to(stash), inverse.to(stash)


@decomposes("MeanVarianceNormalization", because="torch-mlir lowers only some of its forms")
def mean_variance_normalization(x: Tensor, *, axes: Iterable[int], epsilon: float = 1e-9) -> Tensor:
    """Before `epsilon` became an attribute, onnxruntime added none, unlike the op's function body."""
    if current().build.opset < _EPSILON_IS_AN_ATTRIBUTE_SINCE:
        return standardized(x, axes, 0)[0].to(x.dtype)
    _, mean, inverse = standardized(x, axes or range(x.rank), 0)
    return ((x.to(mean.dtype) - mean) / (1 / inverse + epsilon)).to(x.dtype)


@decomposes("LpNormalization", because="torch-mlir makes NaN of a row of zeros")
def lp_normalization(x: Tensor, *, axis: int, p: int) -> Tensor:
    norm = abs(x).sum(axis, keepdims=True) if p == 1 else op.Sqrt((x * x).sum(axis, keepdims=True))
    return op.Where(norm == 0, 0, x / norm)


@decomposes("LRN", because="torch-mlir shifts a window of even size, and cannot lower dynamic sizes")
def lrn(x: Tensor, *, size: int, alpha: float, beta: float, bias: float) -> Tensor:
    require(size % 2 == 0 or not x.is_static, "it has a plain form")
    squares = pad(x * x, {1: ((size - 1) // 2, size // 2)})
    total = reduce(operator.add, [squares.cut(1, start, start + x.size(1)) for start in range(size)])
    return x / (bias + alpha / size * total) ** beta
