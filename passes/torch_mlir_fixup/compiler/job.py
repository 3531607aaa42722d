"""The stages of one compile: read, repair, lower, compile, check."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from torch_mlir import ir

from torch_mlir_fixup import targets
from torch_mlir_fixup.backends.iree.parameters import Parameters
from torch_mlir_fixup.compiler.compiled import Compiled, Result, Scratch
from torch_mlir_fixup.compiler.describing import Signature
from torch_mlir_fixup.decompositions.framework.library import members
from torch_mlir_fixup.decompositions.sets import FOR_SPEED
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.extras import need
from torch_mlir_fixup.frontends.given import Given
from torch_mlir_fixup.frontends.source import Source
from torch_mlir_fixup.ir.graph import Program
from torch_mlir_fixup.ir.mlir_reader import first_error
from torch_mlir_fixup.listening import Listener
from torch_mlir_fixup.native import NativeFailure
from torch_mlir_fixup.options import CompileOptions
from torch_mlir_fixup.passes.framework.report import WAY_OUT, Report
from torch_mlir_fixup.passes.framework.runner import Runner
from torch_mlir_fixup.passes.framework.stages import PIPELINE, REPAIR
from torch_mlir_fixup.runtime.description import Description
from torch_mlir_fixup.targets import Form, Target

if TYPE_CHECKING:
    from torch_mlir_fixup.checking import Built

_OVERWRITTEN_REGISTER = (
    "IREE overwrites a register on some path through this module, which may then give wrong results; "
    "fix the dynamic sizes with --input-shape, or write ONNX with -o FILE.onnx"
)


def run_job(given: Given, options: CompileOptions, listener: Listener) -> Compiled:
    scratch = Scratch()
    try:
        job = _Job(Source(given, options, scratch.path), options, listener, scratch.path)
        result = job.run()
    except BaseException as error:
        scratch.close()
        if isinstance(error, OSError) and not isinstance(error, BrokenPipeError):
            raise FixupError(f"cannot work in {scratch.path.parent}: {error}; TMPDIR moves that") from error
        raise
    return Compiled(job.report, options.format, result, scratch)


def _target_of(options: CompileOptions) -> Target:
    if options.format == "onnx":
        return targets.ONNX
    if options.format == "mlir":
        return targets.mlir(options.to)
    need("-o FILE.vmfb", "iree", "iree", "iree.compiler", "iree.runtime")
    from torch_mlir_fixup.backends.iree.flags import processor_of

    return targets.iree_module(processor_of(options.iree_flags), options.to, options.externalize_params)


def _only_iree_runs(report: Report) -> bool:
    """Whether TOSA or StableHLO output has a host, or dynamic sizes."""
    has_host = any(segment.reason for segment in report.segments)
    return has_host or any("?" in port.type for port in report.inputs + report.outputs)


class _Job:
    """`folder` is scratch space."""

    def __init__(self, source: Source, options: CompileOptions, listener: Listener, folder: Path) -> None:
        self._source, self._options, self._listener, self._folder = source, options, listener, folder
        self._target = _target_of(options)
        self.report = Report()

    def run(self) -> Result:
        if not self._options.wants_check:
            return self._build_with_fallback()
        from torch_mlir_fixup.checking import Checker

        checker = Checker(self._options, self._source, self._listener)
        result = self._build_with_fallback()
        reference = self._source.program()
        Runner(REPAIR, self._options, self._target).run(reference, Report())
        checker.run(reference, self._runnable(result), self._build_part, self._folder)
        return result

    def _build_with_fallback(self) -> Result:
        """A rewrite that is only for speed must not cost a model its module."""
        try:
            return self._build()
        except NativeFailure as failure:
            for_speed = {decomposition.name for decomposition in members(FOR_SPEED)}
            if for_speed.isdisjoint(decision.rewrite for decision in self.report.decisions):
                raise
            warning = f"{failure}; trying again without the rewrites for speed"
        self._listener.say([f"warning: {warning}"])
        self._options = replace(self._options, skip=(*self._options.skip, *sorted(for_speed)))
        result = self._build()
        self.report.warnings.append(warning)
        return result

    def _build(self) -> Result:
        result, description = self._repair_and_lower()
        if not self._target.works_around_iree and _only_iree_runs(self.report):
            self._target = targets.mlir(self._target.form, for_iree=True)
            result, description = self._repair_and_lower()
        self._listener.show(self.report, flags_are_applied=self._target.format == "vmfb")
        if self._target.format != "vmfb":
            return result
        return replace(result, flatbuffer=self._compile(result, description))

    def _repair_and_lower(self) -> tuple[Result, Description | None]:
        options, target = self._options, self._target
        self.report = Report()
        runner = Runner(REPAIR if target.format == "onnx" else PIPELINE, options, target)
        parameters = None
        if options.externalize_params:
            parameters = Parameters(options.params_scope, options.num_elements_threshold)
        with self._listener.stage(f"Reading {self._source.given.short_name}"):
            program = self._source.program()
        signature = Signature(program) if target.format == "vmfb" else None
        with self._listener.stage("Repairing"):
            runner.run(program, self.report)
            scope = parameters.scope if parameters else None
            description = signature.described(target, scope) if signature else None
            if parameters:
                parameters.take_from(program)
            module = None if target.format == "onnx" else self._to_mlir(runner, program)
        if target.form != "repaired":
            module = self._lower(program, target.form)
        return Result(program, module, None, parameters), description

    def _to_mlir(self, runner: Runner, program: Program) -> Any:
        runner.write(program)
        try:
            if not self._options.no_verify:
                program.module.operation.verify()
        except ir.MLIRError as error:
            raise FixupError(f"the repaired module does not verify: {first_error(error)}") from None
        return program.module

    def _lower(self, program: Program, form: Form) -> Any:
        from torch_mlir_fixup.lowering import lower

        options = self._options
        try:
            with self._listener.stage(f"Lowering to {form}"):
                return lower(program, form, self.report, options.min_segment_size, options.no_fallback)
        except NativeFailure as failure:
            self._refuse_unsupported(failure)
            raise

    def _refuse_unsupported(self, failure: NativeFailure) -> None:
        if self.report.unsupported:
            lines = [str(failure), "these ops will not lower:", *map(str, self.report.unsupported), WAY_OUT]
            raise FixupError("\n  ".join(lines)) from None

    def _compile(self, result: Result, description: Description | None) -> Path:
        from torch_mlir_fixup.backends.iree.compiling import compile_module
        from torch_mlir_fixup.backends.iree.flags import all_flags

        form = self._target.form
        # IREE has a torch-mlir of its own, with other defects than those that the passes know.
        lowered = self._lower(result.program, "torch") if form == "repaired" else result.module
        flags = all_flags(self.report.iree_flags, self._options.iree_flags)
        for flag in set(self.report.iree_flags).difference(flags):
            self.report.warnings.append(warning := f"your flag overrides {flag}, so the results may be wrong")
            self._listener.say([f"warning: {warning}"])
        try:
            with self._listener.stage("Compiling with IREE"):
                compiled = compile_module(lowered, form, flags, self._folder, description)
        except NativeFailure as failure:
            self._refuse_unsupported(failure)
            raise
        if not compiled.registers_are_sound:
            self.report.warnings.append(_OVERWRITTEN_REGISTER)
            self._listener.warn(_OVERWRITTEN_REGISTER)
        return compiled.path

    # For `--check`

    def _runnable(self, result: Result) -> Built:
        from torch_mlir_fixup.checking import Built

        flatbuffer = result.flatbuffer
        if self._target.format == "mlir":
            result, flatbuffer = self._compile_for_the_check(result)
        if not result.parameters:
            return Built(result.program, flatbuffer)
        result.parameters.save(archive := self._folder / "parameters.irpa")
        return Built(result.program, flatbuffer, archive, result.parameters.scope)

    def _compile_for_the_check(self, result: Result) -> tuple[Result, Path]:
        try:
            return result, self._compile(result, None)
        except NativeFailure as failure:
            if self._target.works_around_iree:
                raise
            self._listener.say([f"note: {failure}; checking the model with IREE's workarounds instead"])
        job = _Job(self._source, self._options, Listener(), self._folder)
        job._target = targets.mlir(self._target.form, for_iree=True)
        return job._compile_for_the_check(job._build())

    def _build_part(self, model: Any, folder: Path) -> Built:
        """What this job makes of a part that `--check` has cut out of the model."""
        from torch_mlir_fixup.checking.cutting import options_for_part

        job = _Job(self._source.with_model(model), options_for_part(self._options, model), Listener(), folder)
        return job._runnable(job._build())
