"""Ops that IREE cannot compile on a view with gaps, and that so get a copy."""

from __future__ import annotations

from typing import Any

from torch_mlir_fixup.build.arrays import stored
from torch_mlir_fixup.build.tensors import Tensor, emit
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.decompositions import decomposes, require

_KEEP_THE_BUFFER = ("onnx.Reshape", "onnx.Squeeze", "onnx.Unsqueeze", "onnx.Flatten")


@decomposes("Gather", "GatherElements", "GatherND", because="IREE cannot gather from a view with gaps")
def gather_from_view(data: Tensor, indices: Tensor, **attrs: Any) -> Tensor:
    require(indices.rank and _has_gaps(data), "it picks one slice, or its data has no gaps")
    return emit(current().node.op.removeprefix("onnx."), stored(data), indices, **attrs)[0]


def _has_gaps(x: Tensor) -> bool:
    """Whether IREE reads it in place from a larger tensor, of which it skips columns or rows."""
    source = x.value.producer
    if source is None or x.value in current().around.constants:
        return False
    if source.kind in _KEEP_THE_BUFFER:
        return _has_gaps(Tensor(source.operand(0)))
    if source.kind not in ("onnx.Gather", "onnx.Slice", "onnx.Split"):
        return False
    whole = Tensor(source.operand(0))
    if source.kind == "onnx.Gather":
        is_one_slice = all(dim == 1 for dim in Tensor(source.operand(1)).dims)
        return is_one_slice and (source.attrs.get("axis", 0) % whole.rank > 0 or _has_gaps(whole))
    steps = source.optional_operand(4)
    takes_steps = steps is not None and set(steps.tensor.integers or ()) != {1}
    return takes_steps or x.dims[1:] != whole.dims[1:] or _has_gaps(whole)


@decomposes("Add", "Sub", "Mul", "Div", because="IREE cannot combine two dynamic views of one tensor")
def difference_of_views(a: Tensor, b: Tensor) -> Tensor:
    sources = [x.value.producer for x in (a, b)]
    sliced = {source.operand(0) if source and source.kind == "onnx.Slice" else None for source in sources}
    require(len(sliced) == 1 and None not in sliced, "its operands are not cut from one tensor")
    require(sum(not isinstance(dim, int) for dim in a.dims) > 1 and _has_gaps(a), "its views are plain")
    return emit(current().node.op.removeprefix("onnx."), stored(a), stored(b))[0]
