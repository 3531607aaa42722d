"""Writes a host function, whose segments are calls by now, in the target's own ops."""

from __future__ import annotations

import numpy as np

from torch_mlir_fixup.ir.control import LoopView, literal_of
from torch_mlir_fixup.ir.effects import aten_name
from torch_mlir_fixup.ir.graph import Block, Node, Value
from torch_mlir_fixup.ir.types import BOOL, FLOAT, INT, TensorType, Type
from torch_mlir_fixup.lowering.whole.dialect import Dialect, NoForm, shape_of
from torch_mlir_fixup.lowering.whole.forms import FORMS, Op

_SCALARS: dict[Type, str] = {INT: "si64", BOOL: "i1", FLOAT: "f64"}
# Written only where a form reads them, since most stand for an axis or a flag.
_ON_DEMAND = ("torch.constant.", "torch.prim.ListConstruct")


def tensor_type(value: Value) -> TensorType:
    """The type that a torch value has in the target."""
    if value.type in _SCALARS:
        return TensorType(_SCALARS[value.type], ())
    if isinstance(value.type, TensorType) and value.type.is_static:
        return value.type
    holder = f"'{value.name}'" if value.name else "a loop"
    if value.producer:
        holder = value.producer.label
    raise NoForm(f"{holder} has a value of type {value.type}, which is no tensor of static shape")


class Translation:
    def __init__(self, target: Dialect, rejected: dict[Node, str]) -> None:
        """`rejected` says why the stock pipeline did not get a node."""
        self._target, self._rejected = target, rejected
        self._values: dict[Value, Value] = {}

    def function_body(self, body: Block) -> Block:
        types = [tensor_type(arg) for arg in body.args]
        new = self._target.block(types, lambda args: self._block(body, args), body.terminator)
        for arg, old in zip(new.args, body.args):
            arg.name, arg.location, arg.attributes = old.name, old.location, old.attributes
        return new

    def _block(self, block: Block, args: list[Value]) -> list[Value]:
        self._values.update(zip(block.args, args))
        for node in block.nodes:
            if not node.op.startswith(_ON_DEMAND):
                self._target.like = node
                self._values.update(zip(node.results, self._node(node)))
        return [self._value(value) for value in block.outputs]

    def _value(self, value: Value) -> Value:
        if value in self._values:
            return self._values[value]
        dtype = tensor_type(value).dtype
        assert dtype
        return self._target.constant(np.array(literal_of(value)), dtype)

    def _node(self, node: Node) -> list[Value]:
        types = [tensor_type(result) for result in node.results]
        if node.op == "func.call":
            call = Node(node.op, map(self._value, node.reads()), map(Value, types), node.attrs, like=node)
            self._target.nodes.append(call)
            return call.results
        if node.op == "torch.prim.If":
            return self._if(node)
        if node.op == "torch.prim.Loop":
            return self._loop(LoopView(node))
        if node.op == "torch.vtensor.literal":
            return [self._literal(node)]
        form = FORMS.get(aten_name(node))
        if not form or len(types) != 1:
            reason = self._rejected.get(node, "it reads or makes a run-time scalar")
            raise NoForm(f"{node.label} has no form there: {reason}")
        assert types[0].dtype
        shape = shape_of(Value(types[0]))
        return [form(Op(node, self._target, lambda i: self._value(node.operand(i)), types[0].dtype, shape))]

    def _literal(self, node: Node) -> Value:
        constant = node.attrs["value"]
        array = constant.array()
        if array is None:
            raise NoForm(f"a constant of type {constant.dtype} passes through control flow")
        return self._target.constant(array, tensor_type(node.results[0]).dtype or constant.dtype)

    def _if(self, node: Node) -> list[Value]:
        then_block, else_block = node.blocks
        return self._target.branch(
            self._value(node.operand(0)),
            lambda _: self._block(then_block, []),
            lambda _: self._block(else_block, []),
        )

    def _loop(self, loop: LoopView) -> list[Value]:
        """Carries the trip number and the condition before the loop's own values."""
        target = self._target
        limit, condition = loop.node.operand(0), loop.node.operand(1)

        def goes_on(args: list[Value]) -> list[Value]:
            trip, wants_more, *_ = args
            return [target.binary("and", wants_more, target.compare("lt", trip, self._value(limit)))]

        def body(args: list[Value]) -> list[Value]:
            trip, _, *carried = args
            next_trip = target.binary("add", trip, target.number(1, trip))
            return [next_trip, *self._block(loop.body, [trip, *carried])]

        first_trip = target.constant(np.int64(0), "si64")
        initial = [first_trip, self._value(condition), *map(self._value, loop.initial)]
        return target.repeat(initial, goes_on, body)[2:]
