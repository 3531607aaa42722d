"""NumPy's everyday functions, for decompositions. A size may be a number or a tensor."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from torch_mlir_fixup.build.loops import choose
from torch_mlir_fixup.build.tensors import Operand, Size, Tensor, op, tensor, vector
from torch_mlir_fixup.facts.dtypes import INTEGER_RANGES, TO_NUMPY


def arange(count: Size, dtype: str = "si64") -> Tensor:
    return op.Range(tensor(0), tensor(count, "si64"), tensor(1)).to(dtype)


def full(sizes: Sequence[Size], value: float, dtype: str) -> Tensor:
    filler = np.array([value], TO_NUMPY.get(dtype, "float32"))
    return op.ConstantOfShape(vector(sizes), value=filler).to(dtype)


def where(condition: Tensor | bool, chosen: Any, other: Any) -> Any:
    if isinstance(condition, Tensor):
        return op.Where(condition, chosen, other)
    return chosen if condition else other


def maximum(a: Any, b: Any) -> Any:
    return op.Max(a, b) if isinstance(a, Tensor) or isinstance(b, Tensor) else max(a, b)


def minimum(a: Any, b: Any) -> Any:
    return op.Min(a, b) if isinstance(a, Tensor) or isinstance(b, Tensor) else min(a, b)


def clamp(x: Any, low: Operand, high: Operand) -> Any:
    return minimum(maximum(x, low), high)


def ceil_div(size: Size, step: Size) -> Size:
    return (size + (step - 1)) // step


def lowest(dtype: str) -> float:
    return INTEGER_RANGES[dtype][0] if dtype in INTEGER_RANGES else -np.inf


def number(x: Tensor) -> Size:
    """An integer tensor of one element, as a Python integer if it is constant."""
    return x.reshape().to("si64") if x.constant is None else int(x.constant.item())


def numbers(x: Tensor) -> list[Size]:
    """The same for each element of a vector."""
    return [number(item) for item in x]


def concat(parts: Sequence[Tensor], axis: int) -> Tensor:
    return op.Concat(*parts, axis=axis) if len(parts) > 1 else parts[0]


def stack(parts: Sequence[Tensor], axis: int) -> Tensor:
    return concat([op.Unsqueeze(part, [axis]) for part in parts], axis)


def split(x: Tensor, count: int, axis: int = -1) -> list[Tensor]:
    width = x.size(axis) // count
    return [x.cut(axis, index * width, (index + 1) * width) for index in range(count)]


def flip(x: Tensor, axis: int) -> Tensor:
    return x.take(x.size(axis) - 1 - arange(x.size(axis)), axis)


def along(x: Tensor, axis: int, rank: int) -> Tensor:
    """`x` with axes of size 1 behind it, so that its first axis meets this axis of a tensor of this rank."""
    missing = rank - axis % rank - x.rank
    return op.Unsqueeze(x, list(range(x.rank, x.rank + missing))) if x.rank and missing > 0 else x


def pad(x: Tensor, amounts: Mapping[int, tuple[Size, Size]], value: Operand = 0) -> Tensor:
    """`amounts` has, by axis, how much goes before and after. None of them may be negative."""
    pairs = [amounts.get(axis, amounts.get(axis - x.rank, (0, 0))) for axis in range(x.rank)]
    pads = [pair[side] for side in (0, 1) for pair in pairs]
    if all(isinstance(amount, int) and not amount for amount in pads):
        return x
    return op.Pad(x, vector(pads), tensor(value, x.dtype))


def resized(x: Tensor, axis: int, size: Size) -> Tensor:
    """Cut, or padded with zeros, to this size."""
    return pad(x, {axis: (0, maximum(size - x.size(axis), 0))}).cut(axis, 0, size)


def for_axis(axis: Size, rank: int, compute: Callable[[int], Tensor], first: int = 0) -> Tensor:
    """`compute(axis)`, also where only a run tells the axis."""
    if isinstance(axis, int):
        return compute(axis % rank)
    if first == rank - 1:
        return compute(first)
    is_this = (axis == first) | (axis == first - rank)
    result: Tensor = choose(is_this, lambda: compute(first), lambda: for_axis(axis, rank, compute, first + 1))
    return result
