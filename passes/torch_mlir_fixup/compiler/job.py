"""Runs one job from its file to its result: the chain of `steps.py`, with `--check` around it."""

from __future__ import annotations

import hashlib
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from torch_mlir_fixup import targets
from torch_mlir_fixup.compiler import steps
from torch_mlir_fixup.compiler.blaming import build_or_blame
from torch_mlir_fixup.compiler.compiled import Compiled
from torch_mlir_fixup.compiler.scratch import Scratch
from torch_mlir_fixup.compiler.steps import Draft, Job
from torch_mlir_fixup.extras import need
from torch_mlir_fixup.files import as_text
from torch_mlir_fixup.frontends.given import Given
from torch_mlir_fixup.frontends.source import Source
from torch_mlir_fixup.ir.graph import Program
from torch_mlir_fixup.listening import Listener
from torch_mlir_fixup.native import NativeFailure
from torch_mlir_fixup.options import CompileOptions, options_for_part
from torch_mlir_fixup.passes.framework.report import Report
from torch_mlir_fixup.passes.framework.runner import Runner
from torch_mlir_fixup.passes.framework.stages import REPAIR
from torch_mlir_fixup.targets import Target

if TYPE_CHECKING:
    from torch_mlir_fixup.checking import Built


def run_job(given: Given, options: CompileOptions, listener: Listener) -> Compiled:
    scratch = Scratch()
    with scratch.closed_on_failure():
        job = _job_of(given, options, listener, scratch.path)
        listener.will_read(data_files := _data_files(job.source))
        draft = _build_and_check(job) if options.wants_check else build_or_blame(job)
    driver = job.target.gpu.driver if job.target.gpu else ""
    return Compiled(draft.report, options.format, draft.result, scratch, data_files, driver)


def run_check(
    given: Given, path: Path, parameters: Path | None, options: CompileOptions, listener: Listener
) -> None:
    """Compares the module at `path`, which was compiled earlier, with its model."""
    from torch_mlir_fixup.checking import Checker
    from torch_mlir_fixup.checking.running.existing import ExistingModule

    scratch = Scratch()
    with scratch.closed_on_failure():
        job = _job_of(given, options, listener, scratch.path)
        listener.will_read(_data_files(job.source))
        checker = Checker(options, job.source, listener, job.folder)
        module = ExistingModule(path, parameters, options.params_scope)
        job = replace(job, options=module.with_its_sizes(options, job.source.program()))
        built = module.built(reference := _reference(job))
        checker.find_inputs(reference)
        checker.compare(reference, built, partial(_build_part, job) if options.reduce else None)
    scratch.close()


def digest_of_repair(given: Given, options: CompileOptions) -> str:
    """Equal for two models only if the passes, with a user's code in them, make the same of both."""
    scratch = Scratch()
    with scratch.closed_on_failure():
        draft = steps.lower(steps.repair(_job_of(given, options, Listener(), scratch.path)))
        result = draft.result
        hashed = hashlib.sha256(result.module.operation.get_asm(binary=True, enable_debug_info=True))
        constants = list(result.parameters.names) if result.parameters else []
        if draft.preparation:
            constants += draft.preparation.weights.names
            hashed.update(draft.preparation.functions.encode())
        for constant in constants:
            hashed.update(constant.read() or b"")
    scratch.close()
    return hashed.hexdigest()


def _job_of(given: Given, options: CompileOptions, listener: Listener, folder: Path) -> Job:
    return Job(Source(given, options, folder), options, _target_of(options), listener, folder)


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
    from torch_mlir_fixup.backends.iree.flags import gpu_of, processor_of

    device = processor_of(options.iree_flags) or gpu_of(options.iree_flags)
    return targets.iree_module(device, options.to, options.externalize_params)


def _build_and_check(job: Job) -> Draft:
    from torch_mlir_fixup.checking import Checker
    from torch_mlir_fixup.checking.running.built import require_that_it_runs_here

    checker = Checker(job.options, job.source, job.listener, job.folder)
    require_that_it_runs_here(job.options)
    checker.find_inputs(reference := _reference(job))
    draft = build_or_blame(job)
    checker.compare(reference, _runnable(draft), partial(_build_part, job))
    return draft


def _reference(job: Job) -> Program:
    """The repaired model in ONNX operators, whose Ifs and Loops the check steers."""
    with job.listener.stage(f"Reading {job.source.given.short_name}"):
        program = job.source.program()
        Runner(REPAIR, job.options, job.target).run(program, Report())
    return program


def _build_part(job: Job, model: Any, folder: Path) -> Built:
    """What the job makes of a part that `--check` has cut out of the model."""
    source, options = job.source.with_model(model), options_for_part(job.options, model)
    return _runnable(steps.build(Job(source, options, _target_of(options), Listener(), folder)))


def _runnable(draft: Draft) -> Built:
    from torch_mlir_fixup.checking import Built

    result = (_compiled_for_the_check(draft) if draft.job.target.format == "mlir" else draft).result
    if not result.parameters:
        return Built(result.program, result.flatbuffer)
    result.parameters.save(archive := draft.job.folder / "parameters.irpa")
    return Built(result.program, result.flatbuffer, archive, result.parameters.scope)


def _compiled_for_the_check(draft: Draft) -> Draft:
    job = draft.job
    try:
        return steps.compile_with_iree(draft)
    except NativeFailure as failure:
        if job.target.works_around_iree:
            raise
        job.listener.say([f"note: {failure}; checking the model with IREE's workarounds instead"])
    return steps.compile_with_iree(steps.build(replace(job.with_iree_workarounds(), listener=Listener())))
