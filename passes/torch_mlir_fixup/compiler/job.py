"""The stages of one compile: read, repair, lower, compile, check."""

from __future__ import annotations

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from torch_mlir import ir

from torch_mlir_fixup import targets
from torch_mlir_fixup.backends.iree.dispatches import RejectedKernel
from torch_mlir_fixup.backends.iree.parameters import Parameters
from torch_mlir_fixup.backends.iree.preparing import Preparation
from torch_mlir_fixup.compiler import refusals
from torch_mlir_fixup.compiler.compiled import Compiled, Result
from torch_mlir_fixup.compiler.describing import Signature
from torch_mlir_fixup.compiler.scratch import Scratch
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.extras import need
from torch_mlir_fixup.files import as_text
from torch_mlir_fixup.frontends.given import Given
from torch_mlir_fixup.frontends.source import Source
from torch_mlir_fixup.ir.graph import Program
from torch_mlir_fixup.ir.mlir_reader import first_error
from torch_mlir_fixup.limits import MAX_PLAINER_ATTEMPTS
from torch_mlir_fixup.listening import Listener
from torch_mlir_fixup.native import NativeFailure
from torch_mlir_fixup.options import CompileOptions, options_for_part
from torch_mlir_fixup.passes.framework.report import Report
from torch_mlir_fixup.passes.framework.runner import Runner
from torch_mlir_fixup.passes.framework.stages import PIPELINE, REPAIR
from torch_mlir_fixup.runtime.description import Description
from torch_mlir_fixup.targets import Form, Target

if TYPE_CHECKING:
    from torch_mlir_fixup.checking import Built

_WEIGHTS = "weights.safetensors"


def run_job(given: Given, options: CompileOptions, listener: Listener) -> Compiled:
    scratch = Scratch()
    with scratch.closed_on_failure():
        source = Source(given, options, scratch.path)
        job = _Job(source, options, listener, scratch.path)
        listener.will_read(data_files := _data_files(source))
        result = job.run()
    return Compiled(job.report, options.format, result, scratch, data_files)


def run_check(
    given: Given, module: Path, parameters: Path | None, options: CompileOptions, listener: Listener
) -> None:
    scratch = Scratch()
    with scratch.closed_on_failure():
        source = Source(given, options, scratch.path)
        listener.will_read(_data_files(source))
        _Job(source, options, listener, scratch.path).check_existing(module, parameters)
    scratch.close()


def digest_of_repair(given: Given, options: CompileOptions) -> str:
    """Equal for two models only if the passes, with a user's code in them, make the same of both."""
    scratch = Scratch()
    with scratch.closed_on_failure():
        job = _Job(Source(given, options, scratch.path), options, Listener(), scratch.path)
        found = job.digest_of_repair()
    scratch.close()
    return found


def _data_files(source: Source) -> list[Path]:
    if source.is_mlir or source.is_pytorch:
        return []
    from torch_mlir_fixup.onnx_io.loading import external_files

    return [source.data_dir / as_text(name) for name in external_files(source.model)]


def _target_of(options: CompileOptions) -> Target:
    if options.format == "onnx":
        return targets.ONNX
    if options.format == "mlir":
        return targets.mlir(options.to)
    need("-o FILE.vmfb", "iree", "iree", "iree.compiler", "iree.runtime")
    from torch_mlir_fixup.backends.iree.flags import processor_of

    return targets.iree_module(processor_of(options.iree_flags), options.to, options.externalize_params)


def _avoid_reserved_names(program: Program) -> None:
    """IREE takes a function of such a name for one of its own, and calls it when the module loads or goes."""
    for function in program.functions if program.source else ():
        if function.name in ("__init", "__deinit") or function.name.endswith("$async"):
            program.notes.append(f"the function is named 'main', since IREE reserves '{function.name}'")
            function.name = "main"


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
        self._description: Description | None = None
        self._preparation: Preparation | None = None
        # The nodes that IREE must not fuse, and why.
        self._apart: set[str] = set()
        self._remarks: list[str] = []

    def run(self) -> Result:
        if not self._options.wants_check:
            return self._build_with_fallback()
        from torch_mlir_fixup.checking import Checker
        from torch_mlir_fixup.checking.running.built import require_that_it_runs_here

        checker = Checker(self._options, self._source, self._listener, self._folder)
        require_that_it_runs_here(self._options)
        checker.find_inputs(reference := self._reference())
        result = self._build_with_fallback()
        checker.compare(reference, self._runnable(result), self._build_part)
        return result

    def check_existing(self, path: Path, parameters: Path | None) -> None:
        from torch_mlir_fixup.checking import Checker
        from torch_mlir_fixup.checking.running.existing import ExistingModule

        checker = Checker(self._options, self._source, self._listener, self._folder)
        module = ExistingModule(path, parameters, self._options.params_scope)
        self._options = module.with_its_sizes(self._options, self._source.program())
        built = module.built(reference := self._reference())
        checker.find_inputs(reference)
        checker.compare(reference, built, self._build_part if self._options.reduce else None)

    def digest_of_repair(self) -> str:
        result = self._repair_and_lower()
        hashed = hashlib.sha256(result.module.operation.get_asm(binary=True, enable_debug_info=True))
        constants = list(result.parameters.names) if result.parameters else []
        if self._preparation:
            constants += self._preparation.weights.names
            hashed.update(self._preparation.functions.encode())
        for constant in constants:
            hashed.update(constant.read() or b"")
        return hashed.hexdigest()

    def _reference(self) -> Program:
        with self._listener.stage(f"Reading {self._source.given.short_name}"):
            program = self._source.program()
            Runner(REPAIR, self._options, self._target).run(program, Report())
        return program

    def _build_with_fallback(self) -> Result:
        """Where IREE rejects a kernel, its nodes are compiled apart, and all else stays as it is."""
        for _ in range(MAX_PLAINER_ATTEMPTS):
            try:
                return self._build()
            except RejectedKernel as rejected:
                if self._apart >= rejected.nodes or self._target.form not in ("repaired", "torch"):
                    raise refusals.of_a_kernel(rejected, self.report) from None
                self._apart |= rejected.nodes
                self._remarks.append(
                    f"{rejected}; the {len(rejected.nodes)} nodes of that kernel are compiled apart"
                )
                self._listener.say([f"note: {self._remarks[-1]}"])
        try:
            return self._build()
        except RejectedKernel as rejected:
            raise refusals.of_a_kernel(rejected, self.report) from None

    def _build(self) -> Result:
        result = self._repair_and_lower()
        if not self._target.works_around_iree and _only_iree_runs(self.report):
            self._target = targets.mlir(self._target.form, for_iree=True)
            result = self._repair_and_lower()
        if not self._apart:
            self._listener.show(self.report, flags_are_applied=self._target.format == "vmfb")
        self.report.notes += self._remarks
        if self._target.format != "vmfb":
            return result
        if self.report.unsupported:
            raise refusals.of_unsupported_ops(result.program, self.report)
        result = replace(result, flatbuffer=self._compile(result))
        if self._preparation and self._preparation.has_archive:
            return replace(result, archive=self._folder / _WEIGHTS)
        self._require_that_it_loads(result)
        return result

    def _repair_and_lower(self) -> Result:
        options, target = self._options, self._target
        self.report = Report()
        runner = Runner(REPAIR if target.format == "onnx" else PIPELINE, options, target)
        parameters = None
        if options.externalize_params:
            parameters = Parameters(options.params_scope, options.num_elements_threshold)
        with self._listener.stage(f"Reading {self._source.given.short_name}"):
            program = self._source.program()
        if target.format != "onnx":
            _avoid_reserved_names(program)
        signature = Signature(program) if target.format == "vmfb" else None
        with self._listener.stage("Repairing"):
            runner.run(program, self.report)
            self.report.warnings += refusals.unranked_inputs(program) if target.format == "mlir" else []
            self._description = signature.described(target) if signature else None
            if signature and target.form in ("repaired", "torch"):
                may_archive = options.archives_large_weights
                self._preparation = Preparation(program, self._apart, not parameters, may_archive)
            if parameters:
                parameters.take_from(program)
            self._describe_the_archive(parameters)
            module = None if target.format == "onnx" else self._to_mlir(runner, program)
        if target.form != "repaired":
            module = self._lower(program, target.form)
        return Result(program, module, None, parameters)

    def _describe_the_archive(self, parameters: Parameters | None) -> None:
        if self._description and parameters:
            scope, entries = parameters.scope, parameters.described()
            self._description = replace(self._description, parameter_scope=scope, parameters=entries)
        elif self._description and self._preparation and self._preparation.has_archive:
            self._description = replace(self._description, parameter_scope=self._preparation.weights.scope)

    def _require_that_it_loads(self, result: Result) -> None:
        """For another machine, the limits of the runtime have been checked in the IR."""
        from torch_mlir_fixup.runtime.module import Module

        processor = self._description and self._description.processor
        if result.flatbuffer and processor and not processor.why_not_here() and not result.parameters:
            Module(result.flatbuffer, name="the compiled module")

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
            raise refusals.of_a_failure(failure, program, self.report) from None

    def _compile(self, result: Result) -> Path:
        from torch_mlir_fixup.backends.iree.compiling import Additions, compile_module
        from torch_mlir_fixup.backends.iree.flags import all_flags

        form = self._target.form
        # IREE has a torch-mlir of its own, with other defects than those that the passes know.
        lowered = self._lower(result.program, "torch") if form == "repaired" else result.module
        needed, given = self.report.iree_flags, self._options.iree_flags
        for flag in set(needed).difference(all_flags(needed, given)):
            self.report.warnings.append(warning := f"your flag overrides {flag}, so the results may be wrong")
            self._listener.say([f"warning: {warning}"])
        try:
            with self._listener.stage("Compiling with IREE"):
                additions = Additions(
                    self._description, self._preparation.functions if self._preparation else ""
                )
                flags = all_flags(
                    [*needed, *self._preparation.flags(self._folder / _WEIGHTS)]
                    if self._preparation
                    else needed,
                    given,
                )
                compiled = compile_module(lowered, form, flags, self._folder, additions)
        except NativeFailure as failure:
            raise refusals.of_a_failure(failure, result.program, self.report) from None
        for risk in compiled.risks:
            self.report.warnings.append(risk)
            self._listener.warn(risk)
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
            return result, self._compile(result)
        except NativeFailure as failure:
            if self._target.works_around_iree:
                raise
            self._listener.say([f"note: {failure}; checking the model with IREE's workarounds instead"])
        job = _Job(self._source, self._options, Listener(), self._folder)
        job._target = targets.mlir(self._target.form, for_iree=True)
        return job._compile_for_the_check(job._build())

    def _build_part(self, model: Any, folder: Path) -> Built:
        """What this job makes of a part that `--check` has cut out of the model."""
        job = _Job(self._source.with_model(model), options_for_part(self._options, model), Listener(), folder)
        return job._runnable(job._build())
