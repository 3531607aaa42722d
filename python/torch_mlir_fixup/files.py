"""Reading users' files, and writing ours whole or not at all."""

from __future__ import annotations

import io
import itertools
import json
import mmap
import os
import re
import secrets
import shutil
import sys
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.limits import MAX_NESTING

BYTECODE = b"ML\xefR"
# It follows the first four bytes.
_ORT_FORMAT = b"ORTM"
_NOT_BRACKETS = bytes(set(range(256)) - set(b"{[()]}"))
_ONNX_TEXT = re.compile(rb"(\s|#.*\n)*+<")
_MLIR_TEXT = re.compile(rb'\s*(//|[#!]\w|module\b|func\.|"builtin\.)')
_MAPS: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()
_IMPOSTORS = {
    b"version https://git-lfs": "a Git LFS pointer, not the model itself: run `git lfs pull`",
    b"PK\x03\x04": "a zip archive: if it is a PyTorch program, give it the suffix .pt or .pt2",
    b"\x80\x02": "a pickle, such as a PyTorch checkpoint: export it with torch.onnx.export first",
    b"\x80\x04": "a pickle, such as a PyTorch checkpoint: export it with torch.onnx.export first",
    b"<!DOCTYPE": "a web page, not a model: download the raw file",
}


def read_model(path: Path) -> bytes:
    """The whole file in one read, since it may be a pipe."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise FixupError(f"cannot read {path}: {error.strerror}") from None
    return vetted(data, path)


def private_copy(path: Path) -> memoryview:
    """Aligned to a page. A map of the file itself would change, or crash, when that is written over."""
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        memory = mmap.mmap(-1, max(size, 1), access=mmap.ACCESS_COPY)
        # Huge pages fill faster, and weights in them are read faster. Not every system has them.
        with suppress(AttributeError, OSError):
            memory.madvise(mmap.MADV_HUGEPAGE)
        return memoryview(memory)[: file.readinto(memory)]


def mapped(file: BinaryIO) -> memoryview:
    """Only the pages that are read take memory, and only until `release_mapped_pages`."""
    if not os.fstat(file.fileno()).st_size:
        return memoryview(b"")
    _MAPS.add(memory := mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    return memoryview(memory)


def release_mapped_pages() -> None:
    """They are read from their files again if they are needed."""
    for memory in list(_MAPS) if hasattr(mmap, "MADV_DONTNEED") else ():
        memory.madvise(mmap.MADV_DONTNEED)


def vetted(data: bytes, name: object) -> bytes:
    if not data:
        raise FixupError(f"{name} is empty")
    for magic, what in _IMPOSTORS.items():
        if data.startswith(magic):
            raise FixupError(f"{name} is {what}")
    if is_in_ort_format(data):
        raise FixupError(
            f"{name} is in onnxruntime's own .ort format: give the .onnx file that it was made from"
        )
    return data


def is_in_ort_format(model: object) -> bool:
    if isinstance(model, str | os.PathLike):
        return Path(model).suffix.lower() == ".ort" and os.path.isfile(model)
    return isinstance(model, bytes) and model[4:8] == _ORT_FORMAT


def external_data_path(folder: Path, location: str, model_path: Path | None) -> Path:
    """Raises unless it is a file that the model may read."""
    path = folder / location
    # A download cache links the model and its data into one folder elsewhere.
    allowed = [folder.resolve(), *([model_path.resolve().parent] if model_path else [])]
    climbs = Path(location).is_absolute() or ".." in Path(location).parts
    if climbs or not any(path.resolve().is_relative_to(parent) for parent in allowed):
        raise FixupError(f"external data path '{location}' lies outside the model's folder")
    if not path.is_file():
        raise FixupError(f"external data file {path} is missing: put it beside the model, or pass --data-dir")
    return path


def guess_suffix(data: bytes) -> str:
    """The format of a model whose name does not tell it, as through a pipe."""
    if _ONNX_TEXT.match(data):
        return ".onnxtxt"
    return ".mlir" if data.startswith(BYTECODE) or _MLIR_TEXT.match(data) else ".onnx"


def decode(data: bytes) -> str:
    return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data), errors="backslashreplace").read()


def as_text(name: str | bytes) -> str:
    """protobuf hands over a string that is not UTF-8 as bytes."""
    return name if isinstance(name, str) else name.decode(errors="backslashreplace")


def printable(text: str) -> str:
    """Node names come from the model: no control character of theirs may reach the terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def read_mlir(path: Path | None) -> bytes:
    """Bytecode as it is, or text as UTF-8. Without a path, from standard input."""
    try:
        data = path.read_bytes() if path else sys.stdin.buffer.read()
    except OSError as error:
        raise FixupError(f"cannot read {path}: {error.strerror}") from None
    return as_mlir(data, path or "the input")


def as_mlir(data: bytes, name: object) -> bytes:
    if data.startswith(BYTECODE):
        return data
    check_nesting(data := decode(data).encode(), name)
    return data


def check_nesting(text: bytes, name: object) -> None:
    """The native parsers recurse, and would overflow the stack long after our own limit."""
    brackets = text.translate(None, _NOT_BRACKETS)
    depths = itertools.accumulate(1 if byte in b"{[(" else -1 for byte in brackets)
    if max(depths, default=0) > 16 * MAX_NESTING:
        raise FixupError(f"{name} is nested more than {MAX_NESTING} levels deep, which is the limit")


def is_open_stream(path: Path) -> bool:
    """Whether the path stands for a descriptor that the caller opened, as /dev/stdout does."""
    folder = path.parent.resolve()
    return (folder == Path("/dev") and path.name.startswith("std")) or folder == Path("/dev/fd").resolve()


@contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    """A file that appears under `path` only once it is complete."""
    try:
        if (path.exists() and not path.is_file()) or is_open_stream(path):
            # These cannot be renamed over. Appending keeps the earlier lines of a log.
            with path.open("ab") as file:
                yield file
            return
        target = path.resolve()
        draft = target.with_name(f".{secrets.token_hex(6)}.part")
        try:
            with draft.open("xb") as file:
                yield file
            if target.exists():
                shutil.copymode(target, draft)
            os.replace(draft, target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise FixupError(f"cannot write {path}: {error.strerror}") from None


def archive_beside(module: Path) -> Path:
    """Where the external weights of a module lie, unless the user says otherwise."""
    return module.with_name(f"{module.stem}_params.irpa")


def mismatch_beside(output: Path) -> Path:
    """Where the inputs go on which an output differs from its original."""
    is_stream = str(output) == "-" or is_open_stream(output) or (output.exists() and not output.is_file())
    return Path("mismatch.npz") if is_stream else output.with_name(f"{output.name}.mismatch.npz")
