"""Long sums of float32. IREE adds all terms to one accumulator, which rounds ever more of each away."""

from __future__ import annotations

from collections.abc import Sequence

from torch_mlir_fixup.build.arrays import maximum
from torch_mlir_fixup.build.tensors import Tensor, product, tensor
from torch_mlir_fixup.build.tracing import current, op_name
from torch_mlir_fixup.decompositions import decomposes, op, require
from torch_mlir_fixup.decompositions.iree_defects.float64 import spelt_out_softmax
from torch_mlir_fixup.facts import arithmetic as ar
from torch_mlir_fixup.facts.dims import bounds

_BECAUSE = "IREE sums through one accumulator, which drifts"
_NAME = "long-sums"
_BLOCK = 1024
_LONGEST_PLAIN_SUM = 4 * _BLOCK
# The terms of a softmax are mostly too small to matter, so it stays whole up to the usual vocabularies.
_LONGEST_PLAIN_SOFTMAX = 2**18


def _may_be_long(x: Tensor, axes: Sequence[int]) -> bool:
    return bounds(ar.product(x.dims[axis] for axis in axes))[1] > _LONGEST_PLAIN_SUM


def _require_long_sum(x: Tensor, axes: Sequence[int]) -> None:
    require(x.dtype == "f32", "it is not of float32")
    require(_may_be_long(x, axes) and 0 not in x.dims, "its sums are short")


@decomposes("ReduceSum", "ReduceMean", because=_BECAUSE, name=_NAME)
def reduction(
    x: Tensor, given: Tensor | None, *, keepdims: int, axes: Sequence[int] = (), noop_with_empty_axes: int = 0
) -> Tensor:
    known = axes if given is None or given.constant is None else given.constant.ravel().tolist()
    chosen = sorted({axis % x.rank for axis in known})
    _require_long_sum(x, chosen)
    require(x.value not in current().context.from_sizes, "its operand reads no data")
    total = x
    for first, last in reversed(_runs(chosen)):
        total = _in_blocks(total.flatten(first, last), first)
    if op_name() == "ReduceMean":
        total = total / tensor(maximum(product(x.size(axis) for axis in chosen), 1), "f32")
    return op.Unsqueeze(total, chosen) if keepdims else total


def _runs(axes: list[int]) -> list[tuple[int, int]]:
    """The first and the last of each run of neighbours."""
    firsts = [axis for axis in axes if axis - 1 not in axes]
    lasts = [axis for axis in axes if axis + 1 not in axes]
    return list(zip(firsts, lasts))


def _in_blocks(x: Tensor, axis: int) -> Tensor:
    """Whole blocks and the rest are summed apart, since padding would multiply a short axis."""
    if not _may_be_long(x, [axis]):
        return x.sum(axis)
    count = x.size(axis) // _BLOCK
    blocks = x.cut(axis, 0, count * _BLOCK).split_axis(axis, count, _BLOCK).sum(axis + 1)
    total = _in_blocks(blocks, axis) if isinstance(count, int) else blocks.sum(axis)
    rest = x.cut(axis, count * _BLOCK, None)
    return total if rest.dims[axis] == 0 else total + rest.sum(axis)


@decomposes("GlobalAveragePool", because=_BECAUSE, name=_NAME)
def global_average_pool(x: Tensor) -> Tensor:
    axes = list(range(2, x.rank))
    _require_long_sum(x, axes)
    return x.mean(axes, keepdims=True)


@decomposes("Softmax", "LogSoftmax", because=_BECAUSE, name=_NAME)
def softmax(x: Tensor, *, axis: int) -> Tensor:
    require((x.static_size(axis) or 0) > _LONGEST_PLAIN_SOFTMAX, "its rows are short, or dynamic")
    return spelt_out_softmax(x, axis)
