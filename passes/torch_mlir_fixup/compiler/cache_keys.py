"""The keys of the cache. Each holds all that can change its entry."""

from __future__ import annotations

import hashlib
import importlib.metadata
import json
import os
import re
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

import torch_mlir_fixup
from torch_mlir_fixup.options import CompileOptions
from torch_mlir_fixup.runtime.processors import machine_kind

_DEPENDENCIES = ("torch-mlir", "iree-base-compiler", "iree-base-runtime", "onnx", "numpy")
_CPU_FLAG = "--iree-llvmcpu-target-cpu="


def digest(content: Path | bytes | memoryview) -> str:
    if not isinstance(content, Path):
        return hashlib.sha256(content).hexdigest()
    with content.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def key_of(*parts: Any) -> str:
    return digest(json.dumps([_versions(), *parts], sort_keys=True, default=_plain).encode())[:40]


def module_key(contents: Iterable[str], options: CompileOptions) -> str:
    """`contents` are digests: of the model, of its external data, and of what a user's code makes of it."""
    flags = options.iree_flags
    named = [digest(path) for path in files_named_by(flags)]
    # A module for a CPU that the user names serves on other machines than the one that has compiled it.
    is_portable = any(flag.startswith(_CPU_FLAG) for flag in flags) and not any(
        "host" in flag for flag in flags
    )
    machine = None if is_portable else machine_kind()
    return key_of(list(contents), vars(options) | {"data_dir": None}, named, machine)


def files_named_by(flags: Iterable[str]) -> list[Path]:
    """Such as a transform script, a tuning spec or a library of bitcode, and a file of further flags."""
    found: dict[Path, None] = {}
    unread = list(flags)
    while unread:
        flag = unread.pop()
        for word in {flag.partition("=")[2], *re.split(r"[=,@\"']", flag)}:
            if not os.path.isfile(word) or Path(word) in found:
                continue
            found[Path(word)] = None
            if flag.startswith("@"):
                unread += Path(word).read_text(errors="replace").split()
    return sorted(found)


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
    paths = [path for root in roots for kind in ("*.py", "*.mlir") for path in sorted(root.rglob(kind))]
    sources = b"".join(path.read_bytes() for path in paths)
    return [digest(sources), *map(importlib.metadata.version, _DEPENDENCIES)]
