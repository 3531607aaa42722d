"""`OrtValue`: a tensor in the CPU's memory."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.facts.dtypes import FROM_NUMPY, FROM_ONNX, TO_NUMPY, TO_ONNX
from torch_mlir_fixup.facts.values import Array
from torch_mlir_fixup.runtime.errors import caught_as

_SPELLINGS = {"float32": "float", "float64": "double", "object": "string"}


class OrtValue:
    """It shares the memory of the array that it is made from. A result may also be a sequence."""

    def __init__(self, content: Any) -> None:
        self._content = content

    @classmethod
    def ortvalue_from_numpy(cls, numpy_obj: Array, device_type: str = "cpu", device_id: int = 0) -> OrtValue:
        require_cpu(device_type)
        return cls(np.asarray(numpy_obj, order="C"))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls, shape: Sequence[int], element_type: Any, device_type: str = "cpu", device_id: int = 0
    ) -> OrtValue:
        return cls.ortvalue_from_numpy(np.zeros(shape, _dtype_of(element_type)), device_type)

    def numpy(self) -> Any:
        return self._content

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self._content, dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> Any:
        return self._content.__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self._content.__dlpack_device__()

    def update_inplace(self, data: Any) -> None:
        np.copyto(self._content, np.reshape(data, self._content.shape), casting="no")

    def shape(self) -> list[int]:
        return list(self._content.shape)

    def data_ptr(self) -> int:
        return int(self._content.ctypes.data)

    def data_type(self) -> str:
        name = self._content.dtype.name
        return f"tensor({_SPELLINGS.get(name, name)})"

    def element_type(self) -> int:
        return TO_ONNX[FROM_NUMPY[self._content.dtype.name]]

    def device_name(self) -> str:
        return "cpu"

    def has_value(self) -> bool:
        return self._content is not None

    def is_tensor(self) -> bool:
        return isinstance(self._content, np.ndarray)

    def is_tensor_sequence(self) -> bool:
        return isinstance(self._content, list)


def content_of(value: Any) -> Any:
    """The array in an `OrtValue`, ours or onnxruntime's. Anything else is itself."""
    if type(value) is np.ndarray:
        return value
    return value.numpy() if hasattr(value, "data_ptr") and hasattr(value, "is_tensor") else value


def array_at(address: int, shape: Sequence[int], element_type: Any) -> Array:
    """Memory that the program owns, and must keep alive."""
    dtype = _dtype_of(element_type)
    if not (length := math.prod(shape) * dtype.itemsize):
        return np.zeros(shape, dtype)
    if not address:
        raise caught_as(FixupError("a bound buffer has the address 0"), "RuntimeError")
    memory: Any = (ctypes.c_char * length).from_address(address)
    return np.frombuffer(memory, dtype).reshape(shape)


def require_cpu(device_type: str) -> None:
    if device_type.lower() != "cpu":
        raise caught_as(
            FixupError(f"a session has its data on the CPU, not on '{device_type}'"), "RuntimeError"
        )


def _dtype_of(element_type: Any) -> np.dtype[Any]:
    """It is a type of NumPy's, or a number of ONNX's."""
    if isinstance(element_type, int):
        if FROM_ONNX.get(element_type) not in TO_NUMPY:
            raise caught_as(FixupError(f"NumPy lacks ONNX's element type {element_type}"), "RuntimeError")
        element_type = TO_NUMPY[FROM_ONNX[element_type]]
    dtype: np.dtype[Any] = np.dtype(element_type)
    return dtype
