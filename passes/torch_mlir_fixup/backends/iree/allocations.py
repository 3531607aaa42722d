"""Has the host allocate a module's buffers, in place of the device's queue.

An op in a queue costs a fence and, with threads, a round trip. The threaded driver also passes over the
session's pool, and maps each buffer of over 64 MB anew, so that every page of it faults in every call.
A buffer is freed with its last reference, and commands hold one until they have run.
"""

from __future__ import annotations

from typing import Any

from iree.compiler import ir
from iree.compiler.dialects import hal, util

from torch_mlir_fixup.backends.iree.host_code import constant, is_made_by, make, no_flags, wait_for


def allocate_on_host(module: Any, rounds_up: bool) -> None:
    """`module` is IREE's, after its phase `hal`."""
    # A wait for no fence folds to success, and the VM rejects a check of that. The status tells only
    # of a time limit, and there is none: a wait that fails ends the call itself.
    for op in ir.get_ops_of_type(module, util.StatusCheckOkOp):
        if is_made_by(op.operands[0], "hal.fence.await"):
            op.erase()
    for op in ir.get_ops_of_type(module, hal.DeviceQueueDeallocaOp):
        with ir.InsertionPoint(op), op.location:
            _pass_fence_on(op.operation)
        op.erase()
    for op in ir.get_ops_of_type(module, hal.DeviceQueueAllocaOp):
        with ir.InsertionPoint(op), op.location:
            _allocate(op.operation, rounds_up)
            _pass_fence_on(op.operation)
        op.erase()


def _allocate(op: Any, rounds_up: bool) -> None:
    device, queues, earlier_work, *_, memory, usage, size = op.operands
    # The host would otherwise run ahead, and hold the buffers of all iterations of a loop at once.
    wait_for(earlier_work)
    size = _rounded(size) if rounds_up else size
    allocator = make("hal.device.allocator", "!hal.allocator", device)
    buffer = make("hal.allocator.allocate", "!hal.buffer", allocator, queues, memory, usage, size)
    op.result.replace_all_uses_with(buffer)


def _rounded(size: Any) -> Any:
    """Up by at most a quarter. A pool reuses a buffer only for its own size, and a cache grows each call."""
    if is_made_by(size, "arith.constant"):
        return size
    wide = make("arith.index_castui", "i64", size)
    unused_bits = make("math.ctlz", "i64", make("arith.ori", "i64", wide, constant(1, "i64")))
    low_bits = make("arith.shrui", "i64", constant(2**61 - 1, "i64"), unused_bits)
    return make("arith.index_castui", "index", make("arith.ori", "i64", wide, low_bits))


def _pass_fence_on(op: Any) -> None:
    """Whatever waited for `op` waits for what `op` waited for."""
    device, queues, wait, signal = list(op.operands)[:4]
    if is_made_by(signal, "hal.fence.create") and signal.owner.operation.block == op.block:
        signal.replace_all_uses_with(wait)
    elif not is_made_by(signal, "util.null"):
        # The caller holds that fence.
        ir.Operation.create("hal.device.queue.barrier", [], [device, queues, wait, signal], no_flags())
