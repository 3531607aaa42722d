"""Concats whose sizes IREE loses track of."""

from __future__ import annotations

import operator

from torch_mlir_fixup.build.arrays import arange, concat
from torch_mlir_fixup.build.conditions import check_operands, decline
from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.decompositions import decomposes, require


@decomposes("Concat", because="IREE can fold a dynamic size to 0 where another operand has it static")
def concat_fixing_a_size(*parts: Tensor, axis: int) -> Tensor:
    wanted, fixed = Tensor(current().node.results[0]).dims, []
    require(all(part.rank == len(wanted) for part in parts), "its operands differ in rank")
    for part in parts:
        for other, size in enumerate(wanted):
            if other != axis % part.rank and isinstance(size, int) and part.static_size(other) is None:
                check_operands(
                    (part.size(other) == size) | (part.size(axis) == 0), "its operands differ in size"
                )
                part = part.take(arange(size), other)
        fixed.append(part)
    require(any(map(operator.is_not, fixed, parts)), "no operand is less static than its result")
    return concat(fixed, axis)


@decomposes(
    "Concat", because="IREE finds too late that a loop keeps these sizes", name="concat-fixing-a-size"
)
def append_in_a_loop(so_far: Tensor, piece: Tensor | None, *, axis: int) -> Tensor:
    """With the piece's other sizes, the result also starts from an empty tensor as it does in onnxruntime."""
    if piece is None:
        decline("it has one operand")
    is_carried = so_far.value.producer is None and "body" in current().node.within
    require(is_carried and so_far.rank == piece.rank, "it does not append to what a loop passes on")
    others = [other for other in range(piece.rank) if other != axis % piece.rank]
    require(any(so_far.dims[other] != piece.dims[other] for other in others), "its other sizes are equal")
    sizes = piece.shape
    sizes[axis] = so_far.size(axis)
    return concat([so_far.reshape(*sizes), piece], axis)


@decomposes("Concat", because="IREE loses the sizes of operands that add up to a static one")
def concat_of_static_length(*parts: Tensor, axis: int) -> Tensor:
    """Such as the two ends of a vector that is cut at any place. One more part makes the length dynamic."""
    length = Tensor(current().node.results[0]).static_size(axis)
    dynamic = [part for part in parts if part.static_size(axis) is None]
    if length is None or not dynamic:
        decline("its length is dynamic, or all its parts are static")
    return concat([*parts, dynamic[0]], axis).take(arange(length), axis)
