"""The steps of one compile: repair, lower, compile with IREE. Each takes the job and the step before."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from torch_mlir import ir

from torch_mlir_fixup import targets
from torch_mlir_fixup.backends.iree.dispatches import RejectedKernel
from torch_mlir_fixup.backends.iree.parameters import Parameters
from torch_mlir_fixup.backends.iree.preparing import Preparation
from torch_mlir_fixup.compiler import refusals
from torch_mlir_fixup.compiler.compiled import Result
from torch_mlir_fixup.compiler.describing import Signature
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.files import mapped
from torch_mlir_fixup.frontends.source import Source
from torch_mlir_fixup.fusion.survey import BrokenClaim
from torch_mlir_fixup.garbage import seldom_collected
from torch_mlir_fixup.ir.graph import Program
from torch_mlir_fixup.ir.mlir_reader import first_error
from torch_mlir_fixup.ir.types import TensorType
from torch_mlir_fixup.limits import MAX_PLAINER_ATTEMPTS
from torch_mlir_fixup.listening import Listener
from torch_mlir_fixup.native import NativeFailure
from torch_mlir_fixup.options import CompileOptions
from torch_mlir_fixup.passes.framework.report import Report
from torch_mlir_fixup.passes.framework.runner import Runner
from torch_mlir_fixup.passes.framework.stages import PIPELINE, REPAIR
from torch_mlir_fixup.runtime.description import Description
from torch_mlir_fixup.targets import Form, Target

_WEIGHTS = "weights.safetensors"


@dataclass(frozen=True)
class Job:
    """What to compile, and for what. `folder` is scratch space."""

    source: Source
    options: CompileOptions
    target: Target
    listener: Listener
    folder: Path

    def with_iree_workarounds(self) -> Job:
        """For TOSA or StableHLO output that IREE will read."""
        return replace(self, target=targets.mlir(self.target.form, for_iree=True))


@dataclass(frozen=True)
class Draft:
    """A model on its way through the steps. `job` is the one that made it."""

    job: Job
    result: Result
    report: Report
    has_dynamic_signature: bool
    description: Description | None
    preparation: Preparation | None


@seldom_collected()
def build(job: Job) -> Draft:
    """The whole chain."""
    draft = lower(repair(job))
    has_host = any(segment.reason for segment in draft.report.segments)
    # Only IREE runs TOSA or StableHLO that has a host function or dynamic sizes.
    if not job.target.works_around_iree and (has_host or draft.has_dynamic_signature):
        draft = lower(repair(job.with_iree_workarounds()))
    is_compiled = job.target.format == "vmfb"
    job.listener.show(draft.report, flags_are_applied=is_compiled)
    return _compile_or_unfuse(draft) if is_compiled else draft


def repair(job: Job, unfused: frozenset[str] = frozenset()) -> Draft:
    """IREE will fuse no op of the nodes that `unfused` names."""
    try:
        return _repair(job, unfused)
    except BrokenClaim:
        return _repair(replace(job, target=replace(job.target, has_claims=False)), unfused)


def _repair(job: Job, unfused: frozenset[str]) -> Draft:
    options, target, report = job.options, job.target, Report()
    runner = Runner(REPAIR if target.format == "onnx" else PIPELINE, options, target)
    parameters = preparation = None
    if options.externalize_params:
        parameters = Parameters(options.params_scope, options.num_elements_threshold)
    with job.listener.stage(f"Reading {job.source.given.short_name}"):
        program = job.source.program()
    if target.format != "onnx":
        _avoid_reserved_names(program)
    signature = Signature(program) if target.format == "vmfb" else None
    with job.listener.stage("Repairing"):
        runner.run(program, report)
        report.warnings += refusals.unranked_inputs(program) if target.format == "mlir" else []
        is_dynamic = _has_dynamic_signature(program)
        description = signature.described(target) if signature else None
        if signature and target.form in ("repaired", "torch"):
            preparation = Preparation(
                program, unfused, target.gpu, not parameters, options.archives_large_weights
            )
        if parameters:
            parameters.take_from(program)
        description = description and _with_archive(description, parameters, preparation)
        module = None if target.format == "onnx" else _to_mlir(runner, program, options)
    return Draft(job, Result(program, module, None, parameters), report, is_dynamic, description, preparation)


def lower(draft: Draft) -> Draft:
    """To the form that `--to` asks for."""
    form = draft.job.target.form
    if form == "repaired":
        return draft
    return replace(draft, result=replace(draft.result, module=_lowered_to(form, draft)))


def compile_with_iree(draft: Draft) -> Draft:
    from torch_mlir_fixup.backends.iree.compiling import Additions, compile_module
    from torch_mlir_fixup.backends.iree.flags import all_flags

    job, report, preparation = draft.job, draft.report, draft.preparation
    form = job.target.form
    # IREE has a torch-mlir of its own, with other defects than those that the passes know.
    module = _lowered_to("torch", draft) if form == "repaired" else draft.result.module
    needed, given = report.iree_flags, job.options.iree_flags
    for flag in set(needed).difference(all_flags(needed, given)):
        report.warnings.append(warning := f"your flag overrides {flag}, so the results may be wrong")
        job.listener.say([f"warning: {warning}"])
    try:
        with job.listener.stage("Compiling with IREE"):
            for_weights = preparation.flags(job.folder / _WEIGHTS) if preparation else []
            flags = all_flags([*needed, *for_weights], given)
            additions = Additions(draft.description, preparation.functions if preparation else "")
            compiled = compile_module(module, form, flags, job.folder, additions)
    except NativeFailure as failure:
        raise refusals.of_a_failure(failure, draft.result.program, report) from None
    for risk in compiled.risks:
        report.warnings.append(risk)
        job.listener.warn(risk)
    archive = job.folder / _WEIGHTS if preparation and preparation.has_archive else None
    return replace(draft, result=replace(draft.result, flatbuffer=compiled.path, archive=archive))


def _compile_or_unfuse(draft: Draft) -> Draft:
    """Where IREE rejects a kernel, its nodes are compiled without fusion, and all else stays as it is."""
    job = draft.job
    unfused: frozenset[str] = frozenset()
    notes: list[str] = []
    while True:
        if draft.report.unsupported:
            raise refusals.of_unsupported_ops(draft.result.program, draft.report)
        try:
            return _loadable(compile_with_iree(draft))
        except RejectedKernel as rejected:
            if len(notes) == MAX_PLAINER_ATTEMPTS or unfused >= rejected.nodes or not draft.preparation:
                raise refusals.of_a_kernel(rejected, draft.result.program) from None
            unfused |= rejected.nodes
            notes.append(
                f"{rejected}; the {len(rejected.nodes)} nodes of that kernel are compiled without fusion"
            )
        job.listener.say([f"note: {notes[-1]}"])
        draft = lower(repair(job, unfused))
        draft.report.notes += notes


def _loadable(draft: Draft) -> Draft:
    """Raises unless the runtime loads the module. For another machine, its limits were checked in the IR."""
    from torch_mlir_fixup.runtime.module import Module

    result, processor = draft.result, draft.description and draft.description.processor
    stands_alone = not result.parameters and not result.archive
    if result.flatbuffer and stands_alone and processor and not processor.why_not_here():
        with result.flatbuffer.open("rb") as file:
            Module(mapped(file), name="the compiled module")
    return draft


def _avoid_reserved_names(program: Program) -> None:
    """IREE takes a function of such a name for one of its own, and calls it when the module loads or goes."""
    for function in program.functions if program.source else ():
        if function.name in ("__init", "__deinit") or function.name.endswith("$async"):
            program.notes.append(f"the function is named 'main', since IREE reserves '{function.name}'")
            function.name = "main"


def _has_dynamic_signature(program: Program) -> bool:
    bodies = [function.body for function in program.functions if function.public]
    types = [value.type for body in bodies for value in (*body.args, *body.outputs)]
    return any(isinstance(type, TensorType) and type.shape and not type.is_static for type in types)


def _with_archive(
    description: Description, parameters: Parameters | None, preparation: Preparation | None
) -> Description:
    if parameters:
        return replace(description, parameter_scope=parameters.scope, parameters=parameters.described())
    if preparation and preparation.has_archive:
        return replace(description, parameter_scope=preparation.weights.scope)
    return description


def _to_mlir(runner: Runner, program: Program, options: CompileOptions) -> Any:
    runner.write(program)
    try:
        if not options.no_verify:
            program.module.operation.verify()
    except ir.MLIRError as error:
        raise FixupError(f"the repaired module does not verify: {first_error(error)}") from None
    return program.module


def _lowered_to(form: Form, draft: Draft) -> Any:
    from torch_mlir_fixup import lowering

    program, options = draft.result.program, draft.job.options
    try:
        with draft.job.listener.stage(f"Lowering to {form}"):
            return lowering.lower(program, form, draft.report, options.min_segment_size, options.no_fallback)
    except NativeFailure as failure:
        raise refusals.of_a_failure(failure, program, draft.report) from None
