"""Ops that IREE cannot compile on a view with gaps, and that so get a copy."""

from __future__ import annotations

from typing import Any

from torch_mlir_fixup.build.tensors import Tensor, emit
from torch_mlir_fixup.build.tracing import op_name
from torch_mlir_fixup.build.views import has_gaps, stored
from torch_mlir_fixup.decompositions import decomposes, require


@decomposes("Gather", "GatherElements", "GatherND", because="IREE cannot gather from a view with gaps")
def gather_from_view(data: Tensor, indices: Tensor, **attrs: Any) -> Tensor:
    require(indices.rank and has_gaps(data), "it picks one slice, or its data has no gaps")
    return emit(op_name(), stored(data), indices, **attrs)[0]


@decomposes("Add", "Sub", "Mul", "Div", because="IREE cannot combine two dynamic views of one tensor")
def difference_of_views(a: Tensor, b: Tensor) -> Tensor:
    sources = [x.value.producer for x in (a, b)]
    sliced = {source.operand(0) if source and source.kind == "onnx.Slice" else None for source in sources}
    require(len(sliced) == 1 and None not in sliced, "its operands are not cut from one tensor")
    require(sum(not isinstance(dim, int) for dim in a.dims) > 1 and has_gaps(a), "its views are plain")
    return emit(op_name(), stored(a), stored(b))[0]
