"""IREE's devices, which all sessions share: a GPU for each driver, and a CPU for each number of threads.

A device never ends. Its end waits for its threads while it holds the GIL, which they may need, and a buffer
that is freed after its device crashes.
"""

from __future__ import annotations

import ctypes
import os
import threading
from typing import Any

import iree.runtime as rt
from iree.runtime._binding import create_hal_driver, disable_leak_checker

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.limits import POOLED_BUFFERS, POOLED_BYTES
from torch_mlir_fixup.runtime.statuses import STATUSES, gist

# The system clears each page of a new buffer, which can take a third of a call. The pool keeps freed ones.
_POOL = f"caching:*=*;{POOLED_BYTES};{POOLED_BUFFERS}"
_TO_INSTALL = {
    "vulkan": "the GPU's Vulkan driver and the loader libvulkan; Mesa's lavapipe is a driver in software",
    "cuda": "NVIDIA's driver",
    "hip": "ROCm",
}


class Device:
    def __init__(self, hal: Any, is_gpu: bool = False) -> None:
        self.hal, self.is_gpu = hal, is_gpu
        self.allocator = self.hal.allocator
        # A threaded device runs the kernels of two calls in turn, so it serves one call at a time.
        self.in_use = threading.Lock()
        # In the child of a fork, its threads are gone, and nothing that lives on it may be used or freed.
        self.is_lost = False
        never_free(self)


_devices: dict[int | str, Device] = {}
_making = threading.Lock()


def device_with(threads: int) -> Device:
    if threads not in _devices:
        with _making:
            if threads not in _devices:
                _devices[threads] = Device(_new_cpu(threads))
    return _devices[threads]


def gpu_with(driver: str) -> Device:
    """The driver's first device. Raises `FixupError` if this machine has none."""
    with _making:
        if driver not in _devices:
            _devices[driver] = Device(_new_gpu(driver), is_gpu=True)
    return _devices[driver]


def empty_pools() -> None:
    for device in list(_devices.values()):
        device.allocator.trim()


def never_free(held: object) -> None:
    """Not even when Python exits."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(held))


def _new_gpu(driver: str) -> Any:
    if driver not in rt.query_available_drivers():
        raise FixupError(f"it is compiled for {driver}, for which this build of IREE's runtime has no driver")
    try:
        return create_hal_driver(driver).create_default_device()
    except STATUSES as status:
        raise FixupError(
            f"it is compiled for {driver}, and this machine has no such device ({gist(status)}); "
            f"install {_TO_INSTALL.get(driver, 'its driver')}"
        ) from None


def _new_cpu(threads: int) -> Any:
    if threads == 1:
        return create_hal_driver("local-sync").create_default_device(allocators=[_POOL])
    # The number of threads is a flag of the whole process.
    rt.flags.parse_flags(f"--task_topology_group_count={threads}")
    try:
        return create_hal_driver("local-task").create_default_device(allocators=[_POOL])
    finally:
        rt.flags.parse_flags("--task_topology_group_count=0")


def _start_afresh() -> None:
    global _making
    _making = threading.Lock()
    for device in _devices.values():
        device.is_lost = True
    _devices.clear()


disable_leak_checker()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)
