"""What a target must be able to write, so that a function needs no host."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from torch_mlir import ir

from torch_mlir_fixup.facts.dtypes import INTEGER_RANGES, TO_NUMPY
from torch_mlir_fixup.ir.graph import Block, Function, Node, Value
from torch_mlir_fixup.ir.types import TensorType, Type
from torch_mlir_fixup.lowering.pipelines import builtin_type

Shape = tuple[int, ...]
# Writes the ops of a region, given its arguments, and returns what it yields.
Region = Callable[[list[Value]], list[Value]]


class NoForm(Exception):
    """Why the target cannot express something."""


def shape_of(value: Value) -> Shape:
    assert isinstance(value.type, TensorType)
    return tuple(size for size in value.type.shape or () if isinstance(size, int))


def dtype_of(value: Value) -> str:
    assert isinstance(value.type, TensorType)
    assert value.type.dtype
    return value.type.dtype


def is_float(dtype: str) -> bool:
    return dtype not in INTEGER_RANGES


class Dialect(ABC):
    """Appends the target's ops to `nodes`. Every value is a tensor of static shape.

    The operands of an elementwise op have one element type and one shape.
    """

    name: str
    constant_op: str
    constant_attribute: str

    def __init__(self, context: Any, function_name: str) -> None:
        self.context, self.function_name = context, function_name
        # Further functions that the written ops call.
        self.helpers: list[Function] = []
        # How many blocks lie around `nodes`. The function's body is the first.
        self.depth = 0
        self.nodes: list[Node] = []
        # New nodes take their name and location from this one.
        self.like: Node | None = None

    def add(self, op: str, type: Type, *operands: Value, **attrs: str) -> Value:
        """Attributes are given as MLIR text."""
        parsed = {key: ir.Attribute.parse(text, self.context) for key, text in attrs.items()}
        self.nodes.append(node := Node(f"{self.name}.{op}", operands, [Value(type)], parsed, like=self.like))
        return node.results[0]

    def add_with_regions(
        self, op: str, types: Sequence[Type], operands: Sequence[Value], blocks: Sequence[Block]
    ) -> list[Value]:
        node = Node(f"{self.name}.{op}", operands, map(Value, types), blocks=blocks, like=self.like)
        self.nodes.append(node)
        return node.results

    def block(self, types: Sequence[Type], region: Region, terminator: str) -> Block:
        block = Block([Value(type) for type in types], terminator=terminator)
        with self._inside(block):
            block.outputs = region(block.args)
        return block

    @contextmanager
    def _inside(self, block: Block) -> Iterator[None]:
        outside = self.nodes, self.like
        self.nodes = block.nodes
        self.depth += 1
        yield
        self.depth -= 1
        self.nodes, self.like = outside

    def constant(self, array: Any, dtype: str) -> Value:
        array = np.asarray(array)
        type = TensorType(dtype, array.shape)
        with self.context, ir.Location.unknown():
            written = ir.Type.parse(builtin_type(type, self.name))
            attribute = ir.DenseElementsAttr.get(
                np.ascontiguousarray(array.ravel()), type=written.element_type, shape=list(array.shape)
            )
        op = f"{self.name}.{self.constant_op}"
        self.nodes.append(Node(op, [], [Value(type)], {self.constant_attribute: attribute}, like=self.like))
        return self.nodes[-1].results[0]

    def number(self, number: int, like: Value) -> Value:
        """A whole number, in the type and shape of `like`."""
        dtype = dtype_of(like)
        stored = dtype if dtype in TO_NUMPY else "f32"
        constant = self.constant(np.array(number).astype(TO_NUMPY[stored]), stored)
        return self.broadcast(self.convert(constant, dtype), shape_of(like))

    @abstractmethod
    def binary(self, name: str, a: Value, b: Value) -> Value:
        """`add`, `sub`, `mul`, `min`, `max`, `and`, `or`, or `div`, which rounds integers towards zero."""

    @abstractmethod
    def compare(self, name: str, a: Value, b: Value) -> Value:
        """`eq`, `ne`, `lt`, `le`, `gt` or `ge`."""

    @abstractmethod
    def select(self, condition: Value, a: Value, b: Value) -> Value: ...

    @abstractmethod
    def convert(self, value: Value, dtype: str) -> Value:
        """As PyTorch does: towards zero for an integer, and `!= 0` for a bool."""

    @abstractmethod
    def reshape(self, value: Value, shape: Shape) -> Value: ...

    @abstractmethod
    def broadcast(self, value: Value, shape: Shape) -> Value: ...

    @abstractmethod
    def read_slice(self, value: Value, axis: int, start: Value, length: int) -> Value:
        """The slice lies within the tensor."""

    @abstractmethod
    def write_slice(self, value: Value, axis: int, start: Value, update: Value) -> Value:
        """The slice lies within the tensor."""

    @abstractmethod
    def branch(self, condition: Value, then_region: Region, else_region: Region) -> list[Value]: ...

    @abstractmethod
    def repeat(self, initial: list[Value], goes_on: Region, body: Region) -> list[Value]: ...

    @abstractmethod
    def why_invalid(self, module: Any) -> str | None:
        """What the target's own rules have against the finished module."""
