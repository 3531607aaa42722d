"""Runs a command line that has our passes. The native tool parses, prints and runs its own passes."""

from __future__ import annotations

import itertools
import re
import sys
from pathlib import Path
from typing import Any

from torch_mlir import ir

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.files import BYTECODE, read_mlir, whole_file
from torch_mlir_fixup.ir.mlir_reader import backend_context, parse_module
from torch_mlir_fixup.ir.mlir_writer import bytecode
from torch_mlir_fixup.native import run_opt
from torch_mlir_fixup.passes.framework.report import Report
from torch_mlir_fixup.passes.framework.runner import Runner
from torch_mlir_fixup.tools.console import print_error, printable
from torch_mlir_fixup.tools.opt.arguments import Command, parse_command
from torch_mlir_fixup.tools.opt.diagnostics import EXPECTATION, Diagnostic, emitted_in, mismatches
from torch_mlir_fixup.tools.summary import warnings

_MARKER = "// -----"
_FOR_THE_LAST_STAGE = ("emit-bytecode", "elide-resource-data-from-bytecode")


def run(argv: list[str]) -> int:
    command = parse_command(argv)
    output, marker = command.take("o") or "-", command.take("split-input-file", _MARKER)
    joiner = command.take("output-split-marker") or _MARKER
    verify = command.take("verify-diagnostics", "all")
    source = read_mlir(None if command.input == "-" else Path(command.input))
    results, succeeded, lines_before = [], True, 0
    advice: list[str] = []
    for chunk in source.split(marker.encode()) if marker else [source]:
        # Blank lines keep the line numbers of the whole file.
        job = _Job(command, b"\n" * lines_before + chunk, verify)
        lines_before += chunk.count(b"\n")
        results.append(job.run())
        succeeded &= job.succeeded
        advice += job.warnings
    for line in dict.fromkeys(advice):
        print(printable(line), file=sys.stderr)
    text = f"{joiner}\n".encode().join(results)
    if output == "-":
        sys.stdout.buffer.write(text)
        sys.stdout.flush()
    elif succeeded:
        with whole_file(Path(output)) as file:
            file.write(text)
    return int(not succeeded)


class _Job:
    """One module on its way through all the steps."""

    def __init__(self, command: Command, source: bytes, verify: str | None) -> None:
        self._command, self._source, self._verify = command, source, verify
        self._name = "<stdin>" if command.input == "-" else command.input
        self._emitted: list[Diagnostic] = []
        self.succeeded = True
        self.warnings: list[str] = []

    def run(self) -> bytes:
        module, pending = self._source, list[str]()
        if not module.startswith(BYTECODE) and EXPECTATION.search(module.decode(errors="replace")):
            # The native tool would check these itself, even without the flag.
            module = re.sub(rb"(//.*?expected)-", rb"\1_", module)
        for is_ours, steps in itertools.groupby(self._command.steps, lambda step: isinstance(step, Runner)):
            if is_ours:
                module = self._native(module, pending, last=False)
                module, pending = self._ours(module, [step for step in steps if isinstance(step, Runner)]), []
            else:
                pending = list(map(str, steps))
        module = self._native(module, pending, last=True)
        if self._verify:
            errors = mismatches(self._source.decode(errors="replace"), self._emitted, self._verify != "all")
            for error in errors:
                print_error(f"{self._name}:{error.line}:1", error.message)
            self.succeeded = not errors
        return module

    def _native(self, module: bytes, steps: list[str], last: bool) -> bytes:
        # The native tool takes one textual pipeline a run.
        while steps[1:] and steps[0].startswith("--pass-pipeline="):
            module, steps = self._native(module, steps[:1], last=False), steps[1:]
        if not self.succeeded:
            return b""
        flags = [] if last else ["--emit-bytecode"]
        flags += ["--mlir-print-op-on-diagnostic=false"] if self._verify else []
        for name, value in self._command.options:
            if name in ("mlir-print-ir-before", "mlir-print-ir-after"):
                value = ",".join(item for item in (value or "").split(",") if "fixup-" not in item)
                flags += [f"--{name}={value}"] if value else []
            elif last or not name.startswith(_FOR_THE_LAST_STAGE):
                flags.append(f"--{name}" if value is None else f"--{name}={value}")
        # Given the file, the native tool names it in locations.
        is_whole_file = module is self._source and self._name != "<stdin>" and self._is_unchanged()
        file = [self._name] if is_whole_file else []
        done = run_opt([*flags, *steps, *file], module)
        stderr = done.stderr.decode(errors="replace").replace("<stdin>:", f"{self._name}:")
        self.succeeded = done.returncode == 0
        emitted = emitted_in(stderr)
        if self._verify and (emitted or self.succeeded):
            self._emitted += emitted
        else:
            sys.stderr.write(stderr)
            if not self.succeeded and not emitted:
                raise FixupError(f"torch-mlir-opt stopped with status {done.returncode}")
        return done.stdout

    def _is_unchanged(self) -> bool:
        path = Path(self._name)
        return path.is_file() and path.stat().st_size == len(self._source)

    def _ours(self, source: bytes, steps: list[Runner]) -> bytes:
        if not self.succeeded:
            return b""
        context = backend_context()
        module = parse_module(source, context)
        for step in steps:
            self._dump("before", step, module)
            report = Report()
            try:
                step.run_on_module(module.operation, report)
            except FixupError as error:
                self._fail(error)
                return b""
            self.warnings += warnings(report)
            self._dump("after", step, module)
        return bytecode(module)

    def _fail(self, error: FixupError) -> None:
        location = getattr(error, "location", None)
        line = column = 0
        if isinstance(location, ir.FileLineColLoc):
            line, column = location.start_line, location.start_col
        self.succeeded = False
        self._emitted.append(Diagnostic(line, "error", str(error)))
        if not self._verify:
            print_error(f"{self._name}:{line}:{column}" if line else self._name, error)

    def _dump(self, when: str, step: Runner, module: Any) -> None:
        for name, value in self._command.options:
            flag = f"mlir-print-ir-{when}"
            if name == f"{flag}-all" or (name == flag and step.flag in (value or "").split(",")):
                header = f"// -----// IR Dump {when.title()} Fixup: {step.flag} //----- //"
                print(header, module, sep="\n", file=sys.stderr)
                return
