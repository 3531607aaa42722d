"""Torch types as Python values. The bindings have no classes for them, so they go through text."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache
from typing import TypeAlias

from torch_mlir_fixup.facts import dims
from torch_mlir_fixup.facts.values import (
    ANY_TENSOR,
    UNKNOWN,
    Fact,
    Maybe,
    Pattern,
    Scalar,
    Sequence,
    Tensor,
    member,
    named_contents,
    unknown_scalar,
)

Type: TypeAlias = "TensorType | ListType | OptionalType | OtherType"
Size: TypeAlias = int | str | None


@dataclass(frozen=True, slots=True)
class TensorType:
    """A size is a number, a symbolic name, or None. MLIR prints the last two as `?`."""

    dtype: str | None = None
    shape: tuple[Size, ...] | None = None
    mutable: bool = False

    def __str__(self) -> str:
        name = "!torch.tensor" if self.mutable else "!torch.vtensor"
        if self.shape is None and self.dtype is None:
            return name
        sizes = "*"
        if self.shape is not None:
            sizes = f"[{','.join(str(size) if isinstance(size, int) else '?' for size in self.shape)}]"
        return f"{name}<{sizes},{self.dtype or 'unk'}>"

    @property
    def is_static(self) -> bool:
        return self.shape is not None and all(isinstance(size, int) for size in self.shape)


@dataclass(frozen=True, slots=True)
class ListType:
    element: Type

    def __str__(self) -> str:
        return f"!torch.list<{str(self.element).removeprefix('!torch.')}>"


@dataclass(frozen=True, slots=True)
class OptionalType:
    element: Type

    def __str__(self) -> str:
        return f"!torch.optional<{str(self.element).removeprefix('!torch.')}>"


@dataclass(frozen=True, slots=True)
class OtherType:
    text: str

    def __str__(self) -> str:
        return self.text


UNTYPED = TensorType()
NONE, INT, BOOL, FLOAT = (OtherType(f"!torch.{name}") for name in ("none", "int", "bool", "float"))
SCALAR_KINDS: dict[Type, str] = {INT: "int", BOOL: "bool", FLOAT: "float"}

_TENSOR = re.compile(r"!torch\.(v?)tensor(?:<(?:\*|\[([\d?,]*)\]),([^,#]+)>)?")
_CONTAINER = re.compile(r"!torch\.(list|optional)<(.*)>")


@cache
def parse_type(text: str) -> Type:
    if match := _TENSOR.fullmatch(text):
        value, sizes, dtype = match.groups()
        shape = None
        if sizes is not None:
            shape = tuple(None if size == "?" else int(size) for size in sizes.split(",") if size)
        return TensorType(None if dtype == "unk" else dtype, shape, not value)
    if match := _CONTAINER.fullmatch(text):
        element = parse_type("!torch." + match[2].removeprefix("!torch."))
        return ListType(element) if match[1] == "list" else OptionalType(element)
    return OtherType(text)


def fact_of(type: Type) -> Fact:
    """All that follows from a type. Symbolic names count for nothing here."""
    match type:
        case TensorType():
            return named_contents(member(_pattern(type)))
        case ListType(element):
            pattern = _pattern(element) if isinstance(element, TensorType) else ANY_TENSOR
            return Sequence(dims.unknown(), pattern)
        case OptionalType(element):
            return Maybe(dims.unknown((0, 1)), fact_of(element))
    if type in SCALAR_KINDS:
        return unknown_scalar(SCALAR_KINDS[type])
    return Maybe(0, None) if type == NONE else UNKNOWN


def with_type(fact: Fact, type: Type) -> Fact:
    """Sharpen a fact by a type that is known to be true."""
    written = fact_of(type)
    if fact is UNKNOWN:
        fact = written
    if not (isinstance(fact, Tensor) and isinstance(written, Tensor) and isinstance(type, TensorType)):
        return fact
    shape = written.shape if fact.shape is None else fact.shape
    if fact.shape is not None and written.shape is not None and fact.rank == written.rank:
        shape = tuple(b if isinstance(b, int) else a for a, b in zip(fact.shape, written.shape))
    # The contents of a mutable tensor can change behind the analysis' back.
    contents = (None, None) if type.mutable else (fact.data, fact.fill)
    return Tensor(fact.dtype or written.dtype, shape, *contents)


def _pattern(type: TensorType) -> Pattern:
    if type.shape is None:
        return Pattern(type.dtype, None)
    return Pattern(type.dtype, tuple(size if isinstance(size, int) else None for size in type.shape))


def type_of(fact: Fact | None) -> Type | None:
    match fact:
        case Tensor(dtype, None):
            return TensorType(dtype)
        case Tensor(dtype, tuple(shape)):
            sizes = [dim if isinstance(dim, int) else dims.name_of(dim) for dim in shape]
            return TensorType(dtype, tuple(sizes))
        case Scalar(kind):
            return OtherType(f"!torch.{kind}")
        case Sequence(_, Pattern() as pattern):
            return ListType(type_of(member(pattern)) or UNTYPED)
        case Maybe(_, content) if element := type_of(content):
            return OptionalType(element)
    return None


def by_value(type: Type) -> Type:
    """The same type with no mutable tensor in it."""
    if isinstance(type, ListType | OptionalType):
        return type.__class__(by_value(type.element))
    return TensorType(type.dtype, type.shape) if isinstance(type, TensorType) else type


def same_in_mlir(a: Type, b: Type) -> bool:
    return a == b or str(a) == str(b)


def common_type(a: Type, b: Type) -> Type:
    """The most static type that both can be cast to without a check."""
    if not (isinstance(a, TensorType) and isinstance(b, TensorType)):
        return a
    shape = None
    if a.shape is not None and b.shape is not None and len(a.shape) == len(b.shape):
        shape = tuple(x if x == y else None for x, y in zip(a.shape, b.shape))
    return TensorType(a.dtype if a.dtype == b.dtype else None, shape, a.mutable)
