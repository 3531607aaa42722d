"""NumPy arrays as IREE's buffers, with no copy where that is safe."""

from __future__ import annotations

from collections.abc import Container
from functools import cache
from typing import Any, NamedTuple

import iree.runtime as rt
import numpy as np
from iree.runtime.dtypes import map_dtype_to_hal_element_type

from torch_mlir_fixup.errors import RunError
from torch_mlir_fixup.facts.values import Array
from torch_mlir_fixup.runtime.device import Device, never_free

# IREE's kernels may load from an argument with instructions that need this alignment.
_ALIGNMENT = 64
# Lending costs more than copying so few bytes. A result that shares such a buffer is small, and so is copied.
MOST_COPIED_BYTES = 2**15
_MEMORY = int(rt.MemoryType.DEVICE_LOCAL | rt.MemoryType.HOST_VISIBLE)
_USAGE = int(rt.BufferUsage.DEFAULT | rt.BufferUsage.MAPPING)
_BYTES = np.dtype(np.uint8)


class _Slot(NamedTuple):
    """A small buffer that serves from call to call."""

    view: Any
    array: Array


class Arguments:
    """The arguments of one context. Unless the module `keeps_arguments`, it gets new copies for each call."""

    def __init__(self, device: Device, keeps_arguments: bool, unaligned: Container[int] = ()) -> None:
        self._device, self._may_lend, self._unaligned = (
            device,
            keeps_arguments and not device.is_gpu,
            unaligned,
        )
        self._slots: dict[int, _Slot] = {}
        self._list: Any = None
        self.lent: list[Array] = []

    def __del__(self) -> None:
        if self._device.is_lost:
            never_free((self._slots, self._list))
        # To free a lent buffer, IREE calls into Python. Only in here is a pending exception put aside.
        self._list = None

    def pass_on(self, arrays: list[Array]) -> Any:
        """IREE's list of them, which `release` must follow."""
        if self._list is not None and self._refill(arrays):
            return self._list
        self._list = rt.VmVariantList(len(arrays))
        for position, array in enumerate(arrays):
            self._list.push_ref(self._view(position, array))
        return self._list

    def release(self, count: int) -> None:
        """A list of slots alone stays for the next call."""
        if len(self._slots) < count:
            self._list, self.lent = None, []

    def _refill(self, arrays: list[Array]) -> bool:
        for position, array in enumerate(arrays):
            own = self._slots[position].array
            if own.shape != array.shape or own.dtype != array.dtype:
                return False
            own[...] = array
        return True

    def _view(self, position: int, array: Array) -> Any:
        slot = self._slots.pop(position, None)
        if slot and slot.array.shape == array.shape and slot.array.dtype == array.dtype:
            slot.array[...] = array
            self._slots[position] = slot
            return slot.view
        allocator, element_type = self._device.allocator, _element_type(array.dtype)
        # NumPy exports no buffer of the rare float types.
        raw = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        if self._device.is_gpu:
            buffer = allocator.allocate_buffer_copy(
                rt.MemoryType.DEVICE_LOCAL, rt.BufferUsage.DEFAULT, self._device.hal, raw
            )
        elif self._may_lend and _can_be_lent(
            raw, array.itemsize if position in self._unaligned else _ALIGNMENT
        ):
            buffer = allocator.import_host_allocation(raw, _MEMORY, _USAGE)
            self.lent.append(raw)
        else:
            buffer = allocator.allocate_buffer_copy(_MEMORY, _USAGE, self._device.hal, raw)
        view = rt.HalBufferView(buffer, array.shape, element_type)
        if self._may_lend and 0 < raw.nbytes <= MOST_COPIED_BYTES:
            mapped = view.map().asarray([raw.nbytes], _BYTES).view(array.dtype).reshape(array.shape)
            self._slots[position] = _Slot(view, mapped)
        return view


def address_of(array: Array) -> int:
    """`array.ctypes` is slower, and imports a module, which fails while Python exits."""
    address: int = array.__array_interface__["data"][0]
    return address


def _can_be_lent(raw: Array, alignment: int) -> bool:
    return raw.nbytes > MOST_COPIED_BYTES and raw.flags.writeable and address_of(raw) % alignment == 0


@cache
def _element_type(dtype: np.dtype[Any]) -> Any:
    if (element_type := map_dtype_to_hal_element_type(dtype)) is None:
        raise RunError(f"a module cannot take an array of {dtype}")
    return element_type
