"""IREE's buffers as NumPy arrays that share no memory, and hold no more of it than they need.

IREE puts the results of a call into one allocation. A small result is copied out of it. A large one stays,
and once it has outlived a few calls, the pages of its dropped neighbours go back to the system.
"""

from __future__ import annotations

import ctypes
import mmap
import weakref
from collections import deque
from functools import cache
from typing import Any

import iree.runtime as rt
import numpy as np

from torch_mlir_fixup.facts.values import Array
from torch_mlir_fixup.runtime.arguments import MOST_COPIED_BYTES, address_of
from torch_mlir_fixup.runtime.device import Device, empty_pools, never_free

# A loop such as `y = run(...)[0]` holds a result during the next call. Its allocation is then reused whole.
_RECENT_CALLS = 2
_BYTES = np.dtype(np.uint8)


class Results:
    """Hands out the results of one module."""

    def __init__(self) -> None:
        self._recent: deque[weakref.ref[_Allocation]] = deque()

    def __del__(self) -> None:
        self._age(0)

    def arrays(self, returned: Any, device: Device, lent: list[Array]) -> list[Array]:
        views = [returned.get_as_object(index, rt.HalBufferView) for index in range(len(returned))]
        if device.is_gpu:
            return [_typed(_fetched(view, device), view) for view in views]
        arrays: list[Array] = []
        large: dict[int, Array] = {}
        for index, view in enumerate(views):
            arrays.append(array := _mapped(view))
            if array.nbytes > MOST_COPIED_BYTES:
                large[index] = array.reshape(-1).view(_BYTES)
            else:
                arrays[index] = array.copy()
        if large:
            allocation, shared = _Allocation(device), _overlapping(large, lent)
            for index, raw in large.items():
                own = raw.copy() if index in shared else np.asarray(_Share(raw, allocation))
                arrays[index] = own.view(arrays[index].dtype).reshape(arrays[index].shape)
            self._recent.append(weakref.ref(allocation))
        if self._recent:
            self._age(_RECENT_CALLS if large else 0)
        return arrays

    def _age(self, spared: int) -> None:
        try:
            while len(self._recent) > spared:
                if allocation := self._recent.popleft()():
                    allocation.shrink()
        except IndexError:
            # Another thread has taken the last.
            return


class _Allocation:
    """The results of one call that were not copied. It lives as long as any of them."""

    def __init__(self, device: Device) -> None:
        self.device, self._is_old = device, False
        self._dropped: deque[Array] = deque()

    def __del__(self) -> None:
        if self.device.is_lost:
            never_free(self._dropped)
        elif self._is_old:
            # No call may follow that would reuse it, or empty the pool.
            self._dropped.clear()
            empty_pools()

    def drop(self, raw: Array) -> None:
        if self._is_old:
            _discard_pages(raw)
        self._dropped.append(raw)

    def shrink(self) -> None:
        self._is_old = True
        for raw in self._dropped.copy():
            _discard_pages(raw)


class _Share:
    """What an array that is not copied has for its base."""

    def __init__(self, raw: Array, allocation: _Allocation) -> None:
        self._raw, self._allocation = raw, allocation
        self.__array_interface__ = raw.__array_interface__

    def __del__(self) -> None:
        self._allocation.drop(self.__dict__.pop("_raw"))


def _mapped(view: Any) -> Array:
    shape, dtype = view.shape, _dtype(view.element_type)
    # An empty buffer cannot be mapped, and IREE makes no array of the rare float types.
    if 0 in shape:
        return np.zeros(shape, dtype)
    if dtype.kind not in "biuf":
        return _typed(view.map().asarray([view.byte_length], _BYTES), view)
    array: Array = view.map().asarray(shape, dtype)
    return array


def _fetched(view: Any, device: Device) -> Array:
    """Through a buffer that both sides see. IREE's own `to_host` fails on Vulkan."""
    if not view.byte_length:
        return np.zeros(0, _BYTES)
    source = view.get_buffer()
    staging = device.allocator.allocate_buffer(
        int(rt.MemoryType.HOST_LOCAL | rt.MemoryType.DEVICE_VISIBLE),
        int(rt.BufferUsage.TRANSFER_TARGET | rt.BufferUsage.MAPPING_SCOPED),
        source.byte_length(),
    )
    semaphore = device.hal.create_semaphore(0)
    copied = rt.HalFence.create_at(semaphore, 1)
    device.hal.queue_copy(source, staging, rt.HalFence.create_at(semaphore, 0), copied)
    copied.wait()
    return np.array(staging.map().asarray([view.byte_length], _BYTES))


def _typed(raw: Array, view: Any) -> Array:
    return raw.view(_dtype(view.element_type)).reshape(view.shape)


@cache
def _dtype(element_type: Any) -> np.dtype[Any]:
    dtype: np.dtype[Any] = np.dtype(rt.HalElementType.map_to_dtype(element_type))
    return dtype


def _overlapping(results: dict[int, Array], lent: list[Array]) -> set[int]:
    """IREE may return an argument, or one buffer twice. The caller may write to each result alone."""
    spans = [(address_of(raw), raw.nbytes, -1) for raw in lent]
    spans += [(address_of(raw), raw.nbytes, index) for index, raw in results.items()]
    shared: set[int] = set()
    end_so_far, owner = 0, -1
    for start, length, index in sorted(spans):
        if start < end_so_far:
            shared |= {index, owner}
        if start + length > end_so_far:
            end_so_far, owner = start + length, index
    return shared


def _discard_pages(raw: Array) -> None:
    if not hasattr(mmap, "MADV_DONTNEED"):
        return
    address = address_of(raw)
    skipped = -address % mmap.PAGESIZE
    length = max(raw.nbytes - skipped, 0) // mmap.PAGESIZE * mmap.PAGESIZE
    start = ctypes.c_void_p(address + skipped)
    _c_library().madvise(start, ctypes.c_size_t(length), mmap.MADV_DONTNEED)


@cache
def _c_library() -> ctypes.CDLL:
    return ctypes.CDLL(None)
