"""One module on its way through all the steps. The native tool parses, prints and runs its own passes."""

from __future__ import annotations

import itertools
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch_mlir import ir

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.files import BYTECODE, printable
from torch_mlir_fixup.ir.mlir_reader import backend_context, parse_module
from torch_mlir_fixup.ir.mlir_writer import bytecode
from torch_mlir_fixup.passes.framework.instrumentation.selection import Instruments
from torch_mlir_fixup.passes.framework.report import Report
from torch_mlir_fixup.tools.console import print_error
from torch_mlir_fixup.tools.opt.arguments import Command
from torch_mlir_fixup.tools.opt.diagnostics import EXPECTATION, Diagnostic, emitted_in, mismatches
from torch_mlir_fixup.tools.opt.native_runs import run_native
from torch_mlir_fixup.tools.opt.reproducers import LastStage, write_reproducer
from torch_mlir_fixup.tools.opt.steps import NativePasses, OurPass, Step
from torch_mlir_fixup.tools.summary import warnings

_STDIN = "<stdin>"
_DUMP = re.compile(r"(?ms)^// -----// IR Dump .*?^\}.*?\n\n")


@dataclass(frozen=True)
class Settings:
    instruments: Instruments
    verify: str | None
    # Where a reproducer goes in any case, and where one goes after a failure.
    reproducer: str | None
    crash_reproducer: str | None
    # Whether the latter holds only the pass that failed.
    is_local: bool


class _Failed(Exception):
    """The input or a pass has an error, which has been reported."""


class Job:
    def __init__(self, command: Command, source: bytes, settings: Settings) -> None:
        self._command, self._source, self._settings = command, source, settings
        self._name = _STDIN if command.input == "-" else command.input
        self._emitted: list[Diagnostic] = []
        self.succeeded = True
        self.warnings: list[str] = []

    def run(self) -> bytes:
        module, verify = self._source, self._settings.verify
        if not module.startswith(BYTECODE) and EXPECTATION.search(module.decode(errors="replace")):
            # The native tool would check these itself, even without the flag.
            module = re.sub(rb"(//.*?expected)-", rb"\1_", module)
        try:
            module = self._with_reproducers(module)
        except _Failed:
            module, self.succeeded = b"", False
        if verify:
            errors = mismatches(self._source.decode(errors="replace"), self._emitted, verify != "all")
            for error in errors:
                print_error(f"{self._name}:{error.line}:1", error.message)
            self.succeeded = not errors
        return module

    def _with_reproducers(self, module: bytes) -> bytes:
        settings, steps = self._settings, self._command.steps
        on_failure = None if settings.is_local else settings.crash_reproducer
        if not (settings.reproducer or on_failure):
            return self._steps(module)
        # An input that does not parse is no failure of a pass.
        module = self._native(module, [])
        if settings.reproducer:
            write_reproducer(settings.reproducer, parse_module(module, backend_context()), steps)
        try:
            return self._steps(module)
        except Exception:
            if on_failure:
                self._reproduce(on_failure, parse_module(module, backend_context()), steps)
            raise

    def _reproduce(self, path: str, module: Any, steps: Sequence[Step]) -> None:
        write_reproducer(path, module, steps)
        print(printable(f"{self._name}:0:0: note: reproducer generated at `{path}`"), file=sys.stderr)

    def _steps(self, module: bytes) -> bytes:
        # These wait, since the run that has them also parses the input or prints the output.
        pending: list[str] = []
        for is_ours, group in itertools.groupby(self._command.steps, lambda step: isinstance(step, OurPass)):
            steps = list(group)
            if is_ours:
                module = self._ours(
                    self._native(module, pending), [s for s in steps if isinstance(s, OurPass)]
                )
                pending = []
                continue
            *earlier, pending = (step.flags for step in steps if isinstance(step, NativePasses))
            for flags in earlier:
                module = self._native(module, flags)
        return self._native(module, pending, is_last=True)

    def _native(self, module: bytes, passes: list[str], is_last: bool = False) -> bytes:
        # Given the file, the native tool names it in locations.
        is_whole_file = module is self._source and self._name != _STDIN and self._is_unchanged()
        words = [*passes, self._name] if is_whole_file else passes
        done = run_native(module, words, self._command.options, self._settings.instruments, is_last)
        stderr = done.stderr.replace(f"{_STDIN}:", f"{self._name}:")
        emitted = emitted_in(stderr)
        if self._settings.verify and (emitted or not done.status):
            self._emitted += emitted
            sys.stderr.writelines(_DUMP.findall(stderr))
        else:
            sys.stderr.write(stderr)
            if done.status and not emitted:
                raise FixupError(f"torch-mlir-opt stopped with status {done.status}")
        if done.status:
            raise _Failed
        return done.module

    def _is_unchanged(self) -> bool:
        path = Path(self._name)
        return path.is_file() and path.stat().st_size == len(self._source)

    def _ours(self, source: bytes, steps: list[OurPass]) -> bytes:
        settings, last_stage = self._settings, LastStage()
        module = parse_module(source, backend_context())
        instruments = settings.instruments.active
        if settings.is_local:
            instruments = [last_stage, *instruments]
        for step in steps:
            report = Report()
            try:
                step.runner.run_on_module(module.operation, report, instruments)
            except Exception as error:
                if isinstance(error, FixupError):
                    self._emit(error)
                if settings.is_local and settings.crash_reproducer:
                    before, failing = last_stage.narrowed(module, step, error)
                    self._reproduce(settings.crash_reproducer, before, [failing])
                if isinstance(error, FixupError):
                    raise _Failed from None
                raise
            self.warnings += warnings(report)
        return bytecode(module)

    def _emit(self, error: FixupError) -> None:
        location = getattr(error, "location", None)
        place, line = self._name, 0
        if isinstance(location, ir.FileLineColLoc) and location.start_line:
            line = location.start_line
            file = self._name if location.filename == _STDIN else printable(location.filename)
            place = f"{file}:{line}:{location.start_col}"
        self._emitted.append(Diagnostic(line, "error", str(error)))
        if not self._settings.verify:
            print_error(place, error)
