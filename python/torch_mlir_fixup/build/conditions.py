"""How a decomposition states what it needs: it declines, checks at run time, or refuses the model."""

from __future__ import annotations

from typing import NoReturn

from torch_mlir_fixup.build.arrays import pad
from torch_mlir_fixup.build.tensors import Tensor, tensor
from torch_mlir_fixup.build.tracing import CannotRun, DeclinedError, current
from torch_mlir_fixup.errors import Refusal
from torch_mlir_fixup.facts.values import single_integer
from torch_mlir_fixup.ir.control import CAN_WAIT, CLAMPS_SIZES


def require(condition: object, reason: str) -> None:
    """Decline with this reason unless the condition holds.

    A condition that is a tensor, and that only a run can tell, becomes a run-time check with this message.
    """
    if not isinstance(condition, Tensor):
        if not condition:
            raise DeclinedError(reason)
        return
    holds = _all_of(condition)
    known = single_integer(holds.value.fact)
    if known == 0:
        raise DeclinedError(reason)
    if known != 1:
        trace = current()
        trace.build.check(holds.value, f"{trace.node.label}: {reason}")
        trace.checks.append((holds.value, reason))


def decline(reason: str) -> NoReturn:
    raise DeclinedError(reason)


def check_operands(condition: Tensor | bool, requirement: str) -> None:
    """A check that only keeps an error of the original an error. No result rests on it."""
    trace = current()
    if not isinstance(condition, Tensor) and not condition:
        raise CannotRun(requirement)
    if trace.context.strict or always_holds(condition):
        return
    trace.build.check(_all_of(tensor(condition)).value, f"{trace.node.label}: {requirement}")


def check_sizes_from_data(are_in_range: Tensor) -> None:
    """As `check_operands`, for sizes that the caller also clamps."""
    trace = current()
    if not trace.context.strict and not always_holds(are_in_range):
        message = f"{trace.node.label}: its sizes are out of range"
        trace.build.check(_all_of(are_in_range).value, message).attrs[CLAMPS_SIZES] = True


def check_data(condition: Tensor, requirement: str) -> None:
    """As `check_operands`, for a caller that goes on safely either way.

    The check may then come late, or not at all.
    """
    trace = current()
    if always_holds(condition):
        return
    if not trace.context.checks_data:
        trace.context.unchecked.append(trace.node)
        return
    check = trace.build.check(_all_of(condition).value, f"{trace.node.label}: {requirement}")
    # The host reads a single index anyway.
    if any(dim != 1 for dim in condition.dims):
        check.attrs[CAN_WAIT] = True


def always_holds(condition: Tensor | bool) -> bool:
    if not isinstance(condition, Tensor):
        return bool(condition)
    items = condition.value.tensor.integers
    return 0 in condition.dims or (items is not None and all(item == 1 for item in items))


def refuse(problem: str, way_out: str = "write this form of the op in a file for --load") -> NoReturn:
    """For a form that upstream would compile to a wrong result, and that has no replacement here."""
    node = current().node
    raise Refusal(f"cannot compile {node.label}: {problem}\n  way out: {way_out}", node.location)


def as_declared(result: Tensor) -> Tensor:
    """`result` with the static sizes that the model declares for the node, where only a run confirms them."""
    declared = current().node.results[0].tensor.static_shape
    if declared is None or result.is_static or result.rank != len(declared):
        return result
    for axis, size in enumerate(declared):
        check_operands(result.size(axis) == size, f"its result must have the declared sizes {list(declared)}")
    return result.reshape(*declared)


def _all_of(condition: Tensor) -> Tensor:
    condition = condition.to("i1")
    if all(dim == 1 for dim in condition.dims):
        return condition
    failures = (~condition).to("si64")
    if current().context.is_for_a_gpu and not failures.is_static:
        # IREE would copy a widening Cast into the sum's kernel, and put its result in shared memory.
        failures = pad(failures, {0: (0, 1)})
    return failures.sum() == 0
