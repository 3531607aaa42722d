"""The stages of `torch-mlir-fixup`: read, repair, lower, compile, check, write."""

from __future__ import annotations

import argparse
import json
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from torch_mlir import ir

from torch_mlir_fixup.decompositions.framework.library import built_in
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.files import whole_file
from torch_mlir_fixup.ir.graph import Program
from torch_mlir_fixup.ir.mlir_reader import first_error
from torch_mlir_fixup.native import NativeFailure
from torch_mlir_fixup.passes.framework.assumptions import parse_pairs
from torch_mlir_fixup.passes.framework.report import Report
from torch_mlir_fixup.passes.framework.runner import Runner
from torch_mlir_fixup.passes.framework.stages import PIPELINE, REPAIR
from torch_mlir_fixup.tools.extras import need
from torch_mlir_fixup.tools.iree.parameters import Parameters
from torch_mlir_fixup.tools.output import Result, next_command, write
from torch_mlir_fixup.tools.source import Source
from torch_mlir_fixup.tools.summary import WAY_OUT
from torch_mlir_fixup.tools.terminal import Terminal

# These lay weights out anew, which would hold all of them in memory.
_COPY_WEIGHTS = ["constant-layout", "gemm-layout", "weight-panels"]
_OVERWRITTEN_REGISTER = (
    "IREE overwrites a register on some path through this module, which may then give wrong results; "
    "fix the dynamic sizes with --input-shape, or write ONNX with -o FILE.onnx"
)


class Job:
    """One run of the command. `folder` is scratch space."""

    def __init__(self, args: argparse.Namespace, folder: Path) -> None:
        self.args, self.folder = args, folder
        self.source = Source(args, folder)
        self.terminal = Terminal(args.quiet, args.verbose)
        self.report = Report()
        self.format = Path(args.output).suffix.lower()
        self.wants_check = bool(args.check or args.check_inputs or args.reduce)
        self.compiles = self.format == ".vmfb" or (self.wants_check and self.format != ".onnx")
        self.options: dict[str, Any] = {
            "input_shapes": parse_pairs("input-shape", args.input_shape),
            "dims": parse_pairs("dim", args.dim),
            "input_values": parse_pairs("input-value", args.input_value),
            "sequence_lengths": parse_pairs("sequence-length", args.sequence_length),
            "optionals": args.optional,
            "strict": args.strict,
            "sink_budget": args.sink_budget,
            "fixed_buffers": args.to in ("tosa", "stablehlo"),
            "load": args.load,
            "skip": args.skip + _COPY_WEIGHTS * args.externalize_params,
        }

    def run(self) -> None:
        self._check_flags()
        checker = self._checker() if self.wants_check else None
        result = self._build_with_fallback()
        if checker:
            reference = self.source.program()
            Runner(REPAIR, self.options).run(reference, Report())
            checker.run(reference, self._runnable(result), self._build_part, self.folder)
        with self.terminal.stage("Writing"):
            self._write_all(result)
        if command := next_command(result, self.args.output, self.report, self._archive):
            self.terminal.say([f"next: {command}"])

    def _build_with_fallback(self) -> Result:
        """A rewrite that is only for speed must not cost a model its module."""
        try:
            return self._build()
        except NativeFailure as failure:
            for_speed = {decomposition.name for decomposition in built_in() if decomposition.is_for_speed}
            if for_speed.isdisjoint(decision.rewrite for decision in self.report.decisions):
                raise
            self.terminal.say([f"warning: {failure}; trying again without the rewrites for speed"])
        self.report = Report()
        self.options["skip"] += sorted(for_speed)
        return self._build()

    def _build(self) -> Result:
        args = self.args
        runner = Runner(REPAIR if self.format == ".onnx" else PIPELINE, self.options, self.format == ".vmfb")
        parameters = None
        if args.externalize_params:
            parameters = Parameters(args.params_scope, args.num_elements_threshold)
        with self.terminal.stage(f"Reading {self.source.path.name}"):
            program = self.source.program()
        with self.terminal.stage("Repairing"):
            runner.run(program, self.report)
            if parameters:
                parameters.take_from(program)
            module = None if self.format == ".onnx" else self._to_mlir(runner, program)
        if args.to != "repaired":
            module = self._lower(program, args.to)
        self.terminal.show(self.report, flags_are_applied=self.format == ".vmfb")
        return Result(program, module, self._compile(program, module) if self.compiles else None, parameters)

    def _build_part(self, model: Any, folder: Path) -> Any:
        """What this command makes of a part that `--check` has cut out of the model."""
        from torch_mlir_fixup.tools.check.cutting import options_for_part

        job = Job(self.args, folder)
        job.source, job.terminal = self.source.with_model(model), Terminal(quiet=True)
        job.options = options_for_part(self.options, model)
        return job._runnable(job._build())

    def _runnable(self, result: Result) -> Any:
        from torch_mlir_fixup.tools.check import Built

        if not result.parameters:
            return Built(result.program, result.compiled)
        result.parameters.save(archive := self.folder / "parameters.irpa")
        return Built(result.program, result.compiled, archive, result.parameters.scope)

    @property
    def _archive(self) -> Path | None:
        args, output = self.args, Path(self.args.output)
        if not (args.externalize_params and args.save_params):
            return None
        if args.output == "-" and not args.save_params_to:
            raise FixupError("--externalize-params needs -o FILE, --save-params-to or --no-save-params")
        path: Path = args.save_params_to or output.with_name(f"{output.stem}_params.irpa")
        return path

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
        if self.wants_check and (args.optional or args.sequence_length):
            raise FixupError("--check cannot compare the new signature of --optional or --sequence-length")
        if args.externalize_params and (self.format == ".onnx" or args.to not in ("repaired", "torch")):
            raise FixupError(
                "--externalize-params is for IREE: it goes with .vmfb or torch-level MLIR output"
            )
        if self._archive:
            need("--externalize-params", "iree", "iree", "iree.runtime")
            others = [Path(path).resolve() for path in (args.input, args.output, args.report) if path]
            if self._archive.resolve() in others:
                raise FixupError("--save-params-to would overwrite the input, the output or the report")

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

        try:
            with self.terminal.stage(f"Lowering to {target}"):
                return lower(program, target, self.report, self.args.min_segment_size, self.args.no_fallback)
        except NativeFailure as failure:
            self._refuse_unsupported(failure)
            raise

    def _refuse_unsupported(self, failure: NativeFailure) -> None:
        if self.report.unsupported:
            lines = [str(failure), "these ops will not lower:", *map(str, self.report.unsupported), WAY_OUT]
            raise FixupError("\n  ".join(lines)) from None

    def _compile(self, program: Program, module: Any) -> Path:
        from torch_mlir_fixup.tools.iree.compiling import all_flags, compile_module

        # IREE has a torch-mlir of its own, with other defects than those that the passes know.
        lowered = self._lower(program, "torch") if self.args.to == "repaired" else module
        flags = all_flags(self.report.iree_flags, self.args.iree_flags)
        for flag in set(self.report.iree_flags).difference(flags):
            self.terminal.say([f"warning: your flag overrides {flag}, so the results may be wrong"])
        try:
            with self.terminal.stage("Compiling with IREE"):
                compiled = compile_module(lowered, self.args.to, flags, self.folder)
        except NativeFailure as failure:
            self._refuse_unsupported(failure)
            raise
        if not compiled.registers_are_sound:
            self.report.warnings.append(_OVERWRITTEN_REGISTER)
            self.terminal.warn(_OVERWRITTEN_REGISTER)
        return compiled.path

    def _write_all(self, result: Result) -> None:
        # Every file is opened before any is finished, so a bad path leaves none.
        with ExitStack() as files:
            if self.args.report:
                text = json.dumps(self.report.to_dict(), indent=2) + "\n"
                files.enter_context(whole_file(self.args.report)).write(text.encode())
            if result.parameters and self._archive:
                result.parameters.save(Path(files.enter_context(whole_file(self._archive)).name))
            write(result, self.args.output)


def run(args: argparse.Namespace) -> int:
    with tempfile.TemporaryDirectory(prefix="fixup-") as folder:
        Job(args, Path(folder)).run()
    return 0
