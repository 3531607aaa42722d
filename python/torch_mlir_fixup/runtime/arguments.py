"""NumPy arrays as IREE's buffers, with no copy where that is safe."""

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
    """The arguments of one call. Unless the caller `may_lend` its arrays, the module gets copies."""

    def __init__(self, device: Device, arrays: list[Array], may_lend: bool) -> None:
        self._device, self._may_lend = device, may_lend
        self.lent: list[Array] = []
        self.list: Any = rt.VmVariantList(len(arrays))
        for array in arrays:
            self.list.push_ref(self._view(array))

    def __del__(self) -> None:
        # To free a lent buffer, IREE calls into Python. Only in here is a pending exception put aside.
        self.list = None

    def _view(self, array: Array) -> Any:
        allocator, element_type = self._device.allocator, _element_type(array.dtype)
        # NumPy exports no buffer of the rare float types.
        raw = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        if self._device.is_gpu:
            buffer = allocator.allocate_buffer_copy(
                rt.MemoryType.DEVICE_LOCAL, rt.BufferUsage.DEFAULT, self._device.hal, raw
            )
        elif self._may_lend and _can_be_lent(raw):
            buffer = allocator.import_host_allocation(raw, _MEMORY, _USAGE)
            self.lent.append(raw)
        else:
            buffer = allocator.allocate_buffer_copy(_MEMORY, _USAGE, self._device.hal, raw)
        return rt.HalBufferView(buffer, array.shape, element_type)


def _can_be_lent(raw: Array) -> bool:
    return raw.nbytes >= _FEWEST_LENT_BYTES and raw.flags.writeable and raw.ctypes.data % _ALIGNMENT == 0


@cache
def _element_type(dtype: np.dtype[Any]) -> Any:
    if (element_type := map_dtype_to_hal_element_type(dtype)) is None:
        raise RunError(f"a module cannot take an array of {dtype}")
    return element_type
