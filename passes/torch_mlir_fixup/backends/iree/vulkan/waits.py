"""Has the host wait for the fence of an op before it puts the op in a queue.

IREE's Vulkan driver sets aside each op whose fence is not yet reached. Whichever thread then sees the fence
reached wakes the queue: it takes the next number, and signals a timeline semaphore with it, under no lock. If
two threads overtake each other, the semaphore goes back, which Vulkan forbids, and Mesa reports the device
as lost. An op whose fence is reached goes straight to the device, and wakes nobody.
"""

from __future__ import annotations

from typing import Any

from iree.compiler import ir

from torch_mlir_fixup.backends.iree.allocations import allocate_on_host
from torch_mlir_fixup.backends.iree.host_code import QUEUED, fences_in, host_ops, wait_for


def wait_on_host(module: Any) -> None:
    """`module` is IREE's, after its phase `hal`."""
    # A wait is a round trip to the device, and most queued ops only allocate or free.
    allocate_on_host(module, rounds_up=False)
    for op in host_ops(module):
        if op.name.startswith(QUEUED) and (fences := fences_in(op.operands)):
            with ir.InsertionPoint(op), op.location:
                wait_for(fences[0])
