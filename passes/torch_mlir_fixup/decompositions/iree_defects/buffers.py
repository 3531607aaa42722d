"""Operands that need a buffer of their own in IREE."""

from __future__ import annotations

from typing import Any

from torch_mlir_fixup.build.arrays import arange, pad
from torch_mlir_fixup.build.tensors import Tensor, emit, tensor
from torch_mlir_fixup.build.tracing import current, op_name
from torch_mlir_fixup.build.views import stored
from torch_mlir_fixup.decompositions import decomposes, op, require

_EXPANDING = ("onnx.Expand", "torch.aten.broadcast_to")
_MOST_STEPS = 8


@decomposes(
    "ReduceSum", "ReduceMax", "ReduceMin", because="IREE puts an operand that reads no tensor on the stack"
)
def generated_operand(x: Tensor, *rest: Tensor | None, **attrs: Any) -> Tensor:
    require(
        not x.is_static and x.value in current().context.from_sizes, "its operand is static, or reads data"
    )
    source = x.value.producer
    require(not (source and source.kind == "onnx.Slice"), "its operand has a buffer")
    return emit(op_name(), stored(x), *rest, **attrs)[0]


@decomposes(
    "ReduceSum",
    "ReduceMax",
    "ReduceMin",
    because="IREE puts an operand that only repeats a tensor on the stack",
)
def expanded_operand(x: Tensor, *rest: Tensor | None, **attrs: Any) -> Tensor:
    """Once it is fused with the reduction, no other tensor would tell the size of the repeated axis."""
    result = Tensor(current().node.results[0])
    require(x.rank > 1 and all(dim == 1 for dim in result.dims), "it keeps an axis")
    require(_is_expanded(x, _MOST_STEPS), "its operand reads a whole tensor")
    return emit(op_name(), stored(x), *rest, **attrs)[0]


def _is_expanded(x: Tensor, steps: int) -> bool:
    """Whether all tensors that it is computed from, element by element, come from an Expand."""
    node = x.value.producer
    if not (node and steps):
        return False
    if node.kind in _EXPANDING:
        return True
    operands = [Tensor(value) for value in node.reads() if node.is_onnx]
    wide = [operand for operand in operands if any(dim != 1 for dim in operand.dims)]
    return bool(wide) and all(each.dims == x.dims and _is_expanded(each, steps - 1) for each in wide)


@decomposes("ScatterElements", because="IREE lets two scatters share a buffer, or puts one on the stack")
def scatter_in_place(data: Tensor, indices: Tensor, updates: Tensor, *, axis: int, reduction: str) -> Tensor:
    """IREE computes a tensor that reads no other anew for each user, and later merges the copies again.

    It also fuses a scatter into a Pad behind it. A padded copy, and a Gather of the result, avoid both.
    """
    require(not data.is_static, "its data is static")
    require(not current().node.made_by or not _is_padded(data), "its data has a buffer of its own")
    places = op.Where(indices < 0, indices + tensor(data.size(axis), indices.dtype), indices)
    result = op.ScatterElements(pad(data, {axis: (0, 1)}), places, updates, axis=axis, reduction=reduction)
    return result.take(arange(data.size(axis)), axis)


def _is_padded(data: Tensor) -> bool:
    return bool(data.value.producer and data.value.producer.kind == "onnx.Pad")
