"""A tensor of the ONNX graph that an exporter is writing, with Python's operators."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import torch
from onnx import TensorProto

ONNX_TYPES = {
    torch.bool: TensorProto.BOOL,
    torch.uint8: TensorProto.UINT8,
    torch.int8: TensorProto.INT8,
    torch.int16: TensorProto.INT16,
    torch.int32: TensorProto.INT32,
    torch.int64: TensorProto.INT64,
    torch.float16: TensorProto.FLOAT16,
    torch.bfloat16: TensorProto.BFLOAT16,
    torch.float32: TensorProto.FLOAT,
    torch.float64: TensorProto.DOUBLE,
}


class Untranslatable(Exception):
    """The text follows the op's name in a sentence."""

    def __init__(self, why: str, way_out: str = "save the model with torch.export") -> None:
        super().__init__(f"{why}\n  way out: {way_out}")


class Graph(ABC):
    """What differs between the exporters. A `handle` is an exporter's own object for a value."""

    @abstractmethod
    def add_node(self, name: str, handles: list[Any], dtype: Any, attributes: dict[str, Any]) -> Any: ...

    @abstractmethod
    def add_constant(self, tensor: Any) -> Any: ...

    @abstractmethod
    def stock(self, *arguments: Any) -> Value:
        """The exporter's own translation of the present op."""

    def constant(self, numbers: Any, dtype: Any) -> Value:
        tensor = torch.tensor(numbers, dtype=dtype)
        return Value(self, self.add_constant(tensor), dtype, tensor.dim(), numbers)


@dataclass(frozen=True, eq=False)
class Value:
    """`dtype` and `rank` are None where they are unknown, and `known` unless it is a constant."""

    graph: Graph
    handle: Any
    dtype: Any
    rank: int | None = None
    known: Any = None

    def op(self, name: str, *others: Operand, dtype: Any = None, **attributes: Any) -> Value:
        """An ONNX op whose first operand this is. Numbers get its type, and by default so does the result."""
        handles = [self.handle, *(self.like(other).handle for other in others)]
        dtype = dtype or self.dtype
        return Value(self.graph, self.graph.add_node(name, handles, dtype, attributes), dtype)

    def like(self, other: Operand) -> Value:
        if isinstance(other, Value):
            return other
        if self.dtype is None:
            return self.graph.constant(other, torch.float64).op("CastLike", self).untyped()
        return self.graph.constant(other, self.dtype)

    def untyped(self) -> Value:
        return Value(self.graph, self.handle, None)

    def integers(self, numbers: int | list[int]) -> Value:
        return self.graph.constant(numbers, torch.int64)

    def to(self, dtype: Any) -> Value:
        if dtype == self.dtype:
            return self
        if self.rank == 0 and self.known is not None:
            return self.graph.constant(self.known, dtype)
        return self.op("Cast", dtype=dtype, to=ONNX_TYPES[dtype])

    def shape(self) -> Value:
        return self.op("Shape", dtype=torch.int64)

    def size(self, axis: int) -> Value:
        return self.shape().op("Gather", axis)

    def unsqueeze(self, *axes: int) -> Value:
        return self.op("Unsqueeze", self.integers(list(axes))) if axes else self

    def sum(self, axes: list[int], keepdim: bool = False) -> Value:
        """With no axes, of all elements."""
        operands = [self.integers(axes)] if axes else []
        return self.op("ReduceSum", *operands, keepdims=int(keepdim))

    def equals(self, other: Operand) -> Value:
        return self.op("Equal", other, dtype=torch.bool)

    def is_nan(self) -> Value:
        return ~self.equals(self)

    def __add__(self, other: Operand) -> Value:
        return self.op("Add", other)

    def __sub__(self, other: Operand) -> Value:
        return self.op("Sub", other)

    def __mul__(self, other: Operand) -> Value:
        return self.op("Mul", other)

    def __truediv__(self, other: Operand) -> Value:
        """On integers it rounds towards 0."""
        return self.op("Div", other)

    def __neg__(self) -> Value:
        return self.op("Neg")

    def __abs__(self) -> Value:
        return self.op("Abs")

    def __lt__(self, other: Operand) -> Value:
        return self.op("Less", other, dtype=torch.bool)

    def __gt__(self, other: Operand) -> Value:
        return self.op("Greater", other, dtype=torch.bool)

    def __and__(self, other: Value) -> Value:
        return self.op("And", other)

    def __or__(self, other: Value) -> Value:
        return self.op("Or", other)

    def __xor__(self, other: Value) -> Value:
        return self.op("Xor", other)

    def __invert__(self) -> Value:
        return self.op("Not")


Operand = Value | float


def where(condition: Value, chosen: Operand, other: Operand) -> Value:
    model = chosen if isinstance(chosen, Value) else other
    assert isinstance(model, Value)
    handles = [condition.handle, model.like(chosen).handle, model.like(other).handle]
    return Value(model.graph, model.graph.add_node("Where", handles, model.dtype, {}), model.dtype)


def known(argument: Any) -> Any:
    """The Python value of an argument that is an attribute in ONNX."""
    if isinstance(argument, list):
        return [known(item) for item in argument]
    if not isinstance(argument, Value):
        return argument
    if argument.known is None:
        raise Untranslatable("has an option that is computed at run time", "pass a constant")
    return argument.known


def rank_of(value: Value) -> int:
    if value.rank is None:
        raise Untranslatable("has an operand of unknown rank")
    return value.rank


def type_of(value: Value) -> Any:
    if value.dtype is None:
        raise Untranslatable("has an operand of unknown element type", "give it one with `.to(dtype)`")
    return value.dtype


def promoted(a: Value, b: Value) -> tuple[Value, Value]:
    """Both in the type that PyTorch computes in."""
    dtype = torch.result_type(_stand_in(a, b), _stand_in(b, a))
    return a.to(dtype), b.to(dtype)


def _stand_in(value: Value, beside: Value) -> Any:
    # The exporters hold a Python float as a double of rank 0.
    if (value.dtype, value.rank) == (torch.float64, 0) and (beside.rank != 0 or value.known is not None):
        return 1.0
    return torch.ones([] if value.rank == 0 else [1], dtype=type_of(value))


def floating(value: Value) -> Value:
    is_integer = value.dtype is not None and not value.dtype.is_floating_point
    return value.to(torch.float32) if is_integer else value
