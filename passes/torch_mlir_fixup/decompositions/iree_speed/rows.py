"""Sums, softmax and norms along the last axes."""

from __future__ import annotations

from collections.abc import Sequence

from torch_mlir_fixup.backends.iree.kernels.reductions import ColumnSums, RowSums, Softmax, Standardize
from torch_mlir_fixup.build.arrays import maximum
from torch_mlir_fixup.build.tensors import Tensor, product, tensor
from torch_mlir_fixup.build.tracing import current, op_name
from torch_mlir_fixup.decompositions import decomposes, require
from torch_mlir_fixup.decompositions.iree_speed.launching import launch, machine, require_floats

_BECAUSE = "IREE's own code for it is slower, and sums through one accumulator"
# IREE fuses so short a sum with its neighbours.
_LONGEST_FUSED_SUM = 128


@decomposes("ReduceSum", "ReduceMean", because=_BECAUSE, name="row-kernels")
def sums(
    x: Tensor, given: Tensor | None, *, keepdims: int, axes: Sequence[int] = (), noop_with_empty_axes: int = 0
) -> Tensor:
    require_floats(x)
    known = axes if given is None or given.constant is None else given.constant.ravel().tolist()
    chosen = sorted({axis % x.rank for axis in known})
    count = product(x.size(axis) for axis in chosen)
    require(not isinstance(count, int) or count > _LONGEST_FUSED_SUM, "its sums are short")
    result = x
    while chosen:
        run = [axis for index, axis in enumerate(chosen) if axis - index == chosen[-1] - len(chosen) + 1]
        result, chosen = _summed(result, run[0], run[-1] + 1, bool(keepdims)), chosen[: -len(run)]
    return result if op_name() == "ReduceSum" else result / tensor(maximum(count, 1), "f32")


def _summed(x: Tensor, first: int, end: int, keepdims: bool) -> Tensor:
    sizes = x.shape
    sizes[first:end] = [1] * (end - first) * keepdims
    if all(dim == 1 for dim in x.dims[end:]):
        return launch(RowSums(machine(), x.rank - first), [x], sizes)
    return launch(ColumnSums(machine(), first, end), [x], sizes)


@decomposes("Softmax", because=_BECAUSE, name="row-kernels")
def softmax(x: Tensor, *, axis: int) -> Tensor:
    require_floats(x)
    require(x.rank, "it has no axis")
    rows = x.move_axis(axis, -1)
    return launch(Softmax(machine(), 1), [rows], rows.shape).move_axis(-1, axis)


@decomposes("LayerNormalization", "SimplifiedLayerNormalization", because=_BECAUSE, name="row-kernels")
def normalization(
    x: Tensor,
    scale: Tensor,
    bias: Tensor | None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> Tensor:
    require(len(current().node.results) == 1, "it gives its statistics")
    return _standardized(x, axis, scale, bias, epsilon, centres=op_name() == "LayerNormalization")


@decomposes(
    "com.microsoft.SkipLayerNormalization",
    "com.microsoft.SkipSimplifiedLayerNormalization",
    because=_BECAUSE,
    name="row-kernels",
)
def skip_normalization(
    x: Tensor, skipped: Tensor, scale: Tensor, *rest: Tensor | None, epsilon: float = 1e-12
) -> tuple[Tensor | None, ...]:
    centres = op_name() == "SkipLayerNormalization"
    shift, bias = (*rest, None, None)[:2] if centres else (None, (*rest, None)[0])
    require(x.dims == skipped.dims and x.rank in (2, 3), "its operands may differ in size")
    require(bias is None or bias.dims == x.dims[-1:], "its bias may not fit")
    total = x + skipped if bias is None else x + skipped + bias
    return _standardized(total, -1, scale, shift, epsilon, centres), None, None, total


def _standardized(
    x: Tensor, axis: int, scale: Tensor, bias: Tensor | None, epsilon: float, centres: bool
) -> Tensor:
    operands = [x, scale] if bias is None else [x, scale, bias]
    require_floats(*operands)
    row = x.dims[axis:]
    require(row and all(y.dims == row for y in operands[1:]), "its scale or its bias is stretched")
    return launch(Standardize(machine(), len(row), centres, epsilon), operands, x.shape)
