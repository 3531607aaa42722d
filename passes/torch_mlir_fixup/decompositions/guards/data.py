"""Indices and divisors. Each is made safe before it is used, so that its check need not be waited for."""

from __future__ import annotations

from typing import Any

from torch_mlir_fixup.build.arrays import maximum
from torch_mlir_fixup.build.conditions import check_data, check_operands
from torch_mlir_fixup.build.indices import checked_indices
from torch_mlir_fixup.build.tensors import Size, Tensor, is_never_negative, op, product, vector
from torch_mlir_fixup.build.tracing import op_name
from torch_mlir_fixup.decompositions.framework.registry import guards

_OUT_OF_RANGE = "an index is out of range"


def _safe(indices: Tensor, size: Size) -> Tensor:
    if (known := indices.constant) is None:
        return checked_indices(indices, size, _OUT_OF_RANGE, from_the_end=True)
    if known.size:
        check_operands(size >= max(int(known.max()) + 1, -int(known.min())), _OUT_OF_RANGE)
    return indices


@guards("Gather", "GatherElements", "ScatterElements", name="data-checks")
def along_an_axis(data: Tensor, indices: Tensor, *_: Tensor, axis: int = 0, **__: Any) -> list[Tensor]:
    return [data, _safe(indices, data.size(axis))]


@guards("GatherND", "ScatterND", name="data-checks")
def by_tuples(data: Tensor, indices: Tensor, *_: Tensor, batch_dims: int = 0, **__: Any) -> list[Tensor]:
    depth = indices.static_size(-1) or 0
    sizes = data.shape[batch_dims : batch_dims + depth]
    if not sizes or len(sizes) < depth:
        return []
    if (known := indices.constant) is not None:
        for column, size in zip(known.reshape(-1, depth).T if known.size else (), sizes):
            check_operands(size >= max(int(column.max()) + 1, -int(column.min())), _OUT_OF_RANGE)
        return []
    check_operands((product(sizes) > 0) | (product(indices.shape) <= 0), _OUT_OF_RANGE)
    return [data, checked_indices(indices, vector(sizes), _OUT_OF_RANGE, from_the_end=True)]


@guards("Div", "Mod", name="data-checks")
def divisor(a: Tensor, b: Tensor, **_: Any) -> list[Tensor]:
    if not b.is_integer or (b.constant is not None and not ((b.constant == 0) | (b.constant == -1)).any()):
        return []
    check_data(b > 0 if is_never_negative(b) else b != 0, "it divides an integer by 0")
    if is_never_negative(b) or b.dtype.startswith("ui"):
        return [a, maximum(b, 1)]
    # The processor traps on the one quotient by -1 that does not fit. A product wraps, as other integers do.
    dividend = a * op.Where(b == -1, b, 1) if op_name() == "Div" else a
    return [dividend, op.Where((b == 0) | (b == -1), 1, b)]
