"""`python benchmarks/upstream_tests.py FOLDER`, on torch-mlir's `test/Conversion/TorchOnnxToTorch`.

Without our flags the opt driver must equal the native tool, and our pipeline must break no function.
"""

import subprocess
import sys
from pathlib import Path
from typing import Any

from measure import BIN

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.ir.mlir_reader import parse_module
from torch_mlir_fixup.ir.mlir_writer import bytecode
from torch_mlir_fixup.native import run_pipeline
from torch_mlir_fixup.passes.framework.report import Report
from torch_mlir_fixup.passes.framework.runner import Runner
from torch_mlir_fixup.passes.framework.stages import PIPELINE

CONVERT = "convert-torch-onnx-to-torch"


def outcome(tool: str, path: Path) -> tuple[int, bytes, bytes]:
    command: list[str | Path] = [BIN / tool, "-split-input-file", "-verify-diagnostics", f"-{CONVERT}", path]
    done = subprocess.run(command, capture_output=True, check=False)
    return done.returncode, done.stdout, done.stderr


def why_not(function: Any, repair: bool) -> str | None:
    try:
        module = parse_module(str(function).encode())
        if repair:
            Runner(PIPELINE).run_on_module(module.operation, Report())
        run_pipeline(bytecode(module), f"func.func({CONVERT})")
    except FixupError as error:
        return str(error)
    return None


def main(folder: Path) -> int:
    paths = sorted(folder.glob("*.mlir"))
    equal = sum(outcome("torch-mlir-opt", path) == outcome("torch-mlir-fixup-opt", path) for path in paths)
    converted = broken = 0
    for chunk in (chunk for path in paths for chunk in path.read_bytes().split(b"// -----")):
        for function in (_module := parse_module(chunk)).body.operations:
            if not why_not(function, repair=False):
                converted += 1
                if reason := why_not(function, repair=True):
                    broken += 1
                    print(function.attributes["sym_name"], reason)
    print(f"{equal} of {len(paths)} files are equal; the pipeline breaks {broken} of {converted} functions")
    return int(equal != len(paths) or broken > 0)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
