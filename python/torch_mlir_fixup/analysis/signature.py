"""The facts that a function's signature promises about its arguments."""

from __future__ import annotations

from collections.abc import Container

from torch_mlir_fixup.facts import dims
from torch_mlir_fixup.facts.dims import Dim, Origin
from torch_mlir_fixup.facts.dtypes import INTEGER_RANGES
from torch_mlir_fixup.facts.values import Fact, Maybe, Scalar, Tensor, named_contents, of_integers
from torch_mlir_fixup.ir.graph import Function
from torch_mlir_fixup.ir.types import BOOL, INT, OptionalType, TensorType, Type, fact_of


def argument_facts(function: Function, trust_names: bool = False) -> list[Fact]:
    """Exporters give one name to sizes that differ, so by default each size has a symbol of its own."""
    named: dict[str, Dim] | None = {} if trust_names else None
    return [_fact(arg.name, arg.type, named, function.never_empty) for arg in function.body.args]


def shares_a_name(function: Function) -> bool:
    types = [
        arg.type.element if isinstance(arg.type, OptionalType) else arg.type for arg in function.body.args
    ]
    names = [size for type in types for size in getattr(type, "shape", None) or () if isinstance(size, str)]
    return len(set(names)) < len(names)


def _fact(
    name: str, type: Type, named: dict[str, Dim] | None, never_empty: Container[tuple[str, int]]
) -> Fact:
    origin = Origin(name, None)
    if isinstance(type, OptionalType):
        return Maybe(dims.unknown((0, 1), origin), _fact(name, type.element, named, never_empty))
    if type == BOOL:
        return Scalar("bool", dims.unknown((0, 1), origin))
    if type == INT:
        return Scalar("int", dims.unknown(INTEGER_RANGES["si64"], origin, from_data=True))
    if not isinstance(type, TensorType) or type.shape is None:
        return fact_of(type)
    if type.mutable:
        return Tensor(type.dtype, fact_of(type).shape)  # type: ignore[union-attr]
    if type.dtype and type.dtype in INTEGER_RANGES and all(size == 1 for size in type.shape):
        return of_integers(
            type.dtype,
            (1,) * len(type.shape),
            [dims.unknown(INTEGER_RANGES[type.dtype], origin, from_data=True)],
        )
    shape: list[Dim] = []
    for axis, size in enumerate(type.shape):
        within = int((name, axis) in never_empty), dims.MAX_SIZE
        dim = size if isinstance(size, int) else dims.unknown(within, Origin(name, axis, size))
        shape.append(named.setdefault(size, dim) if isinstance(size, str) and named is not None else dim)
    return named_contents(Tensor(type.dtype, tuple(shape)))
