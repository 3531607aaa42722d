"""The model of a session: what it declares, what it holds, and edited copies of it."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import tempfile
import time
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from torch_mlir_fixup.compiler.cache import Entry
from torch_mlir_fixup.compiler.cache_keys import digest, key_of
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.files import external_data_path, mapped
from torch_mlir_fixup.frontends.given import Given
from torch_mlir_fixup.runtime.description import Description

if TYPE_CHECKING:
    from torch_mlir_fixup.onnx_io.tensors import TensorReader

_DECLARED, _DATA_FILES = "declared.json", "data_files.json"
_MOST_BYTES_IN_MEMORY = 2**24


class SessionModel:
    """What it declares comes from the cache too, so that a start from there never parses the model."""

    def __init__(self, given: Given, data_dir: Path) -> None:
        self.given, self.data_dir, self._opened_at = given, data_dir, time.time_ns()

    @cached_property
    def _digest(self) -> str:
        try:
            return digest(self.given.content)
        except OSError as error:
            raise FixupError(f"cannot read {self.given.name}: {error.strerror}") from None

    @property
    def declared(self) -> Description:
        """Empty unless it is ONNX, which alone has defaults, sequences and external data."""
        return self._outline[0]

    @property
    def data_files(self) -> list[str]:
        return self._outline[1]

    @cached_property
    def _outline(self) -> tuple[Description, list[str]]:
        if not self.given.is_onnx:
            return Description([], []), []
        entry = Entry(key_of(self._digest, self.given.suffix.startswith(".onnxt")))
        with contextlib.suppress(OSError):
            if folder := entry.find():
                declared = Description.from_json((folder / _DECLARED).read_text())
                return declared, json.loads((folder / _DATA_FILES).read_text())
        from torch_mlir_fixup.onnx_io.loading import external_files
        from torch_mlir_fixup.onnx_io.signature import declared_by

        proto = self.parsed()
        declared, names = declared_by(proto), external_files(proto)
        if not self._is_newer(self.given.content):
            files = {_DECLARED: declared.to_json().encode(), _DATA_FILES: json.dumps(names).encode()}
            entry.store(files, warns=False)
        return declared, names

    def digests(self) -> list[str]:
        """Raises `OSError` if a file of external data cannot be read."""
        return [self._digest, *(digest(self._data(name)) for name in self.data_files)]

    def has_changed(self) -> bool:
        """Whether what was compiled may be another model than the one that has these digests."""
        on_disk = [name for name in self.data_files if os.path.normpath(name) not in self.given.files]
        return any(map(self._is_newer, [self.given.content, *(self.data_dir / name for name in on_disk)]))

    def _is_newer(self, content: object) -> bool:
        try:
            return isinstance(content, Path) and content.stat().st_ctime_ns > self._opened_at
        except OSError:
            return True

    def _data(self, name: str) -> Path | memoryview:
        held = self.given.files.get(os.path.normpath(name))
        return external_data_path(self.data_dir, name, self.given.path) if held is None else held

    def parsed(self) -> Any:
        """A new `ModelProto`."""
        from torch_mlir_fixup.onnx_io.loading import parse_model

        return parse_model(self.given.read(), self.given.name, self.given.suffix)

    def reader(self) -> TensorReader:
        from torch_mlir_fixup.onnx_io.tensors import TensorReader

        return TensorReader(self.data_dir, self.given.path, self.given.files)

    def as_edited(self, proto: Any, files: Mapping[str, memoryview] | None = None) -> SessionModel:
        """The model `proto`, with this one's name and external data."""
        edited = replace(Given.of(proto), path=self.given.path, files={**self.given.files, **(files or {})})
        return SessionModel(edited, self.data_dir)

    def detached(self) -> SessionModel:
        """A copy for a later compile, which no change to the user's files or arrays can reach."""
        try:
            files = {os.path.normpath(name): _copy_of(self._data(name)) for name in self.data_files}
            content = self.given.content
            data = content if isinstance(content, bytes) else _copy_of(content)
        except OSError as error:
            message = (
                f"cannot keep a copy of {self.given.name}: {error.strerror}; set TMPDIR to another folder"
            )
            raise FixupError(message) from None
        return SessionModel(replace(self.given, data=data, files=files), self.data_dir)


def _copy_of(content: Path | memoryview) -> memoryview:
    """A large one lies in a file without a name, and takes no memory until it is read."""
    size = content.stat().st_size if isinstance(content, Path) else content.nbytes
    if size <= _MOST_BYTES_IN_MEMORY:
        return memoryview(content.read_bytes() if isinstance(content, Path) else bytes(content))
    with tempfile.TemporaryFile() as file:
        if isinstance(content, Path):
            with content.open("rb") as source:
                shutil.copyfileobj(source, file)
        else:
            file.write(content)
        file.flush()
        return mapped(file)
