"""The iterations of a Loop, and what it gives: scan outputs, counters, and vectors that it appends to."""

from __future__ import annotations

from torch_mlir_fixup.build.arrays import arange, concat, maximum, minimum, where
from torch_mlir_fixup.build.conditions import decline, require
from torch_mlir_fixup.build.tensors import Tensor, tensor
from torch_mlir_fixup.facts.values import single_integer
from torch_mlir_fixup.fusion.batching.body import Body, is_single
from torch_mlir_fixup.fusion.batching.values import Numbers, Results
from torch_mlir_fixup.ir.control import LoopView
from torch_mlir_fixup.ir.graph import Node, Value


def all_at_once(loop: LoopView) -> list[Tensor]:
    """The results of the Loop. Declines unless every node of the body has a form for all iterations."""
    carried = list(zip(loop.carried_args, loop.initial, loop.carried_yields))
    steps = {arg: step for arg, first, last in carried if (step := _step_of(arg, first, last)) is not None}
    appends = {arg: node for arg, _, last in carried if (node := _appending_to(arg, last))}
    require(len(steps) + len(appends) == loop.count, "it carries more than counters and growing vectors")
    body = Body(loop.body)
    body.begin(trips := _trips(loop, steps, body))
    for arg, first, _ in carried:
        if arg in steps:
            body.batched[arg] = Numbers(Tensor(first).reshape() + arange(trips) * steps[arg])
    for node in loop.body.nodes:
        if node not in appends.values():
            body.visit(node)
    outputs = [*loop.scan_yields, *(node.operand(1) for node in appends.values())]
    # Any other loop might need no memory for its iterations.
    require(any(isinstance(body.of(value), Results) for value in outputs), "it gives no reductions")
    finals = [
        Tensor(first) + trips * steps[arg]
        if arg in steps
        else concat([Tensor(first), body.stacked(appends[arg].operand(1)).flatten()], 0)
        for arg, first, _ in carried
    ]
    scanned = zip(map(body.stacked, loop.scan_yields), loop.scan_results)
    return finals + [_scan_output(stack, result, trips) for stack, result in scanned]


def _step_of(arg: Value, first: Value, last: Value) -> int | None:
    node = last.producer
    if not node or node.kind != "onnx.Add" or arg not in node.operands or arg.tensor.dtype != "si64":
        return None
    if not is_single(first) or first.tensor.shape != last.tensor.shape:
        return None
    step = single_integer(node.operand(node.operand(0) is arg).fact)
    return step if isinstance(step, int) else None


def _appending_to(arg: Value, last: Value) -> Node | None:
    node = last.producer
    is_pair = node and node.kind == "onnx.Concat" and len(node.operands) == 2
    return node if node and is_pair and node.operand(0) is arg and last.tensor.rank == 1 else None


def _trips(loop: LoopView, steps: dict[Value, int], body: Body) -> Tensor:
    limit: Tensor | None = None if loop.limit is None else maximum(Tensor(loop.limit).reshape(), 0)
    conditions = [loop.condition, None if loop.next_condition is loop.condition_arg else loop.next_condition]
    if limit is not None and all(not each or single_integer(each.fact) == 1 for each in conditions):
        return limit
    test = loop.next_condition.producer if loop.next_condition else None
    if (
        not loop.condition
        or not test
        or test.kind != "onnx.Less"
        or test.operand(0) not in loop.carried_yields
    ):
        decline("it may end early")
    counter, bound = loop.carried_yields.index(test.operand(0)), test.operand(1)
    first = single_integer(loop.initial[counter].fact)
    if not isinstance(first, int) or first < 0 or steps.get(loop.carried_args[counter]) != 1:
        decline("it does not count up by one")
    require(is_single(bound) and is_single(loop.condition), "its condition is no single value")
    # The body runs once before the bound is tested.
    trips = where(Tensor(loop.condition).reshape(), maximum(body.of(bound).reshape(), first + 1) - first, 0)
    counted: Tensor = trips if limit is None else minimum(trips, limit)
    return counted


def _scan_output(stack: Tensor, result: Value, trips: Tensor) -> Tensor:
    """After no iterations, a Loop makes the dynamic sizes of its rows 0."""
    if (dims := result.tensor.shape) is None:
        decline("the rank of a result is unknown")
    sizes = [
        dim if isinstance(dim, int) else where(trips > 0, tensor(size, "si64"), 0)
        for dim, size in zip(dims[1:], stack.shape[1:], strict=True)
    ]
    return stack.reshape(trips, *sizes)
