"""The stages of `torch-mlir-fixup`: read, repair, lower, compile, check, write."""

from __future__ import annotations

import argparse
import json
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any, BinaryIO

from torch_mlir import ir

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.files import whole_file
from torch_mlir_fixup.ir.graph import Program
from torch_mlir_fixup.ir.mlir_reader import first_error
from torch_mlir_fixup.passes.framework.assumptions import parse_pairs
from torch_mlir_fixup.passes.framework.report import Report
from torch_mlir_fixup.passes.framework.runner import Runner
from torch_mlir_fixup.passes.framework.stages import PIPELINE, REPAIR
from torch_mlir_fixup.tools.extras import need
from torch_mlir_fixup.tools.source import Source
from torch_mlir_fixup.tools.terminal import Terminal


class Job:
    """One run of the command. `folder` is scratch space."""

    def __init__(self, args: argparse.Namespace, folder: Path) -> None:
        self.args, self.folder = args, folder
        self.source = Source(args)
        self.terminal = Terminal(args.quiet)
        self.report = Report()
        self.format = Path(args.output).suffix.lower()
        self.wants_check = bool(args.check or args.check_inputs or args.reduce)
        self.compiles = self.format == ".vmfb" or (self.wants_check and self.format != ".onnx")
        self.options: dict[str, Any] = {
            "input_shapes": parse_pairs("input-shape", args.input_shape),
            "dims": parse_pairs("dim", args.dim),
            "input_values": parse_pairs("input-value", args.input_value),
            "strict": args.strict,
            "sink_budget": args.sink_budget,
            "load": args.load,
            "skip": args.skip,
        }

    def run(self) -> None:
        self._check_flags()
        checker = self._checker() if self.wants_check else None
        program, module, compiled = self._build()
        if checker:
            reference = self.source.program()
            Runner(REPAIR, self.options).run(reference, Report())
            checker.run(reference, self._runnable(program, compiled), self._build_part, self.folder)
        with self.terminal.stage("Writing"):
            self._write_all(program, module, compiled)

    def _build(self) -> tuple[Program, Any, Path | None]:
        runner = Runner(REPAIR if self.format == ".onnx" else PIPELINE, self.options, self.format == ".vmfb")
        with self.terminal.stage(f"Reading {self.source.path.name}"):
            program = self.source.program()
        with self.terminal.stage("Repairing"):
            runner.run(program, self.report)
            module = None if self.format == ".onnx" else self._to_mlir(runner, program)
        if self.args.to != "repaired":
            module = self._lower(program, self.args.to)
        self.terminal.show(self.report)
        return program, module, self._compile(program, module) if self.compiles else None

    def _build_part(self, model: Any, folder: Path) -> Any:
        """What this command makes of a part that `--check` has cut out of the model."""
        from torch_mlir_fixup.tools.check.cutting import options_for_part

        job = Job(self.args, folder)
        job.source, job.terminal = self.source.with_model(model), Terminal(quiet=True)
        job.options = options_for_part(self.options, model)
        program, _, compiled = job._build()
        return job._runnable(program, compiled)

    def _runnable(self, program: Program, compiled: Path | None) -> Any:
        from torch_mlir_fixup.tools.check import Built

        return Built(program, compiled)

    def _check_flags(self) -> None:
        args = self.args
        if self.format == ".onnx" and args.to != "repaired":
            raise FixupError(f"ONNX output holds the repaired model, so it cannot go with --to {args.to}")
        if self.format in (".onnxtxt", ".onnxtext"):
            raise FixupError("the output must be an .mlir, .mlirbc, .onnx or .vmfb file")
        if self.wants_check and self.source.is_mlir:
            raise FixupError("--check runs the original in onnxruntime, so it needs an ONNX input")
        if args.report and args.report.resolve() in (args.input.resolve(), Path(args.output).resolve()):
            raise FixupError("--report would overwrite the input or the output")
        if args.iree_flags and not self.compiles:
            raise FixupError(f"{args.iree_flags[0]} is for iree-compile, so it needs -o FILE.vmfb or --check")
        if self.format == ".vmfb":
            need("-o FILE.vmfb", "iree", "iree", "iree.compiler")

    def _checker(self) -> Any:
        from torch_mlir_fixup.tools.check import Checker

        return Checker(self.args, self.source, self.terminal, self.compiles)

    def _to_mlir(self, runner: Runner, program: Program) -> Any:
        runner.write(program)
        try:
            if not self.args.no_verify:
                program.module.operation.verify()
        except ir.MLIRError as error:
            raise FixupError(f"the repaired module does not verify: {first_error(error)}") from None
        return program.module

    def _lower(self, program: Program, target: str) -> Any:
        from torch_mlir_fixup.lowering import lower

        with self.terminal.stage(f"Lowering to {target}"):
            return lower(program, target, self.report, self.args.min_segment_size, self.args.no_fallback)

    def _compile(self, program: Program, module: Any) -> Path:
        from torch_mlir_fixup.tools.iree.compiling import all_flags, compile_module

        # IREE has a torch-mlir of its own, with other defects than those that the passes know.
        lowered = self._lower(program, "torch") if self.args.to == "repaired" else module
        flags = all_flags(self.report.iree_flags, self.args.iree_flags)
        with self.terminal.stage("Compiling with IREE"):
            return compile_module(lowered, self.args.to, flags, self.folder)

    def _write_all(self, program: Program, module: Any, compiled: Path | None) -> None:
        if not self.args.report:
            self._write(program, module, compiled)
            return
        # Both files are opened before either is finished, so a bad path leaves neither.
        with whole_file(self.args.report) as file:
            file.write(json.dumps(self.report.to_dict(), indent=2).encode() + b"\n")
            self._write(program, module, compiled)

    def _write(self, program: Program, module: Any, compiled: Path | None) -> None:
        output = Path(self.args.output)
        if module is None:
            from torch_mlir_fixup.onnx_io.exporter import save_onnx

            save_onnx(program, output)
        elif self.args.output == "-":
            self._write_mlir(module, sys.stdout.buffer)
            sys.stdout.flush()
        elif compiled and self.format == ".vmfb":
            with whole_file(output) as file, compiled.open("rb") as flatbuffer:
                shutil.copyfileobj(flatbuffer, file)
        else:
            with whole_file(output) as file:
                self._write_mlir(module, file)

    def _write_mlir(self, module: Any, file: BinaryIO) -> None:
        if self.format == ".mlirbc":
            module.operation.write_bytecode(file)
        else:
            file.write(module.operation.get_asm(binary=True, assume_verified=True) + b"\n")


def run(args: argparse.Namespace) -> int:
    with tempfile.TemporaryDirectory(prefix="fixup-") as folder:
        Job(args, Path(folder)).run()
    return 0
