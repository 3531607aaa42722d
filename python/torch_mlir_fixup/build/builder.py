"""Makes new nodes that are typed as they are made, by the same rules that the analysis uses."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from torch_mlir_fixup.analysis.rules import Call, Invalid, apply_rule
from torch_mlir_fixup.facts.dtypes import TO_NUMPY, TO_ONNX
from torch_mlir_fixup.facts.values import UNKNOWN, Array, Fact, Scalar, Tensor
from torch_mlir_fixup.ir.constants import Constant
from torch_mlir_fixup.ir.control import ASSERT, LoopView
from torch_mlir_fixup.ir.edits import inline_copy
from torch_mlir_fixup.ir.graph import Block, Node, Value
from torch_mlir_fixup.ir.types import (
    BOOL,
    INT,
    NONE,
    UNTYPED,
    ListType,
    OptionalType,
    TensorType,
    Type,
    fact_of,
    parse_type,
    same_in_mlir,
    type_of,
)

Operand = Value | int | Sequence[int] | None
Arm = Callable[["Builder"], list[Value]]
REDUCE_TAKES_AXES_SINCE = 18


class Builder:
    """Appends to `nodes`. New nodes carry the name and location of `like`."""

    def __init__(self, nodes: list[Node], like: Node | None, opset: int) -> None:
        self.nodes, self.like, self.opset = nodes, like, opset
        # The results of what a decomposition has made so far, so that it makes nothing twice.
        self.made: dict[Hashable, list[Value]] = {}

    def within(self, nodes: list[Node]) -> Builder:
        inner = Builder(nodes, self.like, self.opset)
        inner.made = dict(self.made)
        return inner

    def add(
        self, op: str, operands: Sequence[Value | None], results: Sequence[Value], /, **attrs: Any
    ) -> Node:
        self.nodes.append(node := Node(op, operands, results, attrs, like=self.like))
        return node

    def keep(self, node: Node) -> list[Value]:
        """For a rewrite that has edited its node: the node stays, with its results."""
        self.nodes.append(node)
        return node.results

    def constant(self, value: Value) -> Value:
        """A constant in place of a value whose fact tells all of it."""
        fact = value.fact
        if isinstance(fact, Scalar):
            assert isinstance(fact.value, int | float)
            return self.literal(bool(fact.value) if fact.kind == "bool" else fact.value)
        assert isinstance(fact, Tensor)
        assert fact.constant is not None
        result = self.array(fact.constant)
        result.name = value.name
        return result

    # ONNX operators

    def onnx(self, op: str, /, *operands: Operand, **attrs: Any) -> Value:
        """Python integers and lists among the operands become int64 constants."""
        values = [
            item if isinstance(item, Value | None) else self.array(np.array(item, np.int64))
            for item in operands
        ]
        node = self.add(f"onnx.{op}", values, [Value()], **attrs)
        try:
            self.infer(node)
        except Invalid:
            # The next analysis finds the failure again, and knows what follows from it.
            node.results[0].fact = UNKNOWN
        return node.results[0]

    def infer(self, node: Node) -> None:
        """Give the results of a new node their facts and types. Raises `Invalid` if it must fail."""
        facts = [value.fact if value else None for value in node.operands]
        for result, fact in zip(node.results, apply_rule(Call(node, facts, self.opset))):
            result.fact, result.type = fact, type_of(fact) or UNTYPED

    def array(self, data: Array) -> Value:
        return self.onnx("Constant", value=Constant.of_array(data))

    def zeros(self, dtype: str, shape: Sequence[int] | Value) -> Value:
        if dtype not in TO_NUMPY:
            return self.onnx("Cast", self.zeros("f32", shape), to=TO_ONNX[dtype])
        if isinstance(shape, Value):
            return self.onnx("ConstantOfShape", shape, value=Constant.of_array(np.zeros(1, TO_NUMPY[dtype])))
        if np.prod(shape) > 1:
            return self.zeros(dtype, self.array(np.array(shape, np.int64)))
        return self.array(np.zeros(shape, TO_NUMPY[dtype]))

    def size(self, tensor: Value, axis: int) -> Value:
        """One size of a tensor, as a vector of length 1."""
        shape = tensor.tensor.shape
        if shape is not None and isinstance(shape[axis], int):
            return self.array(np.array([shape[axis]], np.int64))
        return self.onnx("Gather", self.onnx("Shape", tensor), [axis])

    def scalar(self, tensor: Value) -> Value:
        """A tensor of one element as rank 0."""
        return tensor if tensor.tensor.shape == () else self.onnx("Reshape", tensor, [])

    def reduce(self, op: str, tensor: Value, axes: Sequence[int], keepdims: int = 1) -> Value:
        if op == "ReduceSum" or self.opset >= REDUCE_TAKES_AXES_SINCE:
            return self.onnx(op, tensor, axes, keepdims=keepdims)
        return self.onnx(op, tensor, axes=tuple(axes), keepdims=keepdims)

    def move_axis(self, tensor: Value, source: int, target: int) -> Value:
        order = list(range(tensor.tensor.rank or 0))
        order.insert(target, order.pop(source))
        return tensor if order == sorted(order) else self.onnx("Transpose", tensor, perm=tuple(order))

    def unrolled(self, loop: LoopView, trips: int) -> list[Value]:
        """The results of a Loop that makes exactly this many trips, at least one, as straight code."""
        carried, rows = loop.initial, []
        for trip in range(trips):
            controls = [
                self._control(arg, value)
                for arg, value in ((loop.trip_arg, trip), (loop.condition_arg, True))
                if arg
            ]
            yields = inline_copy(loop.body, controls + carried, self.nodes, trip)[1:]
            carried = yields[: loop.count]
            rows.append([self.onnx("Unsqueeze", item, [0]) for item in yields[loop.count :]])
        return carried + [self.onnx("Concat", *column, axis=0) for column in zip(*rows)]

    def starts(self, loop: LoopView) -> Value:
        """Whether a loop makes a first trip."""
        if not loop.node.is_onnx:
            positive = self.torch("aten.gt.int", BOOL, loop.limit, 0)
            return self.torch("aten.__and__.bool", BOOL, positive, loop.condition)
        limit = loop.limit
        if loop.is_scan:
            limit = self.size(loop.scan_inputs[0], loop.scan_option("scan_input_axes", 0))
        positive = self.onnx("Greater", limit or 1, 0)
        return self.onnx("And", positive, loop.condition) if loop.condition else positive

    def _control(self, arg: Value, value: int) -> Value:
        if arg.type == INT:
            return self.literal(value)
        return self.array(np.full(arg.tensor.static_shape or (), value))

    # Torch ops

    def torch(self, op: str, type: Type, *operands: Value | int | None, **attrs: Any) -> Value:
        values = [item if isinstance(item, Value) else self.literal(item) for item in operands]
        return self.add(f"torch.{op}", values, [Value(type, fact=fact_of(type))], **attrs).results[0]

    def literal(self, value: bool | int | float | None) -> Value:
        if value is None:
            return self.torch("constant.none", NONE)
        fact = Scalar(type(value).__name__, value if isinstance(value, float) else int(value))
        return self.add(
            f"torch.constant.{fact.kind}", [], [Value(type_of(fact) or INT, fact=fact)], value=value
        ).results[0]

    def text(self, value: str) -> Value:
        return self.torch("constant.str", parse_type("!torch.str"), value=value)

    def int_list(self, *items: Value | int) -> Value:
        return self.torch("prim.ListConstruct", ListType(INT), *items)

    def boolean(self, condition: Value) -> Value:
        """Any tensor of one element, or a bool, as a bool."""
        return condition if condition.type == BOOL else self.torch("aten.Bool.Tensor", BOOL, condition)

    def negated(self, condition: Value) -> Value:
        if condition.type != BOOL:
            return self.onnx("Not", condition)
        # The linalg pipeline has no lowering for `aten.__not__`.
        return self.torch("aten.ne.bool", BOOL, condition, True)

    def check(self, condition: Value, message: str) -> Node:
        return self.add(ASSERT, [self.boolean(condition)], [], message=message)

    def cast(self, value: Value, type: Type) -> Value:
        """The caller has proved that `value` has this type."""
        if same_in_mlir(value.type, type):
            return value
        if isinstance(type, OptionalType):
            return self.torch("derefine", type, value)
        if not (isinstance(type, TensorType) and isinstance(value.type, TensorType)):
            return value
        fact: Fact = value.fact
        if value.type.mutable != type.mutable:
            copied = TensorType(value.type.dtype, value.type.shape, type.mutable)
            copy = "copy.to_tensor" if type.mutable else "copy.to_vtensor"
            return self.cast(self.torch(copy, copied, value), type)
        result = self.torch("tensor_static_info_cast", type, value)
        result.fact = fact if isinstance(fact, Tensor) else result.fact
        return result

    def prim_if(self, condition: Value, then_arm: Arm, else_arm: Arm) -> list[Value]:
        """Both arms must yield the same types."""
        blocks = [Block(terminator="torch.prim.If.yield") for _ in range(2)]
        for block, arm in zip(blocks, (then_arm, else_arm)):
            block.outputs = arm(self.within(block.nodes))
        results = [Value(value.type, fact=fact_of(value.type)) for value in blocks[0].outputs]
        self.add("torch.prim.If", [self.boolean(condition)], results).blocks = blocks
        return results
