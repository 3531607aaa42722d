"""The values that decompositions compute with, and `op`, which makes any ONNX operator of them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from torch_mlir_fixup.build.operators import InvalidOp, make_constant, make_op
from torch_mlir_fixup.build.tracing import DeclinedError, current
from torch_mlir_fixup.facts import dims
from torch_mlir_fixup.facts.dims import Dim
from torch_mlir_fixup.facts.dtypes import FROM_NUMPY, INT64_MAX, INTEGER_RANGES, TO_ONNX
from torch_mlir_fixup.facts.values import Array
from torch_mlir_fixup.ir.graph import Value

# A size is a Python integer where it is static, and an int64 tensor of rank 0 otherwise.
Size: TypeAlias = "int | Tensor"
Operand: TypeAlias = "Tensor | float | Array"
Axes: TypeAlias = "int | Iterable[int] | None"


def _binary(name: str, swapped: bool = False) -> Callable[[Tensor, Operand], Tensor]:
    def apply(self: Tensor, other: Operand) -> Tensor:
        return emit(name, other, self)[0] if swapped else emit(name, self, other)[0]

    return apply


class Tensor:
    """A tensor of the model. Operators, indexing and the methods below make ONNX ops."""

    __slots__ = ("value",)
    # Makes `array + tensor` come here, not to NumPy.
    __array_ufunc__ = None

    def __init__(self, value: Value) -> None:
        self.value = value

    # What is known while importing. A decomposition declines if it asks for an unknown rank or type.

    @property
    def dtype(self) -> str:
        if self.value.tensor.dtype is None:
            raise DeclinedError("the element type of an operand is unknown")
        return self.value.tensor.dtype

    @property
    def dims(self) -> tuple[Dim, ...]:
        """The sizes as the analysis has them. Two that compare equal are equal in every run."""
        shape = self.value.tensor.shape
        if shape is None:
            raise DeclinedError("the rank of an operand is unknown")
        return shape

    @property
    def rank(self) -> int:
        return len(self.dims)

    @property
    def is_static(self) -> bool:
        return all(isinstance(dim, int) for dim in self.dims)

    @property
    def is_integer(self) -> bool:
        return self.dtype in INTEGER_RANGES

    @property
    def constant(self) -> Array | None:
        """The contents, if the model fixes them."""
        known, source = self.value.tensor.constant, self.value.producer
        if known is None and source and source.kind == "onnx.Constant" and "value" in source.attrs:
            stored: Array | None = source.attrs["value"].array()
            return stored
        return known

    def static_size(self, axis: int) -> int | None:
        dim = self.dims[axis]
        return dim if isinstance(dim, int) else None

    def size(self, axis: int) -> Size:
        dim = self.dims[axis]
        if isinstance(dim, int):
            return dim
        made, key = current().build.made, ("size", self.value, axis % self.rank)
        if key not in made:
            made[key] = [op.Gather(op.Shape(self), axis % self.rank).value]
        return Tensor(made[key][0])

    @property
    def shape(self) -> list[Size]:
        return [self.size(axis) for axis in range(self.rank)]

    def __bool__(self) -> bool:
        known = self.value.tensor.constant
        if known is None or known.size != 1:
            raise InvalidOp("a tensor has no truth value before the model runs: use op.Where or require")
        return bool(known.item())

    def __iter__(self) -> Iterator[Tensor]:
        length = self.static_size(0)
        if length is None:
            raise DeclinedError("the length of an operand is dynamic")
        return iter([self[index] for index in range(length)])

    # Arithmetic

    __add__, __radd__ = _binary("Add"), _binary("Add", swapped=True)
    __sub__, __rsub__ = _binary("Sub"), _binary("Sub", swapped=True)
    __mul__, __rmul__ = _binary("Mul"), _binary("Mul", swapped=True)
    __truediv__, __rtruediv__ = _binary("Div"), _binary("Div", swapped=True)
    __matmul__, __rmatmul__ = _binary("MatMul"), _binary("MatMul", swapped=True)
    __and__, __rand__ = _binary("And"), _binary("And", swapped=True)
    __or__, __ror__ = _binary("Or"), _binary("Or", swapped=True)
    __xor__, __rxor__ = _binary("Xor"), _binary("Xor", swapped=True)
    __lt__, __le__ = _binary("Less"), _binary("LessOrEqual")
    __gt__, __ge__ = _binary("Greater"), _binary("GreaterOrEqual")

    def __eq__(self, other: Operand) -> Tensor:  # type: ignore[override]
        return op.Equal(self, other)

    def __ne__(self, other: Operand) -> Tensor:  # type: ignore[override]
        return op.Not(op.Equal(self, other))

    def __neg__(self) -> Tensor:
        return op.Neg(self)

    def __abs__(self) -> Tensor:
        return op.Abs(self)

    def __invert__(self) -> Tensor:
        return op.Not(self)

    def __pow__(self, exponent: Operand) -> Tensor:
        return op.Pow(self, exponent)

    def __rpow__(self, base: float) -> Tensor:
        return op.Pow(tensor(base, self.dtype), self)

    def __mod__(self, divisor: Operand) -> Tensor:
        return op.Mod(self, divisor) if self.is_integer else self - self // divisor * divisor

    def __rmod__(self, dividend: float) -> Tensor:
        return tensor(dividend, self.dtype) % self

    def __floordiv__(self, divisor: Operand) -> Tensor:
        if not self.is_integer:
            return op.Floor(self / divisor)
        if is_never_negative(self) and is_never_negative(divisor):
            return self / divisor
        # Div rounds towards zero.
        return (self - self % divisor) / divisor

    def __rfloordiv__(self, dividend: float) -> Tensor:
        return tensor(dividend, self.dtype) // self

    def to(self, dtype: Any) -> Tensor:
        """`dtype` is spelled as in MLIR ("f32", "si64", "i1") or as in NumPy."""
        name = dtype if dtype in TO_ONNX else FROM_NUMPY[np.dtype(dtype).name]
        return self if self.dtype == name else op.Cast(self, to=TO_ONNX[name])

    def reduce(self, name: str, axes: Axes = None, keepdims: bool = False) -> Tensor:
        if isinstance(axes, int):
            axes = [axes]
        given = range(self.rank) if axes is None else axes
        chosen = sorted(axis % self.rank for axis in given)
        return emit(f"Reduce{name}", self, axes=chosen, keepdims=keepdims)[0] if chosen else self

    def sum(self, axes: Axes = None, keepdims: bool = False) -> Tensor:
        return self.reduce("Sum", axes, keepdims)

    def mean(self, axes: Axes = None, keepdims: bool = False) -> Tensor:
        return self.reduce("Mean", axes, keepdims)

    def max(self, axes: Axes = None, keepdims: bool = False) -> Tensor:
        return self.reduce("Max", axes, keepdims)

    def min(self, axes: Axes = None, keepdims: bool = False) -> Tensor:
        return self.reduce("Min", axes, keepdims)

    # Moving elements

    @property
    def T(self) -> Tensor:
        return self.transpose(*reversed(range(self.rank)))

    def transpose(self, *order: int) -> Tensor:
        return self if list(order) == list(range(self.rank)) else op.Transpose(self, perm=order)

    def move_axis(self, source: int, target: int) -> Tensor:
        order = list(range(self.rank))
        order.insert(target % self.rank, order.pop(source))
        return self.transpose(*order)

    def reshape(self, *sizes: Size) -> Tensor:
        """A 0 is a size like any other. One -1 stands for what the others leave."""
        has_open_size = any(isinstance(size, int) and size < 0 for size in sizes)
        return op.Reshape(self, vector(sizes), allowzero=not has_open_size)

    def flatten(self, first: int = 0, last: int = -1) -> Tensor:
        """Merge the axes from `first` to `last` into one."""
        if not self.rank:
            return self[None]
        start, end = first % self.rank, last % self.rank + 1
        if end - start == 1:
            return self
        shape = self.shape
        return self.reshape(*shape[:start], product(shape[start:end]), *shape[end:])

    def split_axis(self, axis: int, *sizes: Size) -> Tensor:
        shape, axis = self.shape, axis % self.rank
        return self.reshape(*shape[:axis], *sizes, *shape[axis + 1 :])

    def expand(self, *sizes: Size) -> Tensor:
        return op.Expand(self, vector(sizes))

    def take(self, indices: Operand | Sequence[int], axis: int) -> Tensor:
        return op.Gather(self, indices, axis=axis % self.rank)

    def cut(self, axis: int, start: Size | None, end: Size | None, step: Size | None = None) -> Tensor:
        """`[start:end:step]` along one axis."""
        is_backwards = isinstance(step, int) and step < 0
        if start is None:
            start = -1 if is_backwards else 0
        if end is None:
            end = -INT64_MAX if is_backwards else INT64_MAX
        steps = vector([1 if step is None else step])
        return op.Slice(self, vector([start]), vector([end]), [axis % self.rank], steps)

    def __getitem__(self, key: Any) -> Tensor:
        """As in NumPy, but each tensor among the indices picks along its own axis."""
        items = list(key) if isinstance(key, tuple) else [key]
        indexed = sum(item is not None and item is not Ellipsis for item in items)
        if indexed > self.rank:
            raise InvalidOp(f"{indexed} indices are too many for rank {self.rank}")
        result, axis = self, 0
        for item in items:
            rank = result.rank
            if item is Ellipsis:
                axis += self.rank - indexed - 1
            elif item is None:
                result = op.Unsqueeze(result, [axis])
            elif not isinstance(item, slice):
                result = result.take(item, axis)
                axis += result.rank - rank
            elif any(part is not None for part in (item.start, item.stop, item.step)):
                result = result.cut(axis, item.start, item.stop, item.step)
            axis += 1
        return result


def emit(name: str, /, *operands: Any, outputs: int | None = None, **attrs: Any) -> list[Tensor]:
    """Make one ONNX op, and return all its results."""
    attrs = {key: _unwrapped(value) for key, value in attrs.items()}
    return list(map(Tensor, make_op(current().build, name, list(map(_unwrapped, operands)), attrs, outputs)))


def _unwrapped(operand: Any) -> Any:
    if isinstance(operand, list | tuple) and any(isinstance(item, Tensor) for item in operand):
        operand = vector(operand)
    return operand.value if isinstance(operand, Tensor) else operand


class _Operators:
    """`op.Tanh(x)` makes that ONNX op. One of several results gives a tuple; `outputs=N` asks for N."""

    def __getattr__(self, name: str) -> Callable[..., Tensor]:
        if name.startswith("_"):
            raise AttributeError(name)
        return partial(self._make, name)

    def _make(self, name: str, /, *operands: Any, **attrs: Any) -> Any:
        results = emit(name, *operands, **attrs)
        return results[0] if len(results) == 1 else tuple(results)


op = _Operators()


def tensor(numbers: Any, dtype: str | None = None) -> Tensor:
    """A constant. A tensor passes through, cast to `dtype`."""
    if isinstance(numbers, Tensor):
        return numbers.to(dtype) if dtype else numbers
    return Tensor(make_constant(current().build, numbers, dtype))


def vector(sizes: Iterable[Size]) -> Tensor:
    """An int64 vector of numbers and of tensors of one element."""
    items = list(sizes)
    if not any(isinstance(item, Tensor) for item in items):
        return tensor(np.array(items, np.int64))
    parts = [tensor(item, "si64") if isinstance(item, Tensor) else tensor([item], "si64") for item in items]
    parts = [part if part.rank else part[None] for part in parts]
    return op.Concat(*parts, axis=0) if parts[1:] else parts[0]


def product(sizes: Iterable[Size]) -> Size:
    items = list(sizes)
    static = math.prod(item for item in items if isinstance(item, int))
    dynamic = [item for item in items if isinstance(item, Tensor)]
    if not dynamic:
        return static
    result = dynamic[0]
    for item in dynamic[1:]:
        result = result * item
    return result if static == 1 else result * static


def is_never_negative(operand: Operand) -> bool:
    if not isinstance(operand, Tensor):
        return bool(np.all(np.asarray(operand) >= 0))
    items = operand.value.tensor.integers
    return items is not None and all(dims.bounds(item)[0] >= 0 for item in items)
