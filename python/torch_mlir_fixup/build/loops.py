"""Control flow for decompositions: `scan` makes a Loop, and `choose` an If."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from torch_mlir_fixup.build.operators import InvalidOp
from torch_mlir_fixup.build.tensors import Size, Tensor, op, tensor
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.facts import dims, values
from torch_mlir_fixup.facts.dims import MAX_SIZE, Dim
from torch_mlir_fixup.facts.joins import join
from torch_mlir_fixup.ir.graph import Block, Value
from torch_mlir_fixup.ir.types import UNTYPED, type_of


def scan(
    step: Callable[[Tensor, Any], tuple[Any, Any]],
    state: Any,
    *,
    trips: Size,
    until: Callable[[Any], Tensor] | None = None,
) -> tuple[Any, Any]:
    """Run `state, row = step(trip, state)` this many times, or until a condition on the state holds.

    Returns the last state, and the rows stacked along a new first axis. A state or a row is a tensor, a
    tuple of tensors, or None.
    """
    first = _parts(state)
    limit = op.Max(tensor(trips, "si64").reshape(), 0)
    start = (~until(state)).value if until else None
    moment = dims.now()
    shapes = [part.dims for part in first]
    while True:
        body, following, rows = _trace_body(step, state, shapes, until)
        wider = list(map(_widened, shapes, _parts(following), [moment] * len(shapes)))
        if wider == shapes:
            break
        shapes = wider
    count = dims.unknown() if until else values.single_integer(limit.value.fact)
    results = [_typed(values.Tensor(part.dtype, shape)) for part, shape in zip(first, shapes)]
    for row in _parts(rows):
        sizes = (dim if isinstance(dim, int) else dims.unknown() for dim in row.dims)
        results.append(_typed(values.Tensor(row.dtype, (dims.unknown() if count is None else count, *sizes))))
    operands = [limit.value, start, *(part.value for part in first)]
    current().build.add("onnx.Loop", operands, results).blocks = [body]
    last, stacks = list(map(Tensor, results[: len(first)])), list(map(Tensor, results[len(first) :]))
    stacks = [_with_known_sizes(stack, row, first) for stack, row in zip(stacks, _parts(rows))]
    return _like(state, last), _like(rows, stacks)


def _trace_body(
    step: Callable[[Tensor, Any], tuple[Any, Any]],
    state: Any,
    shapes: list[values.Shape],
    until: Callable[[Any], Tensor] | None,
) -> tuple[Block, Any, Any]:
    trip = _typed(values.of_integers("si64", (), [dims.unknown((0, MAX_SIZE))]))
    going = _typed(values.of_integers("i1", (), [1]))
    carried = [_typed(values.Tensor(part.dtype, shape)) for part, shape in zip(_parts(state), shapes)]
    body = Block([trip, going, *carried])
    with current().into(body):
        returned = step(Tensor(trip), _like(state, list(map(Tensor, carried))))
        if not isinstance(returned, tuple) or len(returned) != 2:
            raise InvalidOp("the step of a scan must return the next state and a row, which may be None")
        following, rows = returned
        goes_on = (~until(following)).reshape().value if until else going
    before, after = ([(part.dtype, part.rank) for part in _parts(group)] for group in (state, following))
    if before != after:
        raise InvalidOp(f"the state of a scan must keep its element types and ranks: {before} became {after}")
    body.outputs = [goes_on, *(part.value for part in _parts(following) + _parts(rows))]
    return body, following, rows


def _widened(shape: values.Shape, yielded: Tensor, moment: int) -> values.Shape:
    """A size that a trip may change becomes unknown."""
    sizes: list[Dim] = []
    for before, after in zip(shape, yielded.dims):
        stays = before == after or dims.born_since(before, moment)
        sizes.append(before if stays else dims.unknown())
    return tuple(sizes)


def _with_known_sizes(stack: Tensor, row: Tensor, state: list[Tensor]) -> Tensor:
    """After no trips a Loop makes the dynamic sizes of its rows 0. Those of the state are put back."""
    owners = {dim: (part, axis) for part in state for axis, dim in enumerate(part.dims)}
    if all(isinstance(dim, int) or dim not in owners for dim in row.dims):
        return stack
    sizes = stack.shape
    for axis, dim in enumerate(row.dims, 1):
        if dim in owners:
            part, own_axis = owners[dim]
            sizes[axis] = part.size(own_axis)
    return stack.reshape(*sizes)


def choose(condition: Tensor | bool, then_arm: Callable[[], Any], else_arm: Callable[[], Any]) -> Any:
    """The result of one of two functions, of which only that one runs."""
    known = values.single_integer(condition.value.fact) if isinstance(condition, Tensor) else int(condition)
    if not isinstance(condition, Tensor) or isinstance(known, int):
        return then_arm() if known else else_arm()
    blocks, returned = [], None
    for arm in (else_arm, then_arm):
        blocks.append(block := Block())
        with current().into(block):
            returned = arm()
        block.outputs = [part.value for part in _parts(returned)]
    truth = dims.unknown((0, 1)) if known is None else known
    results = [_typed(join(a.fact, b.fact, truth)) for b, a in zip(blocks[0].outputs, blocks[1].outputs)]
    current().build.add("onnx.If", [condition.value], results).blocks = blocks
    return _like(returned, list(map(Tensor, results)))


def _typed(fact: values.Fact) -> Value:
    known = values.named_contents(fact) if isinstance(fact, values.Tensor) else fact
    return Value(type_of(known) or UNTYPED, fact=known)


def _parts(group: Any) -> list[Tensor]:
    if group is None:
        return []
    parts = list(group) if isinstance(group, tuple | list) else [group]
    if not all(isinstance(part, Tensor) for part in parts):
        raise InvalidOp("control flow can only pass a tensor, a tuple of tensors, or None")
    return parts


def _like(group: Any, parts: list[Tensor]) -> Any:
    if group is None:
        return None
    return tuple(parts) if isinstance(group, tuple | list) else parts[0]
