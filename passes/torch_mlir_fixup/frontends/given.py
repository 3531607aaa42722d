"""A model as the user hands it over: a file, a pipe, bytes or a `ModelProto`."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.files import guess_suffix, is_open_stream, read_model, vetted

_PYTORCH_SUFFIXES = (".pt", ".pth", ".jit", ".pt2")
_NO_NAME = "the model"


@dataclass(frozen=True)
class Given:
    """The bytes of a named file are not kept, as they may be gigabytes. A pipe is read once."""

    path: Path | None
    data: bytes | memoryview | None
    suffix: str
    # External data that is in memory, by the normalised name of its file.
    files: Mapping[str, memoryview] = field(default_factory=dict)

    @staticmethod
    def of(model: Any) -> Given:
        if isinstance(model, str | os.PathLike):
            return _of_path(Path("/dev/stdin") if str(model) == "-" else Path(model))
        if isinstance(model, bytes | bytearray | memoryview):
            data = vetted(bytes(model), _NO_NAME)
            return Given(None, data, guess_suffix(data))
        if not hasattr(model, "SerializeToString"):
            raise FixupError(f"a model is a path, bytes or a ModelProto, and not a {type(model).__name__}")
        try:
            return Given(None, vetted(model.SerializeToString(), _NO_NAME), ".onnx")
        except FixupError:
            raise
        except Exception as error:  # Which one depends on the release of protobuf.
            raise FixupError(f"cannot serialise the model ({error}): save it with external data") from None

    @property
    def name(self) -> str:
        return str(self.path or _NO_NAME)

    @property
    def short_name(self) -> str:
        return self.path.name if self.path else _NO_NAME

    @property
    def is_pytorch(self) -> bool:
        return self.suffix in _PYTORCH_SUFFIXES

    @property
    def is_mlir(self) -> bool:
        return self.suffix in (".mlir", ".mlirbc")

    @property
    def is_onnx(self) -> bool:
        return not (self.is_pytorch or self.is_mlir)

    @property
    def content(self) -> Path | bytes | memoryview:
        content = self.data or self.path
        assert content
        return content

    def read(self) -> bytes:
        content = self.content
        return read_model(content) if isinstance(content, Path) else bytes(content)

    def data_dir(self, chosen: Path | None) -> Path:
        """Where its external data is."""
        if self.path and not chosen and _is_in_a_folder(self.path):
            return self.path.parent
        return chosen or Path()


def _of_path(path: Path) -> Given:
    suffix = path.suffix.lower()
    if suffix in _PYTORCH_SUFFIXES or (suffix and _is_in_a_folder(path)):
        return Given(path, None, suffix)
    data = read_model(path)
    return Given(path, data, suffix or guess_suffix(data))


def _is_in_a_folder(path: Path) -> bool:
    return path.is_file() and not is_open_stream(path)
