"""How an op computes one element of its result from the coordinates of that element."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from torch_mlir_fixup.facts.dims import Dim
from torch_mlir_fixup.facts.values import Shape
from torch_mlir_fixup.fusion.scalars import Scalar
from torch_mlir_fixup.ir.formulas import Index
from torch_mlir_fixup.ir.graph import Value

Coordinates = Sequence[Index]
# On a node that was spared a decomposition, because it is to become a formula.
CLAIMED = ".claimed"


class Names:
    """What the host can compute. Before the stage runs, that is taken to be everything."""

    def knows(self, dim: Dim) -> bool:
        return True

    def plain(self, dim: Dim) -> Dim:
        """An equal size, so simple that the analysis follows any comparison with it."""
        return dim


class Reader(Protocol):
    def read(self, value: Value, at: Coordinates) -> Scalar: ...

    def read_flat(self, value: Value, offset: Index) -> Scalar: ...

    def size(self, dim: Dim) -> Index: ...

    def reduce(self, kind: str, sizes: Shape, term_at: Callable[[Coordinates], Scalar]) -> Scalar:
        """`kind` is "add", "mul", "max" or "min", over new axes of these sizes."""


Element = Callable[[Reader, Coordinates], Scalar]


class Part(NamedTuple):
    """A box of the result. `element` gets coordinates that count from its corner."""

    corner: Shape
    sizes: Shape
    element: Element


class Scan(NamedTuple):
    axis: int
    is_exclusive: bool
    runs_backwards: bool


class Integer(NamedTuple):
    """An element of an operand that gives sizes."""

    dim: Dim
    vector: Value
    place: int


@dataclass(frozen=True)
class Form:
    """A view only moves elements, so each reader may repeat it. Parts and a scan are always stored."""

    kind: Literal["view", "formula", "reduction", "parts", "scan"]
    sizes: Shape
    parts: tuple[Part, ...]
    # What must hold at run time, with the message if it does not.
    checks: tuple[tuple[Dim, str], ...] = ()
    # The integers that it computes with, beside sizes.
    needs: tuple[Dim, ...] = ()
    # Where the host can read those that it cannot compute.
    integers: tuple[Integer, ...] = ()
    # If its result must be stored, IREE does that with no kernel, or by a fill.
    is_free_in_iree: bool = False
    scan: Scan | None = None


def whole(sizes: Shape, element: Element) -> tuple[Part, ...]:
    return (Part((0,) * len(sizes), sizes, element),)


def dims_of(value: Value) -> Shape:
    shape = value.tensor.shape
    assert shape is not None
    return shape


def integers_of(vector: Value | None) -> tuple[Integer, ...] | None:
    items = vector.tensor.integers if vector else None
    if vector is None or items is None:
        return None
    return tuple(Integer(item, vector, place) for place, item in enumerate(items))


def constants_of(vector: Value | None) -> list[int] | None:
    known = vector.tensor.constant if vector else None
    return None if known is None else [int(item) for item in known.ravel()]
