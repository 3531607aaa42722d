"""Facts about whole values. A fact holds in every run that computes the value without failing."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from torch_mlir_fixup.facts.arithmetic import fits
from torch_mlir_fixup.facts.dims import Dim, Expr, unknown
from torch_mlir_fixup.facts.dtypes import INTEGER_RANGES, TO_NUMPY
from torch_mlir_fixup.limits import MAX_SYMBOLIC_ELEMENTS

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = "tuple[Dim, ...]"
Fact: TypeAlias = "Tensor | Scalar | Sequence | Maybe | Unknown"


@dataclass(eq=False, slots=True)
class Tensor:
    """`data` holds the contents of a small tensor: numbers, or `Dim` objects when some are symbolic.

    `fill` is the one integer in every element of a tensor that is too large or too dynamic for that.
    """

    dtype: str | None
    shape: Shape | None
    data: Array | None = None
    fill: int | None = None

    @property
    def rank(self) -> int | None:
        return None if self.shape is None else len(self.shape)

    @property
    def static_shape(self) -> tuple[int, ...] | None:
        if self.shape is None or any(isinstance(dim, Expr) for dim in self.shape):
            return None
        return self.shape  # type: ignore[return-value]

    @property
    def constant(self) -> Array | None:
        return None if self.data is None or self.data.dtype.hasobject else self.data

    @property
    def integers(self) -> list[Dim] | None:
        """The flattened contents of an integer or boolean tensor."""
        if self.data is None or self.dtype not in INTEGER_RANGES:
            return None
        data = self.data.astype(np.int64) if self.data.dtype.kind == "b" else self.data
        items: list[Any] = data.ravel().tolist()
        return items


@dataclass(eq=False, slots=True)
class Scalar:
    """A TorchScript `int`, `bool` or `float`. Only a float's value can be None."""

    kind: str
    value: Dim | float | None


@dataclass(frozen=True, slots=True)
class Pattern:
    """What all tensors of a sequence share. A None size differs from one tensor to the next."""

    dtype: str | None
    shape: tuple[Dim | None, ...] | None


@dataclass(eq=False, slots=True)
class Sequence:
    """An ONNX sequence or a TorchScript list. `pattern` is None while it never held anything."""

    length: Dim
    pattern: Pattern | None
    items: tuple[Fact, ...] | None = None


@dataclass(eq=False, slots=True)
class Maybe:
    """An optional. `content` is None when it is never present."""

    present: Dim
    content: Fact | None


class Unknown:
    """Nothing is known."""


UNKNOWN = Unknown()
# TorchScript's placeholder for a tensor that is never read. Joined with another fact, it gives that one.
NEVER_READ = Tensor(None, None)
ANY_TENSOR = Pattern(None, None)


def constant(dtype: str, data: Array) -> Tensor:
    return Tensor(dtype, data.shape, data)


def with_data(dtype: str | None, data: Array) -> Tensor:
    """A tensor with these contents, which may be rearranged symbolic ones."""
    if data.dtype.hasobject and dtype and not any(isinstance(item, Expr) for item in data.flat):
        data = data.astype(TO_NUMPY[dtype])
    return Tensor(dtype, data.shape, data)


def of_integers(
    dtype: str, shape: tuple[int, ...], items: Iterable[Dim | None], are_sizes: bool = False
) -> Tensor:
    """An integer tensor. Items that are None, or that might wrap around, become unknown."""
    within = INTEGER_RANGES[dtype]
    data = np.empty(math.prod(shape), object)
    for index, item in enumerate(items):
        is_exact = item is not None and ((are_sizes and isinstance(item, Expr)) or fits(item, within))
        data[index] = item if is_exact else unknown(within, from_data=True)
    return with_data(dtype, data.reshape(shape))


def as_objects(tensor: Tensor) -> Array:
    assert tensor.data is not None
    return (tensor.data.astype(np.int64) if tensor.data.dtype.kind == "b" else tensor.data).astype(object)


def named_contents(tensor: Tensor) -> Tensor:
    """Give each element of a tiny integer tensor a symbol, so that its uses can be related."""
    if tensor.data is None and tensor.dtype in INTEGER_RANGES:
        shape = tensor.static_shape
        if shape is not None and max([math.prod(shape), *shape]) <= MAX_SYMBOLIC_ELEMENTS:
            assert tensor.dtype
            return of_integers(tensor.dtype, shape, [None] * math.prod(shape))
    return tensor


def unknown_sizes(rank: int | None) -> Shape | None:
    return None if rank is None else tuple(unknown() for _ in range(rank))


def unknown_scalar(kind: str) -> Scalar:
    if kind == "float":
        return Scalar(kind, None)
    within = INTEGER_RANGES["i1" if kind == "bool" else "si64"]
    return Scalar(kind, unknown(within, from_data=True))


def member(pattern: Pattern | None) -> Tensor:
    """Any one tensor of a sequence."""
    pattern = pattern or ANY_TENSOR
    if pattern.shape is None:
        return Tensor(pattern.dtype, None)
    return Tensor(pattern.dtype, tuple(unknown() if dim is None else dim for dim in pattern.shape))


def single_integer(fact: Fact | None) -> Dim | None:
    """The value of an int, a bool, or a tensor that holds exactly one of them."""
    if isinstance(fact, Scalar):
        return None if isinstance(fact.value, float) else fact.value
    items = fact.integers if isinstance(fact, Tensor) else None
    return items[0] if items and len(items) == 1 else None


def is_constant(fact: Fact | None) -> bool:
    if isinstance(fact, Sequence):
        return fact.items is not None and all(map(is_constant, fact.items))
    if isinstance(fact, Scalar):
        return isinstance(fact.value, int | float)
    return isinstance(fact, Tensor) and fact.constant is not None


def describe(fact: Fact | None) -> str:
    match fact:
        case Tensor(dtype, None):
            return f"{dtype or 'tensor'} of unknown rank"
        case Tensor(dtype, tuple(shape)):
            return f"{dtype or 'tensor'}[{','.join(map(repr, shape))}]"
        case Scalar(kind):
            return kind
        case Sequence():
            return f"sequence of {describe(member(fact.pattern))}"
        case Maybe():
            return f"optional {describe(fact.content)}" if fact.content else "none"
    return "unknown type"
