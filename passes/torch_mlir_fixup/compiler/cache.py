"""What sessions have compiled, kept between runs.

An entry is a folder that is named by its key, and lists the checksums of its files. It appears by a rename,
so reading needs no lock, and a cache that is read-only serves too.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import secrets
import shutil
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import platformdirs
import xxhash

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.limits import CACHE_BYTES

FOLDER_VARIABLE, SIZE_VARIABLE = "TORCH_MLIR_FIXUP_CACHE", "TORCH_MLIR_FIXUP_CACHE_BYTES"
_CHECKSUMS = "checksums.json"
# No process takes this long to write an entry, so an older draft was left by one that died.
_DRAFT_SECONDS = 3600


class Entry:
    def __init__(self, key: str) -> None:
        chosen = os.environ.get(FOLDER_VARIABLE)
        root = Path(chosen or platformdirs.user_cache_path("torch-mlir-fixup", appauthor=False))
        # A folder that the user names may be meant for others. The default one holds private weights.
        self._mode = 0o777 if chosen else 0o700
        self._folder = root / "modules"
        self._path = self._folder / key

    def find(self) -> Path | None:
        """Its folder, if that is there and whole."""
        with contextlib.suppress(OSError, ValueError):
            stored = json.loads((self._path / _CHECKSUMS).read_bytes())
            if stored == _checksums(self._path):
                with contextlib.suppress(OSError):
                    os.utime(self._path)
                return self._path
        return None

    @contextlib.contextmanager
    def alone(self, waiting: Callable[[], contextlib.AbstractContextManager[object]]) -> Iterator[None]:
        """Keeps other threads and processes from compiling it meanwhile. A death ends the lock too."""
        import filelock

        lock = filelock.FileLock(self._path.with_suffix(".lock"))
        # Without a lock, there is only more work. `store` tells of a folder that cannot be written.
        with contextlib.suppress(OSError, NotImplementedError):
            self._folder.mkdir(self._mode, parents=True, exist_ok=True)
            try:
                lock.acquire(blocking=False)
            except filelock.Timeout:
                with waiting():
                    lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def store(self, files: Mapping[str, Path | bytes], warns: bool = True) -> None:
        limit = _size_limit()
        size = sum(len(file) if isinstance(file, bytes) else file.stat().st_size for file in files.values())
        if size > limit:
            if warns and limit:
                self._warn(f"it takes {size} bytes, and {SIZE_VARIABLE} allows {limit}")
            return
        draft = self._folder / f".{secrets.token_hex(6)}.part"
        try:
            self._folder.mkdir(self._mode, parents=True, exist_ok=True)
            self._make_room(limit - size)
            draft.mkdir()
            for name, file in files.items():
                if isinstance(file, bytes):
                    (draft / name).write_bytes(file)
                else:
                    shutil.copyfile(file, draft / name)
            (draft / _CHECKSUMS).write_text(json.dumps(_checksums(draft)))
            _remove(self._path)
            draft.rename(self._path)
        except OSError as error:
            if warns:
                self._warn(f"{error.strerror}; {FOLDER_VARIABLE} names another folder")
        finally:
            _remove(draft)

    def _warn(self, reason: str) -> None:
        message = f"cannot keep the compiled model in {self._folder}, so each start compiles it: {reason}"
        warnings.warn(message, RuntimeWarning, stacklevel=1)

    def _make_room(self, allowed: int) -> None:
        """The entries that were used longest ago go first."""
        entries = []
        for path in self._folder.iterdir():
            # Another process may have removed it.
            with contextlib.suppress(FileNotFoundError):
                entries.append((path.stat().st_mtime, _size_of(path), path))
        total = 0
        for used, size, path in sorted(entries, reverse=True):
            if path.suffix in (".part", ".lock"):
                is_spare = used < time.time() - _DRAFT_SECONDS
            else:
                total += size
                is_spare = total > allowed
            if is_spare:
                _remove(path)


def _checksums(folder: Path) -> dict[str, str]:
    return {path.name: _checksum(path) for path in folder.iterdir() if path.name != _CHECKSUMS}


def _checksum(path: Path) -> str:
    """It only finds damage, so it need not be as slow as the digests in a key."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def _size_of(path: Path) -> int:
    return sum(file.stat().st_size for file in (path.iterdir() if path.is_dir() else [path]))


def _remove(path: Path) -> None:
    with contextlib.suppress(OSError):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()


def _size_limit() -> int:
    text = os.environ.get(SIZE_VARIABLE, "").strip() or str(CACHE_BYTES)
    if not text.isdecimal():
        raise FixupError(f"{SIZE_VARIABLE} must be a number of bytes, not '{text}'")
    return int(text)
