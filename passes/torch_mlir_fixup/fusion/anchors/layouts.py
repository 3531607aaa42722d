"""Keeps the channels last from one Conv to the next.

A Conv leaves a Transpose behind it. Each op here moves that behind itself, until it meets the next Conv's.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from torch_mlir_fixup.build.conditions import decline
from torch_mlir_fixup.build.tensors import Tensor, emit
from torch_mlir_fixup.build.tracing import current, op_name
from torch_mlir_fixup.decompositions import decomposes, op, require
from torch_mlir_fixup.fusion.elementwise import ROWS
from torch_mlir_fixup.fusion.reducing import KINDS

_BECAUSE = "a Conv is fastest with its channels last"


class Transposed(NamedTuple):
    source: Tensor
    order: tuple[int, ...]


def as_transposed(x: Tensor) -> Transposed | None:
    node = x.value.producer
    if not node or node.kind != "onnx.Transpose":
        return None
    return Transposed(Tensor(node.operand(0)), tuple(node.attrs.get("perm") or reversed(range(x.rank))))


def channels_last(x: Tensor) -> Tensor:
    return x.move_axis(1, -1)


def channels_first(x: Tensor) -> Tensor:
    return x.move_axis(-1, 1)


def has_channels_last(x: Tensor) -> bool:
    """Whether it is a rewrite's Transpose of such a tensor."""
    node = x.value.producer
    if (
        not (node and node.kind == "onnx.Transpose" and node.made_by)
        or x.value in current().context.constants
    ):
        return False
    return x.rank > 2 and tuple(node.attrs.get("perm", ())) == (0, x.rank - 1, *range(1, x.rank - 1))


def _require_channels_last(*operands: Tensor) -> None:
    require(any(map(has_channels_last, operands)), "no operand has its channels last")


def _moved(axis: int, rank: int) -> int:
    """Where an axis is once the channels are last."""
    return [0, rank - 1, *range(1, rank - 1)][axis]


@decomposes("Transpose", because=_BECAUSE, name="conv-layout")
def merged_transposes(x: Tensor, *, perm: Sequence[int] = ()) -> Tensor:
    inner = as_transposed(x)
    if not inner:
        decline("its operand is no Transpose")
    return inner.source.transpose(*(inner.order[axis] for axis in perm or reversed(range(x.rank))))


@decomposes(*ROWS, "Reciprocal", because=_BECAUSE, name="conv-layout")
def elementwise(*operands: Tensor, **attrs: Any) -> Tensor:
    _require_channels_last(*operands)
    rank = max(x.rank for x in operands)
    require(all(x.rank == rank for x in operands if has_channels_last(x)), "it adds axes")
    moved = [
        x if all(dim == 1 for dim in x.dims) else channels_last(x[(None,) * (rank - x.rank)])
        for x in operands
    ]
    return channels_first(emit(op_name(), *moved, **attrs)[0])


@decomposes("Clip", because=_BECAUSE, name="conv-layout")
def clip(x: Tensor, low: Tensor | None, high: Tensor | None) -> Tensor:
    _require_channels_last(x)
    return channels_first(op.Clip(channels_last(x), low, high))


@decomposes("Concat", because=_BECAUSE, name="conv-layout")
def concatenation(*parts: Tensor, axis: int) -> Tensor:
    _require_channels_last(*parts)
    require(len({part.rank for part in parts}) == 1, "its operands differ in rank")
    return channels_first(op.Concat(*map(channels_last, parts), axis=_moved(axis, parts[0].rank)))


@decomposes("Gather", because=_BECAUSE, name="conv-layout")
def gather(x: Tensor, indices: Tensor, *, axis: int) -> Tensor:
    _require_channels_last(x)
    require(indices.rank == 1 and axis % x.rank != 1, "it changes the rank, or picks channels")
    return channels_first(channels_last(x).take(indices, _moved(axis, x.rank)))


@decomposes("Pad", because=_BECAUSE, name="conv-layout")
def padding(x: Tensor, pads: Tensor, value: Tensor | None, *, mode: str) -> Tensor:
    _require_channels_last(x)
    require(pads.dims == (2 * x.rank,), "the number of its pads is dynamic")
    order = np.array([0, *range(2, x.rank), 1])
    return channels_first(op.Pad(channels_last(x), pads.take([*order, *order + x.rank], 0), value, mode=mode))


@decomposes("Slice", because=_BECAUSE, name="conv-layout")
def sliced(x: Tensor, starts: Tensor, ends: Tensor, axes: Tensor | None, steps: Tensor | None) -> Tensor:
    _require_channels_last(x)
    given = np.arange(len(list(starts))) if axes is None else axes.constant
    if given is None:
        decline("only a run tells its axes")
    return channels_first(
        op.Slice(channels_last(x), starts, ends, [_moved(int(axis), x.rank) for axis in given], steps)
    )


@decomposes("Split", because=_BECAUSE, name="conv-layout")
def split(x: Tensor, sizes: Tensor | None, *, axis: int, **attrs: Any) -> list[Tensor]:
    _require_channels_last(x)
    count = len(current().node.results)
    parts = emit("Split", channels_last(x), sizes, axis=_moved(axis, x.rank), outputs=count, **attrs)
    return list(map(channels_first, parts))


@decomposes(*KINDS, because=_BECAUSE, name="conv-layout")
def reduction(
    x: Tensor, given: Tensor | None, *, keepdims: int, axes: Sequence[int] = (), noop_with_empty_axes: int = 0
) -> Tensor:
    _require_channels_last(x)
    named = axes if given is None or given.constant is None else given.constant.ravel().tolist()
    chosen = {axis % x.rank for axis in named}
    require(chosen, "it does not name its axes")
    result = channels_last(x).reduce(
        op_name().removeprefix("Reduce"), [_moved(axis, x.rank) for axis in chosen], bool(keepdims)
    )
    order = [axis for axis in (0, *range(2, x.rank), 1) if keepdims or axis not in chosen]
    return result.transpose(*(order.index(axis) for axis in sorted(order)))
