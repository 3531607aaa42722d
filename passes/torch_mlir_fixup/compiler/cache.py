"""Compiled modules, kept between runs.

An entry is a file that is named by its key and by the checksum of its contents. It appears by a rename, so
processes need no lock. The key is made in two steps, so that a hit never parses the model: that of the
model's bytes names a list of its external data files, and their contents complete it.
"""

from __future__ import annotations

import contextlib
import hashlib
import importlib.metadata
import json
import os
import shutil
import time
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

import torch_mlir_fixup
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.files import whole_file
from torch_mlir_fixup.limits import CACHE_BYTES
from torch_mlir_fixup.options import CompileOptions
from torch_mlir_fixup.runtime.processors import this_processor

FOLDER_VARIABLE, SIZE_VARIABLE = "TORCH_MLIR_FIXUP_CACHE", "TORCH_MLIR_FIXUP_CACHE_BYTES"
_DEPENDENCIES = ("torch-mlir", "iree-base-compiler", "iree-base-runtime", "onnx", "numpy")
# No process takes this long to write an entry, so an older draft was left by one that died.
_DRAFT_SECONDS = 3600


class Entry:
    """The place of one module. `content` is the model's file or its bytes."""

    def __init__(self, content: Path | bytes, data_dir: Path, options: CompileOptions) -> None:
        own_folder = platformdirs.user_cache_path("torch-mlir-fixup", appauthor=False)
        self._folder = Path(os.environ.get(FOLDER_VARIABLE) or own_folder) / "modules"
        self._data_dir, self._started = data_dir, time.time_ns()
        self._sources = [*map(Path, options.load), *([content] if isinstance(content, Path) else [])]
        settings = vars(options) | {"data_dir": None}
        loaded = [_digest(Path(path)) for path in options.load]
        self._model_key = _key_of(_digest(content), settings, loaded, repr(this_processor()), _versions())
        self._list_of_data = self._folder / f"{self._model_key}.json"

    def find(self) -> Path | None:
        """The module, if it is there and whole."""
        with contextlib.suppress(OSError, ValueError, TypeError):
            key = self._key(json.loads(self._list_of_data.read_bytes()))
            for path in self._folder.glob(f"{key}-*.vmfb"):
                if path.stem == f"{key}-{_digest(path)}":
                    self._touch(path)
                    return path
                path.unlink()
        return None

    def _key(self, data_files: list[str]) -> str:
        return _key_of(self._model_key, data_files, [_digest(self._data_dir / name) for name in data_files])

    def store(self, module: Path, data_files: list[str]) -> None:
        """A cache that cannot be written only costs time."""
        limit = _size_limit()
        with contextlib.suppress(OSError, FixupError):
            if module.stat().st_size > limit:
                return
            key = self._key(data_files)
            # What was compiled need not be what is there now.
            sources = [*self._sources, *(self._data_dir / name for name in data_files)]
            if any(path.stat().st_ctime_ns > self._started for path in sources):
                return
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._make_room(limit - module.stat().st_size)
            with (
                module.open("rb") as source,
                whole_file(self._folder / f"{key}-{_digest(module)}.vmfb") as file,
            ):
                shutil.copyfileobj(source, file)
            with whole_file(self._list_of_data) as file:
                file.write(json.dumps(data_files).encode())

    def _touch(self, module: Path) -> None:
        with contextlib.suppress(OSError):
            os.utime(module)
            os.utime(self._list_of_data)

    def _make_room(self, allowed: int) -> None:
        """The entries that were used longest ago go first."""
        files = []
        for path in self._folder.iterdir():
            # Another process may have removed it.
            with contextlib.suppress(FileNotFoundError):
                files.append((path.stat().st_mtime, path.stat().st_size, path))
        total = 0
        for used, size, path in sorted(files, reverse=True):
            if path.suffix == ".part":
                is_spare = used < time.time() - _DRAFT_SECONDS
            else:
                total += size
                is_spare = total > allowed and path.suffix in (".vmfb", ".json")
            if is_spare:
                path.unlink(missing_ok=True)


def _size_limit() -> int:
    text = os.environ.get(SIZE_VARIABLE, "").strip() or str(CACHE_BYTES)
    if not text.isdecimal():
        raise FixupError(f"{SIZE_VARIABLE} must be a number of bytes, not '{text}'")
    return int(text)


def _digest(content: Path | bytes) -> str:
    if isinstance(content, bytes):
        return hashlib.sha256(content).hexdigest()
    with content.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _key_of(*parts: Any) -> str:
    return _digest(json.dumps(parts, sort_keys=True, default=_plain).encode())[:40]


def _plain(value: Any) -> Any:
    """An assumption may be an array, whose text would leave out elements."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        return [array.dtype.str, array.shape, array.tolist()]
    return repr(value)


@cache
def _versions() -> list[str]:
    """Two commits can have one version number, so our own source counts."""
    roots = [Path(root) for root in torch_mlir_fixup.__path__]
    sources = b"".join(path.read_bytes() for root in roots for path in sorted(root.rglob("*.py")))
    return [_digest(sources), *map(importlib.metadata.version, _DEPENDENCIES)]
