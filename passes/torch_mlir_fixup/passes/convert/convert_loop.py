"""`onnx.Loop` to `torch.prim.Loop`, in a form that torch-mlir compiles correctly.

Scan outputs, and carried vectors that the body only appends to, are written into a buffer that doubles
when it is full, so that no trip copies what earlier trips wrote.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable

import numpy as np

from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.build.loop_forms import make_safe
from torch_mlir_fixup.facts.dims import MAX_SIZE
from torch_mlir_fixup.facts.dtypes import INT64_MAX
from torch_mlir_fixup.facts.values import Array, single_integer
from torch_mlir_fixup.ir.control import LoopView
from torch_mlir_fixup.ir.edits import substitute
from torch_mlir_fixup.ir.graph import Block, Node, Value
from torch_mlir_fixup.ir.types import BOOL, INT, TensorType, Type, fact_of
from torch_mlir_fixup.limits import MAX_FLATTENED_TRIPS
from torch_mlir_fixup.passes.framework.refusals import require_convertible
from torch_mlir_fixup.passes.framework.unit import Unit


def run(unit: Unit) -> bool:
    if not unit.function.contains("onnx.Loop"):
        return False
    require_convertible(unit, "onnx.Loop")
    return unit.rewrite(lambda node, build: _Conversion(unit, LoopView(node), build).results(), "onnx.Loop")


def _typed(type: Type) -> Value:
    return Value(type, fact=fact_of(type))


class _Conversion:
    def __init__(self, unit: Unit, old: LoopView, build: Builder) -> None:
        self._unit, self._old, self._outside = unit, old, build
        self._is_counted = old.node not in unit.findings.stop_early
        self._trip = _typed(INT)
        self._body = Block([self._trip], terminator="torch.prim.Loop.condition")
        self._inside = build.within(self._body.nodes)
        limit = self._integer(old.limit) if old.limit else build.literal(INT64_MAX)
        known_start = single_integer(old.condition.fact) if old.condition else 1
        start = build.literal(True) if known_start == 1 or not old.condition else build.boolean(old.condition)
        self._body.outputs = [start]
        self._node = Node("torch.prim.Loop", [limit, start], blocks=[self._body], like=old.node)
        self._new = LoopView(self._node)

    def results(self) -> list[Value]:
        old, inside = self._old, self._inside
        appended = _appended_pieces(old)
        self._take_body()
        assert old.next_condition
        if self._is_counted:
            self._body.outputs[0] = inside.literal(True)
        else:
            self._body.outputs[0] = inside.boolean(old.next_condition)
        finishers: list[Callable[[], Value]] = []
        for index, (initial, arg, yielded) in enumerate(
            zip(old.initial, old.carried_args, old.carried_yields)
        ):
            if index in appended:
                finishers.append(self._append(initial, appended[index].operand(1)))
            else:
                finishers.append(self._carry_tensor(initial, arg, yielded))
        finishers += map(self._stack, old.scan_yields, old.scan_results)
        make_safe(self._new, self._outside)
        self._outside.nodes.append(self._node)
        results = [
            self._outside.cast(finish(), result.type) for finish, result in zip(finishers, old.node.results)
        ]
        for new, result in zip(results, old.node.results):
            new.fact = result.fact
        return results

    def _integer(self, tensor: Value) -> Value:
        known = single_integer(tensor.fact)
        if isinstance(known, int):
            return self._outside.literal(known)
        return self._outside.torch("aten.item", INT, tensor)

    def _take_body(self) -> None:
        old, inside = self._old, self._inside
        assert old.trip_arg
        assert old.condition_arg
        number = inside.torch("prim.NumToTensor.Scalar", TensorType("si64", ()), self._trip)
        number = inside.onnx("Unsqueeze", number, [0]) if old.trip_arg.tensor.shape else number
        going = inside.array(np.full(old.condition_arg.tensor.static_shape or (), True))
        substitute(old.body, {old.trip_arg: inside.cast(number, old.trip_arg.type), old.condition_arg: going})
        self._body.nodes += old.body.nodes

    def _carry(self, initial: Value, step: Callable[[Value], Value], arg: Value | None = None) -> Value:
        arg = arg or _typed(initial.type)
        following = self._inside.cast(step(arg), arg.type)
        self._new.add_carried(
            self._outside.cast(initial, arg.type), arg, following, result := _typed(arg.type)
        )
        return result

    def _carry_tensor(self, initial: Value, arg: Value, yielded: Value) -> Callable[[], Value]:
        result = self._carry(initial, lambda _: yielded, arg)
        count = self._final_count(initial, arg, yielded) if self._unit.target.has_fixed_buffers else None
        return lambda: result if count is None else self._outside.array(count)

    def _final_count(self, initial: Value, arg: Value, yielded: Value) -> Array | None:
        """Where a counter ends, such as a sequence's length. Shapes after the loop follow from it."""
        add, start = yielded.producer, initial.tensor.constant
        if not (self._known_trips and add and add.kind == "onnx.Add" and add.operand(0) is arg):
            return None
        step = add.operand(1).tensor.constant
        if start is None or step is None or start.dtype != np.int64 or step.shape != start.shape:
            return None
        return np.asarray(start + step * self._known_trips)

    @property
    def _known_trips(self) -> int:
        """0 if the loop may stop early, or its trips are unknown."""
        return self._unit.findings.trips.get(self._old.node, 0) if self._is_counted else 0

    def _append(self, initial: Value, piece: Value) -> Callable[[], Value]:
        before, step = initial.tensor.static_shape, piece.tensor.static_shape
        if not (self._unit.target.has_fixed_buffers and self._known_trips and before and step):
            return self._accumulate(initial, piece)
        assert piece.tensor.dtype
        room = self._outside.zeros(piece.tensor.dtype, [self._known_trips * step[0]])
        buffer = self._outside.onnx("Concat", initial, room, axis=0) if before[0] else room
        return self._accumulate(buffer, piece, preallocated=True, filled=before[0])

    def _accumulate(
        self, initial: Value, piece: Value, preallocated: bool = False, filled: int = 0
    ) -> Callable[[], Value]:
        """Carry a buffer that starts with `initial`, and append the vector `piece` on every trip.

        A preallocated `initial` has room for all pieces after its first `filled` elements.
        """
        outside, inside = self._outside, self._inside
        vector = TensorType(piece.tensor.dtype, (None,))
        used, end = _typed(INT), _typed(INT)

        def append(buffer: Value) -> Value:
            nonlocal end
            end = inside.torch("aten.add.int", INT, used, inside.torch("aten.size.int", INT, piece, 0))
            if not preallocated:
                is_full = inside.torch(
                    "aten.gt.int", BOOL, end, inside.torch("aten.size.int", INT, buffer, 0)
                )
                [buffer] = inside.prim_if(is_full, lambda arm: [_grown(arm, buffer, end)], lambda _: [buffer])
            return inside.torch("aten.slice_scatter", buffer.type, buffer, piece, 0, used, end, 1)

        first = outside.literal(filled) if preallocated else outside.torch("aten.size.int", INT, initial, 0)
        whole = self._carry(initial, append, _typed(initial.type if preallocated else vector))
        length = self._carry(first, lambda _: end, used)
        if preallocated:
            return lambda: whole
        return lambda: outside.torch("aten.slice.Tensor", vector, whole, 0, 0, length, 1)

    def _stack(self, item: Value, result: Value) -> Callable[[], Value]:
        outside, inside, fact = self._outside, self._inside, item.tensor
        assert fact.dtype
        assert fact.shape is not None
        trips = self._known_trips
        # IREE copies a buffer of fixed size on every trip, so only a short loop gets one.
        wants_fixed = trips <= MAX_FLATTENED_TRIPS or self._unit.target.has_fixed_buffers
        preallocated = trips > 0 and wants_fixed and fact.static_shape is not None
        capacity = trips * math.prod(fact.static_shape or ()) if preallocated else 0
        piece = item
        if len(fact.shape) != 1:
            piece = inside.torch("aten.flatten.using_ints", _flat_type(item), item, 0, -1)
        flat = self._accumulate(outside.zeros(fact.dtype, [capacity]), piece, preallocated)
        sizes: list[Value | int] = [
            self._carry(outside.literal(0), lambda count: inside.torch("aten.add.int", INT, count, 1))
        ]
        sizes += [
            size if isinstance(size, int) else self._last_size(item, axis)
            for axis, size in enumerate(fact.shape)
        ]
        return lambda: outside.torch("aten.view", result.type, flat(), outside.int_list(*sizes))

    def _last_size(self, item: Value, axis: int) -> Value:
        """A dynamic size of a scan output. It is 0 if there is no trip, as in onnxruntime."""
        inside = self._inside

        def step(earlier: Value) -> Value:
            size = inside.torch("aten.size.int", INT, item, axis)
            if self._old.node in self._unit.findings.unproven:
                is_first, is_same = (
                    inside.torch("aten.eq.int", BOOL, self._trip, 0),
                    inside.torch("aten.eq.int", BOOL, earlier, size),
                )
                holds = inside.torch("aten.__or__.bool", BOOL, is_first, is_same)
                self._unit.check(
                    inside, self._old.node, holds, "a scan output must have one shape in every iteration"
                )
            return size

        return self._carry(self._outside.literal(0), step)


def _flat_type(item: Value) -> TensorType:
    shape = item.tensor.static_shape
    return TensorType(item.tensor.dtype, (None if shape is None else math.prod(shape),))


def _grown(build: Builder, buffer: Value, needed: Value) -> Value:
    """The bounds are for IREE, which takes a carried size that might overflow for its first value."""
    assert isinstance(buffer.type, TensorType)
    assert buffer.type.dtype
    doubled = build.torch("prim.max.int", INT, build.torch("aten.mul.int", INT, needed, 2), 0)
    bounded = build.torch("prim.min.int", INT, doubled, MAX_SIZE)
    count = build.torch("prim.NumToTensor.Scalar", TensorType("si64", ()), bounded)
    larger = build.zeros(buffer.type.dtype, build.onnx("Unsqueeze", count, [0]))
    size = build.torch("aten.size.int", INT, buffer, 0)
    return build.torch("aten.slice_scatter", buffer.type, larger, buffer, 0, 0, size, 1)


def _appended_pieces(loop: LoopView) -> dict[int, Node]:
    """The carried vectors that the body does nothing with but append to, each with its Concat."""
    uses = Counter(loop.node.reads())
    found = {}
    for index, (arg, yielded) in enumerate(zip(loop.carried_args, loop.carried_yields)):
        concat = yielded.producer
        is_append = concat and concat.kind == "onnx.Concat" and concat.operands[:-1] == [arg]
        if concat and is_append and arg.tensor.rank == 1 and uses[arg] == uses[yielded] == 1:
            found[index] = concat
    return found
