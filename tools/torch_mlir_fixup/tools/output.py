"""Writes the model in the format that its suffix names, and says what to do with it."""

from __future__ import annotations

import shlex
import shutil
import sys
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from torch_mlir_fixup.files import whole_file
from torch_mlir_fixup.ir.graph import Program
from torch_mlir_fixup.passes.framework.report import Report
from torch_mlir_fixup.tools.iree.parameters import Parameters


class Result(NamedTuple):
    """ONNX output has no module."""

    program: Program
    module: Any
    compiled: Path | None
    parameters: Parameters | None


def write(result: Result, output: str) -> None:
    path = Path(output)
    if result.module is None:
        from torch_mlir_fixup.onnx_io.exporter import save_onnx

        save_onnx(result.program, path)
    elif output == "-":
        _write_text(result.module, sys.stdout.buffer)
        sys.stdout.flush()
    else:
        with whole_file(path) as file:
            if result.compiled and path.suffix.lower() == ".vmfb":
                with result.compiled.open("rb") as flatbuffer:
                    shutil.copyfileobj(flatbuffer, file)
            elif path.suffix.lower() == ".mlirbc":
                result.module.operation.write_bytecode(file)
            else:
                _write_text(result.module, file)


def _write_text(module: Any, file: BinaryIO) -> None:
    file.write(module.operation.get_asm(binary=True, assume_verified=True) + b"\n")


def next_command(result: Result, output: str, report: Report, archive: Path | None) -> str | None:
    path = Path(output)
    if result.module is None or not path.is_file() or report.unsupported:
        return None
    if path.suffix.lower() != ".vmfb":
        return f"the same command with -o {shlex.quote(str(path.with_suffix('.vmfb')))} compiles it with IREE"
    function = next(function for function in result.program.functions if function.public)
    words = ["iree-run-module", f"--module={output}", f"--function={function.name}"]
    if result.parameters and archive:
        words.append(f"--parameters={result.parameters.scope}={archive}")
    return shlex.join(words + [f"--input=@{arg.name}.npy" for arg in function.body.args])
