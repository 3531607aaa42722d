"""IREE's buffers as NumPy arrays that share no memory, and hold no more of it than they need.

IREE puts the results of a call into one allocation. A small result is copied out of it. A large one stays,
and once it has outlived a few calls, the pages of its dropped neighbours go back to the system.
"""

from __future__ import annotations

import ctypes
import mmap
import weakref
from collections import deque
from functools import cache, lru_cache
from typing import Any

import iree.runtime as rt
import numpy as np

from torch_mlir_fixup.facts.values import Array
from torch_mlir_fixup.runtime.arguments import MOST_COPIED_BYTES, address_of
from torch_mlir_fixup.runtime.device import Device, empty_pools, never_free

# A loop such as `y = run(...)[0]` holds a result during the next call. Its allocation is then reused whole.
_RECENT_CALLS = 2
_VIEW = rt.HalBufferView
# An address and a length.
Span = tuple[int, int]


class Results:
    """Hands out the results of one module."""

    def __init__(self) -> None:
        self._recent: deque[weakref.ref[_Allocation]] = deque()
        self._dtypes: list[np.dtype[Any]] | None = None

    def __del__(self) -> None:
        self._age(0)

    def arrays(self, returned: Any, device: Device, lent: list[Span]) -> list[Array]:
        arrays: list[Array] = []
        allocation = None
        if self._dtypes is None:
            views = [returned.get_as_object(index, _VIEW) for index in range(len(returned))]
            self._dtypes = [np.dtype(rt.HalElementType.map_to_dtype(view.element_type)) for view in views]
        for index, dtype in enumerate(self._dtypes):
            view = returned.get_as_object(index, _VIEW)
            shape, length = view.shape, view.byte_length
            if not length:
                # An empty buffer cannot be mapped.
                arrays.append(np.zeros(shape, dtype))
            elif device.is_gpu:
                arrays.append(np.ndarray(shape, dtype, _fetched(view, device)).copy())
            elif length <= MOST_COPIED_BYTES:
                # NumPy's own copy takes half as long again.
                arrays.append(np.ndarray(shape, dtype, bytearray(view.map())))
            else:
                allocation = allocation or _Allocation(device)
                arrays.append(np.ndarray(shape, dtype, allocation.share(index, view.map(), length)))
        if allocation:
            for index in allocation.overlapping(lent):
                arrays[index] = arrays[index].copy()
            self._recent.append(weakref.ref(allocation))
        if self._recent:
            self._age(_RECENT_CALLS if allocation else 0)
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
        self._device, self._is_old = device, False
        self._mappings: list[Any] = []
        # For each result: its address, its length, its index, and what its array has for a base.
        self._shares: list[tuple[int, int, int, weakref.ref[Any]]] = []

    def __del__(self) -> None:
        if self._device.is_lost:
            never_free(self._mappings)
        elif self._is_old:
            # No call may follow that would reuse it, or empty the pool.
            self._mappings.clear()
            empty_pools()

    def share(self, index: int, mapping: Any, length: int) -> Any:
        address = address_of(mapping)
        share = _bytes_type(length).from_address(address)
        share.allocation = self
        self._mappings.append(mapping)
        self._shares.append((address, length, index, weakref.ref(share)))
        return share

    def overlapping(self, lent: list[Span]) -> set[int]:
        """IREE may return an argument, or one buffer twice. The caller may write to each result alone."""
        shared: set[int] = set()
        end_so_far, owner = 0, -1
        spans = [share[:3] for share in self._shares] + [(*span, -1) for span in lent]
        for start, length, index in sorted(spans):
            if start < end_so_far:
                shared |= {index, owner}
            if start + length > end_so_far:
                end_so_far, owner = start + length, index
        if shared := shared - {-1}:
            # Their pages may be another's, so they are never discarded.
            self._shares = [share for share in self._shares if share[2] not in shared]
        return shared

    def shrink(self) -> None:
        self._is_old = True
        for address, length, _, reference in self._shares:
            if (share := reference()) is None:
                _discard_pages(address, length)
            else:
                # It runs while the share still holds this allocation.
                weakref.finalize(share, _discard_pages, address, length).atexit = False


@lru_cache(maxsize=256)
def _bytes_type(length: int) -> Any:
    return ctypes.c_char * length


def _fetched(view: Any, device: Device) -> Any:
    """Through a buffer that both sides see. IREE's own `to_host` fails on Vulkan."""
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
    return staging.map()


def _discard_pages(address: int, length: int) -> None:
    if not hasattr(mmap, "MADV_DONTNEED"):
        return
    skipped = -address % mmap.PAGESIZE
    whole = max(length - skipped, 0) // mmap.PAGESIZE * mmap.PAGESIZE
    _c_library().madvise(ctypes.c_void_p(address + skipped), ctypes.c_size_t(whole), mmap.MADV_DONTNEED)


@cache
def _c_library() -> ctypes.CDLL:
    return ctypes.CDLL(None)
