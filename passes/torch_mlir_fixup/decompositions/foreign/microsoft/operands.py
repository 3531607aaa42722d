"""Optional operands, and the checks that onnxruntime's kernels make of their operands' sizes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

from torch_mlir_fixup.build.conditions import check_operands, require
from torch_mlir_fixup.build.tensors import Size, Tensor, product

MS = "com.microsoft."

# A bool where the sizes are static.
Condition: TypeAlias = "Tensor | bool"


def plus(x: Tensor, other: Tensor | None) -> Tensor:
    return x if other is None else x + other


def all_of(*conditions: Condition) -> Condition:
    result: Condition = True
    for condition in conditions:
        if condition is False:
            return False
        if condition is not True:
            result = condition if result is True else result & condition
    return result


def any_of(*conditions: Condition) -> Condition:
    result: Condition = False
    for condition in conditions:
        if condition is True:
            return True
        if condition is not False:
            result = condition if result is False else result | condition
    return result


def has_shape(x: Tensor, sizes: Sequence[Size]) -> Condition:
    if x.rank != len(sizes):
        return False
    return all_of(*(own == size for own, size in zip(x.shape, sizes)))


def keep_shape(x: Tensor | None, name: str, *shapes: Sequence[Size]) -> None:
    """An operand that is given must have one of these shapes."""
    if x is not None:
        fits = any_of(*(has_shape(x, sizes) for sizes in shapes))
        check_operands(fits, f"the sizes of its {name} must fit its other operands and its attributes")


def with_shape(x: Tensor, name: str, *sizes: Size) -> Tensor:
    """The same check. In the result, each size that was dynamic is visibly the one that it must be."""
    keep_shape(x, name, sizes)
    known = [own if isinstance(own, int) else size for own, size in zip(x.dims, sizes)]
    return x if has_same_dims(x, known) else x.reshape(*known)


def has_same_dims(x: Tensor, sizes: Sequence[Size]) -> bool:
    """Whether the analysis knows that `x` has this shape."""
    known = [(size,) if isinstance(size, int) else size.value.tensor.integers for size in sizes]
    return x.dims == tuple(items[0] if items else None for items in known)


def require_rank(x: Tensor, name: str, *ranks: int) -> None:
    require(x.rank in ranks, f"its {name} has {x.rank} axes")


def single(x: Tensor, name: str) -> Tensor:
    """An operand of one element, as a scalar."""
    check_operands(product(x.shape) == 1, f"its {name} must be one number")
    return x.reshape() if x.rank else x
