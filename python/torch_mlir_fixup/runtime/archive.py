"""A module's archive of external weights: read once, and held against what the module expects."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import iree.runtime as rt

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.files import private_copy
from torch_mlir_fixup.runtime.description import Parameter

_SAFETENSORS_TYPES = {"F": "float", "BF": "bfloat", "I": "int", "U": "uint"}
# What a file says of an entry: NumPy's name of its type, and its shape.
_Forms = dict[str, tuple[str, list[int]]]


def open_archive(path: Path, expected: Mapping[str, Parameter]) -> Any:
    """IREE would take the bytes of an entry as they are, whatever its type and however many follow."""
    index, data = rt.ParameterIndex(), private_copy(path)
    index.load_from_file_handle(rt.FileHandle.wrap_memory(data), path.suffix.removeprefix("."))
    entries = dict(index.items())
    forms = _safetensors_forms(data) if path.suffix == ".safetensors" else _stated_forms(entries)
    for name, wanted in expected.items():
        if name not in entries:
            raise FixupError(f"its archive {path} lacks the weight '{name}'")
        dtype, shape = forms.get(name, (wanted.dtype, wanted.shape))
        is_flat = shape == [math.prod(wanted.shape)]
        if dtype != wanted.dtype or (shape != wanted.shape and not is_flat):
            found = f"{dtype}{shape}"
        elif entries[name].length != wanted.length:
            found = f"{entries[name].length} bytes"
        else:
            continue
        raise FixupError(f"its weight '{name}' is {wanted.dtype}{wanted.shape}, and {path} has {found}")
    return index


def _stated_forms(entries: Mapping[str, Any]) -> _Forms:
    """IREE's own Python writers put a prefix and some JSON beside an entry."""
    forms = {}
    for name, entry in entries.items():
        prefix, _, text = entry.metadata.partition(b":")
        if prefix in (b"TENSORv0", b"PYTORCH"):
            stated = json.loads(text)
            forms[name] = stated["dtype"], stated["shape"]
    return forms


def _safetensors_forms(data: memoryview) -> _Forms:
    header = json.loads(bytes(data[8 : 8 + int.from_bytes(data[:8], "little")]))
    header.pop("__metadata__", None)
    return {name: (_numpy_name(entry["dtype"]), entry["shape"]) for name, entry in header.items()}


def _numpy_name(spelled: str) -> str:
    letters = spelled.rstrip("0123456789")
    return _SAFETENSORS_TYPES.get(letters, letters) + spelled.removeprefix(letters)
