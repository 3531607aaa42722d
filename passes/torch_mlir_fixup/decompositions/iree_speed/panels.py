"""Products with large constant weights, which are cut into narrow panels of columns.

IREE walks down a few columns at a time. In a wide matrix each row is then a cache miss, and in a panel
the rows follow each other. Every element is still the same sum.
"""

from __future__ import annotations

import math

from torch_mlir_fixup.build.conditions import keep_error
from torch_mlir_fixup.build.tensors import Tensor, product
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.build.views import stored
from torch_mlir_fixup.decompositions import decomposes, require
from torch_mlir_fixup.decompositions.iree_speed.weights import constant_of

_BECAUSE = "IREE multiplies slower by wide weights than by narrow panels of them"
_WIDTH = 16
# Fewer weights stay in the cache, where their layout does not matter.
_FEWEST_WEIGHTS = 2**17


@decomposes("MatMul", because=_BECAUSE, name="weight-panels")
def matmul_by_panels(a: Tensor, b: Tensor) -> Tensor:
    _require_large_weights(b, columns_axis=1)
    return _by_panels(a, b)


@decomposes("Gemm", because=_BECAUSE, name="weight-panels")
def gemm_by_panels(
    a: Tensor, b: Tensor, c: Tensor | None, *, alpha: float, beta: float, transA: int, transB: int
) -> Tensor:
    _require_large_weights(b, columns_axis=0 if transB else 1)
    require(alpha == beta == 1 and not transA, "it scales, or transposes its input")
    result = _by_panels(a, b.T if transB else b)
    return result if c is None else result + c


def _require_large_weights(weights: Tensor, columns_axis: int) -> None:
    constant = constant_of(weights)
    require(weights.rank == 2 and weights.dtype == "f32", "its weights are no matrix of float32")
    require(math.prod(constant.shape) >= _FEWEST_WEIGHTS, "its weights are small")
    columns = constant.shape[columns_axis]
    require(columns > _WIDTH and columns % _WIDTH == 0, "its columns do not fill several panels evenly")
    require(constant.attribute is None, "its weights are part of the MLIR")
    require(current().around.readers[weights.value] <= 1, "its weights are shared, and would be copied")


def _by_panels(a: Tensor, weights: Tensor) -> Tensor:
    depth, columns = weights.shape
    keep_error(a.size(-1) == depth, "its weights must have a row for each column of its input")
    panels = weights.reshape(depth, columns // _WIDTH, _WIDTH).transpose(1, 0, 2)
    # Unless the rows are stored, IREE may compute a copy of them for each panel.
    rows = stored(a.reshape(product(a.shape[:-1]), depth))
    return (rows @ panels).transpose(1, 0, 2).reshape(*a.shape[:-1], columns)
