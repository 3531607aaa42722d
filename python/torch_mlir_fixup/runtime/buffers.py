"""NumPy arrays as IREE's buffers and back, with no copy where that is safe."""

from __future__ import annotations

from functools import cache
from typing import Any

import iree.runtime as rt
import numpy as np
from iree.runtime.dtypes import map_dtype_to_hal_element_type

from torch_mlir_fixup.errors import RunError
from torch_mlir_fixup.facts.values import Array
from torch_mlir_fixup.runtime.device import Device

# Kernels may load from an argument with instructions that need this alignment.
_ALIGNMENT = 64
# Lending costs more than copying so few bytes.
_FEWEST_LENT_BYTES = 4096
_MEMORY = rt.MemoryType.DEVICE_LOCAL | rt.MemoryType.HOST_VISIBLE
_USAGE = rt.BufferUsage.DEFAULT | rt.BufferUsage.MAPPING


class Arguments:
    """The arguments of one call. It must live as long as the call, and as long as its results are read."""

    def __init__(self, device: Device, arrays: list[Array]) -> None:
        self._device = device
        self._lent: list[tuple[Array, Any]] = []
        self.list: Any = rt.VmVariantList(len(arrays))
        for array in arrays:
            self.list.push_ref(self._view(array))

    def __del__(self) -> None:
        # A buffer that is freed after its device hangs or crashes, and a failed call replaces the device.
        self.list, self._lent = None, []

    def _view(self, array: Array) -> Any:
        allocator, element_type = self._device.hal.allocator, _element_type(array.dtype)
        # NumPy exports no buffer of the rare float types.
        raw = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        if raw.nbytes >= _FEWEST_LENT_BYTES and raw.flags.writeable and _address(raw) % _ALIGNMENT == 0:
            buffer = allocator.import_host_allocation(raw, _MEMORY, _USAGE)
            self._lent.append((raw, buffer))
        else:
            buffer = allocator.allocate_buffer_copy(_MEMORY, _USAGE, self._device.hal, raw)
        return rt.HalBufferView(buffer, array.shape, element_type)

    def results(self, returned: Any) -> list[Array]:
        """IREE may return an argument, or one buffer twice. The caller may write to each result alone."""
        views = [returned.get_as_object(index, rt.HalBufferView) for index in range(len(returned))]
        arrays = [_array(view, self._device) for view in views]
        spans = [(_address(raw), raw.nbytes, -1) for raw, _ in self._lent]
        spans += [(_address(array), array.nbytes, index) for index, array in enumerate(arrays) if array.size]
        end_so_far, owner = 0, -1
        for start, length, index in sorted(spans):
            if start < end_so_far:
                for shared in {index, owner} - {-1}:
                    arrays[shared] = arrays[shared].copy()
            if start + length > end_so_far:
                end_so_far, owner = start + length, index
        return arrays


def _address(array: Array) -> int:
    return int(array.ctypes.data)


@cache
def _element_type(dtype: np.dtype[Any]) -> Any:
    if (element_type := map_dtype_to_hal_element_type(dtype)) is None:
        raise RunError(f"a module cannot take an array of {dtype}")
    return element_type


class _Memory:
    """The bytes of a result. Under the threaded driver, it crashes to free them after their device."""

    def __init__(self, view: Any, device: Device) -> None:
        self._bytes, self._device = view.map().asarray([view.byte_length], np.dtype(np.uint8)), device
        self.__array_interface__ = self._bytes.__array_interface__

    def __del__(self) -> None:
        self._bytes = None


def _array(view: Any, device: Device) -> Array:
    dtype = np.dtype(rt.HalElementType.map_to_dtype(view.element_type))
    # An empty buffer cannot be mapped.
    if 0 in view.shape:
        return np.zeros(view.shape, dtype)
    array: Array = np.asarray(_Memory(view, device)).view(dtype).reshape(view.shape)
    return array
