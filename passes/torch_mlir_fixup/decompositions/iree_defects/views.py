"""IREE cannot gather from a view with gaps, so the data gets a copy."""

from __future__ import annotations

from typing import Any

from torch_mlir_fixup.build.tensors import Tensor, emit
from torch_mlir_fixup.build.tracing import op_name
from torch_mlir_fixup.build.views import has_gaps, stored, takes_steps
from torch_mlir_fixup.decompositions import decomposes, require


@decomposes("Gather", "GatherElements", "GatherND", because="IREE cannot gather from a view with gaps")
def gather_from_view(data: Tensor, indices: Tensor, **attrs: Any) -> Tensor:
    require(
        takes_steps(data) or (indices.rank and has_gaps(data)), "it picks one slice, or its data has no gaps"
    )
    return emit(op_name(), stored(data), indices, **attrs)[0]
