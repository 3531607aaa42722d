"""The CPU as a device of IREE's, with one thread or several."""

from __future__ import annotations

import threading
from typing import Any

import iree.runtime as rt
from iree.runtime._binding import create_hal_driver

from torch_mlir_fixup.limits import POOLED_BUFFERS, POOLED_BYTES

# The number of threads is a flag of the whole process.
_FLAGS_LOCK = threading.Lock()
# The system clears each page of a new buffer, which can take a third of a call. The pool keeps freed ones.
_POOL = f"caching:*=*;{POOLED_BYTES};{POOLED_BUFFERS}"


class Device:
    """It ends before the `module` that runs on it.

    Otherwise a thread that lags behind a call is the last to hold the module's bytes. It needs the GIL to
    free them, and the end of the device holds the GIL while it waits for that thread.
    """

    def __init__(self, threads: int, module: Any) -> None:
        self._module = module
        self.hal = _new_device(threads)

    def __del__(self) -> None:
        self.hal = None


def _new_device(threads: int) -> Any:
    if threads == 1:
        return create_hal_driver("local-sync").create_default_device(allocators=[_POOL])
    with _FLAGS_LOCK:
        rt.flags.parse_flags(f"--task_topology_group_count={threads}")
        try:
            return create_hal_driver("local-task").create_default_device(allocators=[_POOL])
        finally:
            rt.flags.parse_flags("--task_topology_group_count=0")
