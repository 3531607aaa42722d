"""`TensorProto`s as lazy constants. External data is mapped, never read."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np
import onnx

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.facts.dtypes import FROM_ONNX, STRING, byte_size
from torch_mlir_fixup.files import external_data_path, mapped
from torch_mlir_fixup.ir.constants import Constant, Raw


def dtype_of(number: int, owner: str) -> str:
    if number not in FROM_ONNX:
        raise FixupError(f"'{owner}' has element type {number}, which torch-mlir does not know")
    return FROM_ONNX[number]


class TensorReader:
    """`files` is external data that is in memory, by its normalised name."""

    def __init__(
        self, folder: Path, model_path: Path | None, files: Mapping[str, memoryview] | None = None
    ) -> None:
        self._folder, self._model_path, self._files = folder, model_path, files or {}
        self._mapped = cache(self._map)

    def constant(self, tensor: onnx.TensorProto, name: str) -> Constant:
        dtype, shape = dtype_of(tensor.data_type, name), tuple(tensor.dims)
        if min(shape, default=0) < 0:
            raise FixupError(f"constant '{name}' has a negative size")
        if dtype == STRING:
            if len(tensor.string_data) != math.prod(shape):
                raise FixupError(f"constant '{name}' does not hold the strings that its shape needs")
            return Constant(dtype, shape, lambda: None, name, tuple(tensor.string_data))
        size = byte_size(dtype, shape)
        external = self._external(tensor, name, size) if tensor.data_location == tensor.EXTERNAL else None

        def read() -> Raw:
            raw = _inline(tensor, name) if external is None else external
            if len(raw) != size:
                raise FixupError(f"constant '{name}' holds {len(raw)} bytes, but its shape needs {size}")
            return raw

        return Constant(dtype, shape, read, name)

    def dense(self, sparse: onnx.SparseTensorProto) -> onnx.TensorProto:
        name = sparse.values.name
        values, indices = (self.constant(part, name).array() for part in (sparse.values, sparse.indices))
        if values is None or indices is None or math.prod(sparse.dims) * values.itemsize >= 2**31:
            raise FixupError(f"sparse constant '{name}' is too large, or of a rare type: store it dense")
        try:
            array = np.zeros(tuple(sparse.dims), values.dtype)
            flat = array.reshape(-1)
            # This also rejects a negative index, which plain indexing would count from the end.
            rows, shape = (indices[None], flat.shape) if indices.ndim == 1 else (indices.T, array.shape)
            flat[np.ravel_multi_index(tuple(rows), shape)] = values
        except (ValueError, IndexError, TypeError):
            raise FixupError(f"sparse constant '{name}' has indices that do not fit its shape") from None
        return onnx.numpy_helper.from_array(array, name)

    def _external(self, tensor: onnx.TensorProto, name: str, size: int) -> Raw:
        entries = {entry.key: entry.value for entry in tensor.external_data}
        location, offset = entries.get("location", ""), entries.get("offset", "0")
        if not offset.isdecimal() or "\0" in location:
            raise FixupError(f"constant '{name}' has a malformed reference to external data")
        raw = self._mapped(location)[int(offset) : int(offset) + size]
        if len(raw) != size:
            raise FixupError(
                f"external data file '{location}' is truncated: it ends inside constant '{name}'"
            )
        # MLIR wants the elements aligned, which the writer of the file need not have done.
        return bytes(raw) if int(offset) % 8 else raw

    def _map(self, location: str) -> memoryview:
        if (held := self._files.get(os.path.normpath(location))) is not None:
            return held
        path = external_data_path(self._folder, location, self._model_path)
        try:
            with path.open("rb") as file:
                return mapped(file)
        except OSError as error:
            raise FixupError(f"cannot read external data file {path}: {error.strerror}") from None


def _inline(tensor: onnx.TensorProto, name: str) -> bytes:
    if tensor.HasField("raw_data"):
        return tensor.raw_data
    try:
        return onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor)).raw_data
    except ValueError:
        raise FixupError(f"constant '{name}' does not hold the elements that its shape needs") from None
