"""Runs the native tool, and merges what it shows of its passes with what we show of ours."""

from __future__ import annotations

import re
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from torch_mlir_fixup.native import run_opt
from torch_mlir_fixup.passes.framework.instrumentation.flags import Option
from torch_mlir_fixup.passes.framework.instrumentation.instrument import banner
from torch_mlir_fixup.passes.framework.instrumentation.printing import PASS_NAMES
from torch_mlir_fixup.passes.framework.instrumentation.selection import Instruments

_FOR_THE_LAST_RUN = ("emit-bytecode", "elide-resource-data-from-bytecode")
_SET_BY_US = ("mlir-timing-display", "mlir-output-format", "mlir-print-ir-tree-dir")
_TIMING = re.compile(r'(?ms)^\[\n\{"(?:wall|user)".*?^\]\n')
_STATISTICS = re.compile(re.escape(banner("Pass statistics report")) + r"((?:.+\n)*)\n")


class NativeResult(NamedTuple):
    status: int
    module: bytes
    stderr: str


def run_native(
    module: bytes, words: list[str], options: list[Option], instruments: Instruments, is_last: bool
) -> NativeResult:
    """Only the last run of a command prints the module as the user asked."""
    flags = _forwarded(options, is_last)
    if not is_last:
        flags.append("--emit-bytecode")
    if instruments.timing.is_on:
        flags.append("--mlir-output-format=json")
    with ExitStack() as stack:
        if tree := instruments.printer.tree:
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            flags.append(f"--mlir-print-ir-tree-dir={folder}")
        done = run_opt([*flags, *words], module)
        if tree:
            tree.adopt(Path(folder))
    stderr = done.stderr.decode(errors="replace")
    if instruments.timing.is_on and (timing := _TIMING.search(stderr)):
        instruments.timing.add_native(timing[0])
        stderr = stderr.replace(timing[0], "")
    if instruments.statistics.is_on and (statistics := _STATISTICS.search(stderr)):
        instruments.statistics.add_native(statistics[1])
        stderr = stderr.replace(statistics[0], "")
    return NativeResult(done.returncode, done.stdout, stderr)


def _forwarded(options: list[Option], is_last: bool) -> list[str]:
    flags = []
    for name, value in options:
        if name in ("mlir-print-ir-before", "mlir-print-ir-after"):
            flags += [f"--{name}={item}" for item in (value or "").split(",") if item not in PASS_NAMES]
        elif name not in _SET_BY_US and (is_last or not name.startswith(_FOR_THE_LAST_RUN)):
            flags.append(f"--{name}" if value is None else f"--{name}={value}")
    return flags
