"""The module for a session's model: from the cache, or compiled into it."""

from __future__ import annotations

import contextlib
import json
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch_mlir_fixup.compiler.cache import Entry
from torch_mlir_fixup.compiler.cache_keys import module_key
from torch_mlir_fixup.compiler.session_listener import SessionListener
from torch_mlir_fixup.compiler.session_model import SessionModel
from torch_mlir_fixup.decompositions.framework.registry import OF_THE_PROGRAM
from torch_mlir_fixup.errors import FixupError, Refusal
from torch_mlir_fixup.files import release_mapped_pages
from torch_mlir_fixup.options import CompileOptions
from torch_mlir_fixup.processes import unwinding_on_termination
from torch_mlir_fixup.runtime.module import Module

_MODULE, _ARCHIVE, _OUTCOME = "module.vmfb", "weights", "outcome.json"


def module_for(model: SessionModel, options: CompileOptions, threads: int) -> Module:
    """Raises `Refusal`, also from the cache: a session that falls back need not find the nodes again."""
    optionals = [port.name for port in model.declared.inputs if port.type.startswith("optional(tensor")]
    options = replace(
        options,
        optionals=tuple(name for name in optionals if name not in options.input_values),
        data_dir=model.data_dir,
        archives_large_weights=not options.wants_check,
    )
    listener = SessionListener(model.given.short_name)
    entry = _entry(model, options)
    if entry and (module := _cached(entry, threads)):
        return module
    with unwinding_on_termination(), contextlib.ExitStack() as lock:
        if entry:
            lock.enter_context(entry.alone(lambda: listener.stage("Waiting for another compile of it")))
            if module := _cached(entry, threads):
                return module
        return _compiled(model, options, threads, entry, listener)


def _entry(model: SessionModel, options: CompileOptions) -> Entry | None:
    if options.wants_check or model.given.is_pytorch:
        return None
    try:
        contents = model.digests()
        if options.load or OF_THE_PROGRAM:
            from torch_mlir_fixup.compiler.job import digest_of_repair

            # A user's code may read any module, file or variable, so the key holds what that code makes.
            contents.append(digest_of_repair(model.given, options))
        return Entry(module_key(contents, options))
    except (OSError, FixupError):
        # Compiling names the file that cannot be read, or the node.
        return None


def _cached(entry: Entry, threads: int) -> Module | None:
    if not (folder := entry.find()):
        return None
    try:
        outcome = json.loads((folder / _OUTCOME).read_bytes())
        archive = next(folder.glob(f"{_ARCHIVE}.*"), None)
        module = None if "refusal" in outcome else Module(folder / _MODULE, threads, archive)
    except (OSError, FixupError):
        # Another process has just made room.
        return None
    if not module:
        raise Refusal(outcome["refusal"], nodes=outcome["nodes"])
    _warn(outcome["risks"])
    return module


def _compiled(
    model: SessionModel, options: CompileOptions, threads: int, entry: Entry | None, listener: SessionListener
) -> Module:
    from torch_mlir_fixup.compiler.job import run_job

    def store(outcome: dict[str, Any], files: dict[str, Path]) -> None:
        if entry and not model.has_changed():
            entry.store({_OUTCOME: json.dumps(outcome).encode(), **files})

    listener.begin()
    try:
        compiled = run_job(model.given, options, listener)
    except Refusal as refusal:
        store({"refusal": str(refusal), "nodes": refusal.nodes}, {})
        raise
    with compiled:
        flatbuffer, archive = compiled.files()
        release_mapped_pages()
        files = {_MODULE: flatbuffer} | ({_ARCHIVE + archive.suffix: archive} if archive else {})
        store({"risks": listener.risks}, files)
        listener.end()
        _warn(listener.risks)
        return Module(flatbuffer, threads, archive, name="the compiled module")


def _warn(risks: list[str]) -> None:
    for risk in risks:
        warnings.warn(risk, RuntimeWarning, stacklevel=1)
