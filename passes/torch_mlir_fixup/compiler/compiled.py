"""What `compile_model` returns, and how it is written."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Self

from torch_mlir_fixup.compiler.scratch import Scratch
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.files import archive_beside, whole_file
from torch_mlir_fixup.passes.framework.report import Report
from torch_mlir_fixup.targets import Format

if TYPE_CHECKING:
    from torch_mlir_fixup.backends.iree.parameters import Parameters
    from torch_mlir_fixup.ir.graph import Program

_FORMATS: dict[str, Format] = {".vmfb": "vmfb", ".onnx": "onnx", ".mlir": "mlir", ".mlirbc": "mlir"}


def format_of(path: Path) -> Format | None:
    if path.suffix.lower() in (".onnxtxt", ".onnxtext"):
        raise FixupError("the output must be an .mlir, .mlirbc, .onnx or .vmfb file")
    return _FORMATS.get(path.suffix.lower())


def refuse_to_overwrite(data_files: Sequence[Path], outputs: Iterable[Path | None]) -> None:
    taken = {os.path.realpath(path) for path in data_files}
    for path in filter(None, outputs):
        if os.path.realpath(path) in taken:
            raise FixupError(f"{path} holds the external data of the model, and would be overwritten")


@dataclass(frozen=True)
class Result:
    """ONNX output has no module. `flatbuffer` is what IREE made of it."""

    program: Program
    module: Any
    flatbuffer: Path | None
    parameters: Parameters | None
    # Where the large weights of a session's module are.
    archive: Path | None = None


class Compiled:
    """A repaired or compiled model. It holds temporary files, until it is closed or forgotten."""

    def __init__(
        self,
        report: Report,
        format: Format,
        result: Result,
        scratch: Scratch,
        data_files: Sequence[Path] = (),
        driver: str = "",
    ) -> None:
        self.report, self.format = report, format
        # IREE's driver for the GPU that it is compiled for, if it is.
        self.driver = driver
        self._result, self._scratch, self._data_files = result, scratch, data_files

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        save_params: bool = True,
        save_params_to: str | os.PathLike[str] | None = None,
    ) -> None:
        """Write it whole or not at all, with the archive of its external weights. `-` is standard output."""
        path, parameters = Path(path), self._result.parameters
        if not self._scratch.close.alive:
            raise FixupError(f"cannot write {path}: the compiled model is closed")
        if (wanted := format_of(path)) not in (None, self.format):
            raise FixupError(f"{path} needs format='{wanted}', and this model has format='{self.format}'")
        archive = Path(save_params_to or archive_beside(path)) if parameters and save_params else None
        refuse_to_overwrite(self._data_files, [path, archive])
        # Every file is opened before any is finished, so a bad path leaves none.
        with ExitStack() as files:
            if parameters and archive:
                parameters.save(Path(files.enter_context(whole_file(archive)).name))
            self._write(path)

    def files(self) -> tuple[Path, Path | None]:
        """For a session: the module, and the archive of its external weights."""
        flatbuffer, parameters = self._result.flatbuffer, self._result.parameters
        assert flatbuffer
        if not self._scratch.close.alive:
            raise FixupError("cannot open the compiled model: it is closed")
        archive = archive_beside(flatbuffer)
        if parameters and not archive.exists():
            parameters.save(archive)
        return flatbuffer, archive if parameters else self._result.archive

    def close(self) -> None:
        self._scratch.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _write(self, path: Path) -> None:
        if self.format == "onnx":
            from torch_mlir_fixup.onnx_io.exporter import save_onnx

            save_onnx(self._result.program, path)
        elif str(path) == "-":
            self._write_to(sys.stdout.buffer, as_bytecode=False)
            sys.stdout.flush()
        else:
            with whole_file(path) as file:
                self._write_to(file, as_bytecode=path.suffix.lower() == ".mlirbc")

    def _write_to(self, file: BinaryIO, as_bytecode: bool) -> None:
        result = self._result
        if self.format == "vmfb":
            assert result.flatbuffer
            with result.flatbuffer.open("rb") as flatbuffer:
                shutil.copyfileobj(flatbuffer, file)
        elif as_bytecode:
            result.module.operation.write_bytecode(file)
        else:
            file.write(result.module.operation.get_asm(binary=True, assume_verified=True) + b"\n")
