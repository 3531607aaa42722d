"""Time and peak memory of whole processes."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

BIN = Path(sys.executable).parent
Command = Sequence[str | Path]


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def once(command: Command) -> Cost:
    start = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, command)
    return Cost(time.perf_counter() - start, usage.ru_maxrss / 1024)


def best_of(repeats: int, *commands: Command) -> list[Cost]:
    """The fastest run of each. The commands take turns, so that a busy moment hits them all."""
    return [min(costs) for costs in zip(*([once(command) for command in commands] for _ in range(repeats)))]


def ours(model: Path, output: Path) -> Command:
    return [BIN / "torch-mlir-fixup", model, "-o", output]


def stock(model: Path, output: Path) -> Command:
    return [BIN / "torch-mlir-import-onnx", model, "--temp-dir", output.parent, "-o", output]
