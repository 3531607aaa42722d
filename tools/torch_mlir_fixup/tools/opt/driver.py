"""Runs a command line that has our passes or options, on each part of its input."""

from __future__ import annotations

import sys
from pathlib import Path

from torch_mlir_fixup.files import printable, read_mlir, whole_file
from torch_mlir_fixup.passes.framework.instrumentation.flags import MlirFlags
from torch_mlir_fixup.passes.framework.instrumentation.selection import Instruments
from torch_mlir_fixup.tools.opt.arguments import Command, parse_command
from torch_mlir_fixup.tools.opt.job import Job, Settings
from torch_mlir_fixup.tools.opt.loading import share_options
from torch_mlir_fixup.tools.opt.pipelines import check_listed_stages, dump_pipeline
from torch_mlir_fixup.tools.opt.reproducers import read_reproducer
from torch_mlir_fixup.tools.opt.steps import OurPass

_MARKER = "// -----"


def run(argv: list[str]) -> int:
    command = parse_command(argv)
    output, marker = command.take("o") or "-", command.take("split-input-file", _MARKER)
    joiner = command.take("output-split-marker") or _MARKER
    flags = command.take_flags("load", "skip", "run-reproducer", "dump-pass-pipeline")
    instruments = Instruments(MlirFlags(command.options), command.native_passes)
    source = read_mlir(None if command.input == "-" else Path(command.input))
    if flags.is_on("run-reproducer"):
        source = read_reproducer(source, command, flags.texts("load"))
    advice = share_options(command.steps, flags.texts("load"), flags.texts("skip"))
    for step in command.steps:
        if isinstance(step, OurPass):
            # Making the runner checks the options, before any pass has run.
            _ = step.runner
            check_listed_stages(step)
    if flags.is_on("dump-pass-pipeline"):
        print(dump_pipeline(command.steps), file=sys.stderr)
    settings = _settings(command, instruments)
    results, succeeded, lines_before = [], True, 0
    with instruments.reporting():
        for chunk in source.split(marker.encode()) if marker else [source]:
            # Blank lines keep the line numbers of the whole file.
            job = Job(command, b"\n" * lines_before + chunk, settings)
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


def _settings(command: Command, instruments: Instruments) -> Settings:
    on_failure, local = "mlir-pass-pipeline-crash-reproducer", "mlir-pass-pipeline-local-reproducer"
    flags = command.take_flags(on_failure, local, "mlir-generate-reproducer")
    settings = Settings(
        instruments,
        verify=command.take("verify-diagnostics", "all"),
        reproducer=flags.text("mlir-generate-reproducer"),
        crash_reproducer=flags.text(on_failure),
        is_local=flags.is_on(local) and bool(flags.text(on_failure)),
    )
    if settings.is_local:
        # The native tool narrows down its own failures.
        command.options += [(on_failure, settings.crash_reproducer), (local, None)]
    if settings.is_local or instruments.printer.has_module_scope:
        # It refuses both with threads.
        command.take_flags("mlir-disable-threading")
        command.options.append(("mlir-disable-threading", None))
    if settings.verify:
        command.take_flags("mlir-print-op-on-diagnostic")
        command.options.append(("mlir-print-op-on-diagnostic", "false"))
    return settings
