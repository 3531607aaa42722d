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

_BECAUSE = "a Conv is fastest with its channels last"
ELEMENTWISE = """Abs Add And Cast Ceil Div Elu Equal Erf Exp Floor Gelu Greater GreaterOrEqual
HardSigmoid HardSwish IsNaN LeakyRelu Less LessOrEqual Log Max Min Mish Mul Neg Not Or Pow PRelu
Reciprocal Relu Round Selu Sigmoid Softplus Sqrt Sub Sum Tanh Where"""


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
    if not (node and node.kind == "onnx.Transpose" and node.made_by) or x.value in current().around.constants:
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


@decomposes(*ELEMENTWISE.split(), because=_BECAUSE, name="conv-layout")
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


@decomposes("BatchNormalization", because=_BECAUSE, name="conv-layout")
def batch_normalization(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    epsilon: float,
    momentum: float,
    training_mode: int,
) -> Tensor:
    _require_channels_last(x)
    require(not training_mode, "it trains")
    require(
        all(y.dims == x.dims[1:2] and y.dtype == x.dtype for y in (scale, bias, mean, variance)),
        "its operands differ",
    )
    return channels_first((channels_last(x) - mean) * (scale / op.Sqrt(variance + epsilon)) + bias)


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


@decomposes("ReduceMean", "ReduceSum", because=_BECAUSE, name="conv-layout")
def over_the_pixels(
    x: Tensor, given: Tensor | None, *, keepdims: int, axes: Sequence[int] = (), noop_with_empty_axes: int = 0
) -> Tensor:
    _require_channels_last(x)
    chosen = axes if given is None or given.constant is None else given.constant.ravel().tolist()
    require({axis % x.rank for axis in chosen} == set(range(2, x.rank)), "it does not reduce the pixels")
    result = channels_last(x).reduce(op_name().removeprefix("Reduce"), range(1, x.rank - 1), bool(keepdims))
    return channels_first(result) if keepdims else result
