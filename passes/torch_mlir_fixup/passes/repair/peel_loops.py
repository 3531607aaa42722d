"""Peels the first iteration off a Loop whose carried values change rank at the start, and then keep it.

%y = Loop(%n, %zero) { %sum + %row }   =>   %y = If(%n > 0) { Loop(%n - 1, %zero + %row) } else { %zero }

That If has two ranks, so the proofs and sinking apply to it. Of a Loop that never repeats, only that
iteration is left: IREE crashes on a while loop whose condition is constant.
"""

from __future__ import annotations

import numpy as np

from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.facts.values import Fact, Tensor, single_integer
from torch_mlir_fixup.ir.control import LoopView
from torch_mlir_fixup.ir.edits import clone_nodes, inline_copy, substitute
from torch_mlir_fixup.ir.graph import Block, Node, Value
from torch_mlir_fixup.passes.framework.unit import Declined, Unit


def run(unit: Unit) -> bool:
    if not unit.function.contains("onnx.Loop"):
        return False
    settling = unit.findings.settling
    single = set(filter(_never_repeats, unit.function.body.walk()))
    if not settling and not single:
        return False

    def peel(node: Node, build: Builder) -> list[Value] | Declined:
        if node not in settling and node not in single:
            return Declined("its ranks never change, or never settle")
        loop = LoopView(node)
        with_trips, without = Block(), Block()
        inside = build.within(with_trips.nodes)
        with_trips.outputs = _first_trip(loop, inside)[1:] if node in single else _peeled(loop, inside)
        empties = [_no_rows(build.within(without.nodes), row) for row in settling.get(node, ())]
        without.outputs = loop.initial + empties
        results = [Value(name=result.name) for result in node.results]
        build.add("onnx.If", [build.starts(loop)], results).blocks = [without, with_trips]
        reason = "a carried value has another rank before its first iteration"
        unit.record(node, "peeled", "it never repeats" if node in single else reason)
        return results

    return unit.rewrite(peel, "onnx.Loop")


def _never_repeats(node: Node) -> bool:
    """One with scan outputs stays a loop, which counts their rows and so compiles."""
    if node.kind != "onnx.Loop":
        return False
    loop = LoopView(node)
    assert loop.next_condition
    return single_integer(loop.next_condition.fact) == 0 and len(node.results) == loop.count


def _first_trip(loop: LoopView, build: Builder) -> list[Value]:
    """What the body yields in it."""
    assert loop.trip_arg
    assert loop.condition_arg
    number = build.array(np.zeros(loop.trip_arg.tensor.static_shape or (), np.int64))
    going = build.array(np.full(loop.condition_arg.tensor.static_shape or (), True))
    return inline_copy(loop.body, [number, going, *loop.initial], build.nodes, serial=1)


def _peeled(loop: LoopView, build: Builder) -> list[Value]:
    """The results of a loop that makes at least one trip."""
    goes_on, *yields = _first_trip(loop, build)
    [rest] = clone_nodes([loop.node], {})
    rest.operands = [loop.limit and build.onnx("Sub", loop.limit, 1), goes_on, *yields[: loop.count]]
    _count_from_one(rest.blocks[0], build)
    build.nodes.append(rest)
    first_rows, later_rows = yields[loop.count :], rest.results[loop.count :]
    stacks = [_stacked(build, first, later) for first, later in zip(first_rows, later_rows)]
    return rest.results[: loop.count] + stacks


def _count_from_one(body: Block, build: Builder) -> None:
    old = body.args[0]
    body.args[0] = Value(old.type, fact=old.fact)
    entry: list[Node] = []
    substitute(body, {old: build.within(entry).onnx("Add", body.args[0], 1)})
    body.nodes[:0] = entry


def _stacked(build: Builder, first: Value, later: Value) -> Value:
    """Without a trip, the later rows have no sizes that could agree with the first."""
    alone = build.onnx("Unsqueeze", first, [0])
    joined = Block()
    joined.outputs = [build.within(joined.nodes).onnx("Concat", alone, later, axis=0)]
    has_later = build.onnx("Greater", build.onnx("Gather", build.onnx("Shape", later), 0), 0)
    choice = build.add("onnx.If", [has_later], [Value()])
    choice.blocks = [Block(outputs=[alone]), joined]
    return choice.results[0]


def _no_rows(build: Builder, row: Fact) -> Value:
    assert isinstance(row, Tensor)
    assert row.dtype
    return build.zeros(row.dtype, [0, *(dim if isinstance(dim, int) else 0 for dim in row.shape or ())])
