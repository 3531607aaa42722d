"""The two forms of `torch.prim.Loop` that torch-mlir compiles correctly.

It reads a loop whose initial condition is the constant true as counted, and ignores the body's
condition. It reads any other as a while loop, and ignores the trip count and the trip number.
"""

from __future__ import annotations

from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.facts.dtypes import INT64_MAX
from torch_mlir_fixup.facts.values import unknown_scalar
from torch_mlir_fixup.ir.control import LoopView, first_dynamic_crossing, literal_of
from torch_mlir_fixup.ir.edits import substitute
from torch_mlir_fixup.ir.graph import Block, Node, Value
from torch_mlir_fixup.ir.types import BOOL, INT, TensorType

_FLAG = TensorType("i1", ())
_OPAQUE = ("torch.aten.Bool.Tensor", "torch.aten.logical_not")


def make_safe(loop: LoopView, build: Builder) -> str | None:
    """Rewrite the loop in place, with `build` standing before it. Returns the new form, if any."""
    node, start, limit = loop.node, loop.node.operand(1), loop.node.operand(0)
    if literal_of(loop.next_condition) is True and not _passes_dynamic_sizes(loop):
        if literal_of(start) is True:
            return None
        trips = build.torch("aten.mul.int", INT, limit, build.torch("aten.Int.bool", INT, start))
        node.operands[:2] = trips, build.literal(True)
        return "counted"
    is_bounded = literal_of(limit) != INT64_MAX
    reads_trip = loop.trip_arg in set(node.reads())
    if _is_opaque(start) and not (is_bounded or reads_trip or _lacks_a_scalar(loop)):
        return "while" if put_scalars_last(loop) else None
    _add_counter(loop, build, limit)
    if is_bounded:
        start = build.torch("aten.__and__.bool", BOOL, start, build.torch("aten.gt.int", BOOL, limit, 0))
    node.operands[:2] = build.literal(INT64_MAX), build.boolean(opaque_flag(build, start))
    put_scalars_last(loop)
    return "while"


def _passes_dynamic_sizes(loop: LoopView) -> bool:
    """IREE learns the sizes that pass through a counted loop too late, unlike those of a while loop.

    It loses those of an inner If or loop. And if a carried size turns out to equal another, it takes the
    wrong one for a kernel's extent, and skips work with no error.
    """
    return first_dynamic_crossing(Block(nodes=[loop.node])) is not None


def _lacks_a_scalar(loop: LoopView) -> bool:
    """A loop that never repeats reads no counter, so one would not last."""
    repeats = literal_of(loop.next_condition) is not False
    return repeats and all(isinstance(arg.type, TensorType) for arg in loop.carried_args)


def _add_counter(loop: LoopView, build: Builder, limit: Value) -> None:
    """Even with no limit: the condition reads the counter, so IREE keeps a scalar to carry last."""
    counter, result = Value(INT, fact=unknown_scalar("int")), Value(INT, fact=unknown_scalar("int"))
    substitute(loop.body, {loop.body.args[0]: counter})
    # These come first. IREE may give a late condition the register of a carried size, and overwrite it.
    entry: list[Node] = []
    following = build.within(entry).torch("aten.add.int", INT, counter, 1)
    has_room = build.within(entry).torch("aten.lt.int", BOOL, following, limit)
    loop.body.nodes[:0] = entry
    inside = build.within(loop.body.nodes)
    loop.body.outputs[0] = inside.torch("aten.__and__.bool", BOOL, loop.next_condition, has_room)
    loop.add_carried(build.literal(0), counter, following, result)


def opaque_flag(build: Builder, condition: Value) -> Value:
    """The condition as a tensor, from an op that no fold of torch-mlir sees through."""
    negated = build.torch("aten.Int.bool", INT, build.negated(condition))
    number = build.torch("prim.NumToTensor.Scalar", TensorType("si64", ()), negated)
    return build.torch("aten.logical_not", _FLAG, number)


def negation_behind_opaque_flag(node: Node) -> Value | None:
    """If the node reads an `opaque_flag` back, the negation of that flag's condition."""
    ops = (*_OPAQUE, "torch.prim.NumToTensor.Scalar", "torch.aten.Int.bool")
    return _behind(node.results[0], ops) if node.results else None


def _is_opaque(value: Value) -> bool:
    return _behind(value, _OPAQUE) is not None


def _behind(value: Value, ops: tuple[str, ...]) -> Value | None:
    for op in ops:
        if not value.producer or value.producer.op != op:
            return None
        value = value.producer.operand(0)
    return value


def put_scalars_last(loop: LoopView) -> bool:
    """IREE reads past the results of a while loop that carries a tensor last, and may crash."""
    order = sorted(
        range(loop.count), key=lambda index: not isinstance(loop.carried_args[index].type, TensorType)
    )
    groups = loop.initial, loop.carried_args, loop.carried_yields, loop.carried_results
    loop.set_carried(*([group[index] for index in order] for group in groups))
    return order != sorted(order)
