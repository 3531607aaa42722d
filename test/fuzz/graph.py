"""A random ONNX graph under construction.

A tensor is tracked only by the ranks that it may have. Sizes are left to chance, so some feeds make the
original fail, and some branches can never succeed.
"""

import itertools
from dataclasses import dataclass, field, replace

import numpy as np
from hypothesis import strategies as st
from onnx import TensorProto, helper, numpy_helper

FLOAT, INT, BOOL = TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL
LARGEST = 2**63 - 1


@dataclass(frozen=True)
class Tensor:
    name: str
    ranks: frozenset

    def shifted(self, name, by=0):
        return Tensor(name, frozenset(max(rank + by, 0) for rank in self.ranks))


def of_rank(name, rank):
    return Tensor(name, frozenset([rank]))


def info(name, dtype=FLOAT, shape=None):
    return helper.make_tensor_value_info(name, dtype, shape)


@dataclass
class Graph:
    """A graph under construction, with the values that are in scope."""

    draw: object
    depth: int
    tensors: list
    integers: list
    conditions: list
    names: object = field(default_factory=itertools.count)
    nodes: list = field(default_factory=list)

    def inner(self):
        scope = {name: list(getattr(self, name)) for name in ("tensors", "integers", "conditions")}
        return replace(self, depth=self.depth - 1, nodes=[], **scope)

    def pick(self, *options):
        return options[self.draw(st.integers(0, len(options) - 1))]

    def fresh(self):
        return f"v{next(self.names)}"

    def op(self, op, *inputs, results=None, **attrs):
        operands = [self.operand(item) for item in inputs]
        outputs = [self.fresh() for _ in range(results or 1)]
        self.nodes.append(helper.make_node(op, operands, outputs, outputs[0], **attrs))
        return outputs if results else outputs[0]

    def operand(self, item):
        if isinstance(item, str | Tensor):
            return getattr(item, "name", item)
        dtype = {bool: np.bool_, float: np.float32}.get(type(item), np.int64)
        return self.op("Constant", value=numpy_helper.from_array(np.array(item, dtype)))

    def tensor(self):
        """Recent ones are likelier, so that ops form chains."""
        return self.pick(*self.tensors[-1:] * 3, *self.tensors[::-1])

    def with_axis(self):
        x = self.tensor()
        if max(x.ranks) == 0:
            x = x.shifted(self.op("Unsqueeze", x, [0]), 1)
        rank = self.pick(max(min(x.ranks), 1), max(min(x.ranks), 1), max(x.ranks))
        return x, self.pick(*range(rank), -1)

    def size(self, x, axis):
        return self.op("Gather", self.op("Shape", x), axis)

    def vector(self, integer):
        return self.op("Unsqueeze", integer, [0])

    def total(self, x):
        return self.op("ReduceSum", x, keepdims=0)

    def integer(self, nested=False):
        kind = self.pick("size", "constant", "known", "rank", "count", *["arithmetic"] * 2 * (not nested))
        if kind == "size":
            return self.size(*self.with_axis())
        if kind == "constant":
            return self.operand(self.pick(1, 0, 2, 3, -1))
        if kind == "known":
            return self.pick(*self.integers[::-1])
        if kind in ("rank", "count"):
            return self.op("Size", self.op("Shape", self.tensor()) if kind == "rank" else self.tensor())
        op = self.pick("Add", "Sub", "Mul", "Min", "Max", "Div", "Mod")
        left = self.integer(True)
        return self.op(op, left, self.pick(2, 3) if op in ("Div", "Mod") else self.integer(True))

    def condition(self, nested=False):
        kind = self.pick(
            "known", "compare", "compare", "known", "data", "constant", *["logic"] * (not nested)
        )
        if kind == "known":
            return self.pick(*self.conditions[::-1])
        if kind == "constant":
            return self.operand(self.pick(True, False))
        if kind == "data":
            # The threshold is one that rounding cannot cross.
            result = self.op("Greater", self.total(self.op("Sign", self.pick(*self.tensors[:1]))), 0.5)
        elif kind == "compare":
            result = self.op(self.pick("Equal", "Less", "GreaterOrEqual"), self.integer(), self.integer())
        elif (op := self.pick("Not", "And", "Or", "Xor")) == "Not":
            result = self.op(op, self.condition(True))
        else:
            result = self.op(op, self.condition(True), self.condition(True))
        self.conditions.append(result)
        return result

    def finish(self, inputs, outputs):
        """`outputs` are pairs of a value and a function from its name to its `ValueInfoProto`."""
        infos = [declare(self.op("Identity", value)) for value, declare in outputs]
        return helper.make_graph(self.nodes, self.fresh(), inputs, infos)
