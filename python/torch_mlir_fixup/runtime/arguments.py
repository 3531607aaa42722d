"""NumPy arrays as IREE's buffers, with no copy where that is safe."""

from __future__ import annotations

import ctypes
from collections.abc import Container, Sequence
from functools import cache
from typing import Any, NamedTuple

import iree.runtime as rt
import numpy as np
from iree.runtime.dtypes import map_dtype_to_hal_element_type

from torch_mlir_fixup.errors import RunError
from torch_mlir_fixup.facts.values import Array
from torch_mlir_fixup.runtime.device import Device, never_free
from torch_mlir_fixup.runtime.feeds import Forms

# IREE's kernels may load from an argument with instructions that need this alignment.
_ALIGNMENT = 64
# Lending costs more than copying so few bytes. A result that shares such a buffer is small, and so is copied.
MOST_COPIED_BYTES = 2**16
_MEMORY = int(rt.MemoryType.DEVICE_LOCAL | rt.MemoryType.HOST_VISIBLE)
_USAGE = int(rt.BufferUsage.DEFAULT | rt.BufferUsage.MAPPING)


class _Slot(NamedTuple):
    """A small buffer that serves from call to call."""

    view: Any
    array: Array


class Arguments:
    """The arguments of one context. Unless the module `keeps_arguments`, it gets new copies for each call."""

    def __init__(self, device: Device, keeps_arguments: bool, unaligned: Container[int] = ()) -> None:
        self._device, self._unaligned = device, unaligned
        self._may_lend = keeps_arguments and not device.is_gpu
        self._slots: dict[int, _Slot] = {}
        # If the last call had slots alone: its forms, the arrays of its slots, and IREE's list of them.
        self._forms: Forms | None = None
        self._arrays: list[Array] = []
        self._list: Any = None
        # The address and the length of each array that the module reads in place.
        self.lent: list[tuple[int, int]] = []

    def __del__(self) -> None:
        if self._device.is_lost:
            never_free((self._slots, self._list))
        # To free a lent buffer, IREE calls into Python. Only in here is a pending exception put aside.
        self._list = None

    def pass_on(self, arrays: Sequence[Array], forms: Forms) -> Any:
        """IREE's list of them, which `release` must follow."""
        if forms == self._forms:
            for own, array in zip(self._arrays, arrays):
                own[...] = array
            return self._list
        self._forms, self._list = None, rt.VmVariantList(len(arrays))
        for position, array in enumerate(arrays):
            self._list.push_ref(self._view(position, array))
        if len(self._slots) == len(arrays):
            self._forms, self._arrays = forms, [self._slots[index].array for index in range(len(arrays))]
        return self._list

    def release(self) -> None:
        if self._forms is None:
            self._list, self.lent = None, []

    def _view(self, position: int, array: Array) -> Any:
        slot = self._slots.pop(position, None)
        if slot and slot.array.shape == array.shape and slot.array.dtype == array.dtype:
            slot.array[...] = array
            self._slots[position] = slot
            return slot.view
        element_type = _element_type(array.dtype)
        if self._device.is_gpu:
            return rt.HalBufferView(self._uploaded(array), array.shape, element_type)
        is_large = array.nbytes > MOST_COPIED_BYTES
        if is_large and (lent := self._lent(position, array)) is not None:
            return rt.HalBufferView(lent, array.shape, element_type)
        # The pool reuses a buffer only for its own size, and an argument may grow in each call.
        capacity = array.nbytes | ((1 << array.nbytes.bit_length()) - 1) >> 3
        buffer = self._device.allocator.allocate_buffer(_MEMORY, _USAGE, capacity)
        view = rt.HalBufferView(buffer, array.shape, element_type)
        if array.nbytes:
            own: Array = np.ndarray(array.shape, array.dtype, view.map())
            own[...] = array
            if self._may_lend and not is_large:
                self._slots[position] = _Slot(view, own)
        return view

    def _uploaded(self, array: Array) -> Any:
        return self._device.allocator.allocate_buffer_copy(
            rt.MemoryType.DEVICE_LOCAL, rt.BufferUsage.DEFAULT, self._device.hal, _exportable(array)
        )

    def _lent(self, position: int, array: Array) -> Any:
        """None if the module cannot read the array where it lies."""
        flags = array.flags
        if not (self._may_lend and flags.writeable and flags.c_contiguous):
            return None
        address = address_of(raw := _exportable(array))
        if address % (array.itemsize if position in self._unaligned else _ALIGNMENT):
            return None
        self.lent.append((address, raw.nbytes))
        return self._device.allocator.import_host_allocation(raw, _MEMORY, _USAGE)


def _exportable(array: Array) -> Array:
    """NumPy exports no buffer of the rare float types."""
    raw = np.ascontiguousarray(array)
    return raw if raw.dtype.isbuiltin == 1 else raw.reshape(-1).view(np.uint8)


def address_of(writable: Any) -> int:
    """NumPy's own ways take several times as long."""
    return ctypes.addressof(ctypes.c_char.from_buffer(writable))


@cache
def _element_type(dtype: np.dtype[Any]) -> Any:
    if (element_type := map_dtype_to_hal_element_type(dtype)) is None:
        raise RunError(f"a module cannot take an array of {dtype}")
    return element_type
