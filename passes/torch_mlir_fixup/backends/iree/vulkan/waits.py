"""Has the host wait for the fence of an op before it puts the op in a queue.

IREE's Vulkan driver sets aside each op whose fence is not yet reached. Whichever thread then sees the fence
reached wakes the queue: it takes the next number, and signals a timeline semaphore with it, under no lock. If
two threads overtake each other, the semaphore goes back, which Vulkan forbids, and Mesa reports the device
as lost. An op whose fence is reached goes straight to the device, and wakes nobody.

A wait is a round trip to the device, and most queued ops only allocate or free. So the host does that itself,
from the same pool. A buffer is then freed with its last reference, and commands hold one until they have run.
"""

from __future__ import annotations

from typing import Any

from iree.compiler import ir

from torch_mlir_fixup.backends.iree.vulkan.host import first_fence, host_ops, make

_ALLOCATE, _FREE = "hal.device.queue.alloca", "hal.device.queue.dealloca"
# The first fence of each is the one that it waits for.
_QUEUED = ("hal.device.queue.", "io_parameters.")


def wait_on_host(module: Any) -> None:
    """`module` is IREE's, after its phase `hal`."""
    for op in host_ops(module):
        if op.name in (_ALLOCATE, _FREE):
            with ir.InsertionPoint(op), op.location:
                _pass_fence_on(op)
                if op.name == _ALLOCATE:
                    _allocate(op)
            op.erase()
        elif op.name == "util.status.check_ok" and _is_made_by(op.operands[0], "hal.fence.await"):
            # A wait for no fence folds to success, and the VM rejects a check of that. The status tells only
            # of a time limit, and there is none: a wait that fails ends the call itself.
            op.erase()
    for op in host_ops(module):
        if op.name.startswith(_QUEUED) and (fence := first_fence(op.operands)):
            with ir.InsertionPoint(op), op.location:
                _wait(fence)


def _allocate(op: Any) -> None:
    device, queues, *_, memory, usage, size = op.operands
    allocator = make("hal.device.allocator", "!hal.allocator", device)
    buffer = make("hal.allocator.allocate", "!hal.buffer", allocator, queues, memory, usage, size)
    op.result.replace_all_uses_with(buffer)


def _pass_fence_on(op: Any) -> None:
    """Whatever waited for `op` waits for what `op` waited for."""
    device, queues, wait, signal = list(op.operands)[:4]
    if _is_made_by(signal, "hal.fence.create") and signal.owner.operation.block == op.block:
        signal.replace_all_uses_with(wait)
    elif not _is_made_by(signal, "util.null"):
        # The caller holds that fence.
        ir.Operation.create("hal.device.queue.barrier", [], [device, queues, wait, signal], _no_flags())


def _wait(fence: Any) -> None:
    if not _is_made_by(fence, "util.null"):
        forever = make("arith.constant", "i32", value=ir.Attribute.parse("-1 : i32"))
        make("hal.fence.await", "i32", forever, fence, **_no_flags())


def _no_flags() -> dict[str, Any]:
    return {"flags": ir.Attribute.parse("0 : i64")}


def _is_made_by(value: Any, name: str) -> bool:
    return isinstance(value, ir.OpResult) and value.owner.name == name
