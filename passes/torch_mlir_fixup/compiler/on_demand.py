"""The modules of a session that is given a model: from the cache, or compiled when they are first needed."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch_mlir_fixup.compiler.cache import Entry
from torch_mlir_fixup.compiler.compiled import Compiled
from torch_mlir_fixup.decompositions.framework.registry import OF_THE_PROGRAM
from torch_mlir_fixup.errors import FixupError, Refusal, RunError
from torch_mlir_fixup.extras import need
from torch_mlir_fixup.frontends.given import Given
from torch_mlir_fixup.listening import Listener
from torch_mlir_fixup.options import CompileOptions
from torch_mlir_fixup.runtime.description import Description
from torch_mlir_fixup.runtime.feeds import sequence_length
from torch_mlir_fixup.runtime.module import Module
from torch_mlir_fixup.runtime.session import Modules, OneModule


def modules_of(model: Any, threads: int, given_options: Mapping[str, Any]) -> Modules:
    if isinstance(model, Compiled):
        if given_options or model.format != "vmfb":
            raise FixupError("a session takes what compile_model made with format='vmfb', and no options")
        return OneModule(_loaded(model, threads))
    need("compiling a model", "iree", "iree.compiler")
    options = CompileOptions.of(given_options)
    if options.format != "vmfb":
        raise FixupError(f"a session runs a compiled module, so it cannot have format='{options.format}'")
    given = Given.of(model)
    entry = _entry(given, options)
    if module := _cached(entry, threads):
        return OneModule(module)
    compiler = _Compiler(given, options, threads)
    if compiler.open_sequences:
        return _ByLengths(compiler)
    return OneModule(compiler.module(options, entry))


def _entry(given: Given, options: CompileOptions) -> Entry | None:
    """None if the module rests on something that no key can hold, or is more than one file."""
    if OF_THE_PROGRAM or options.wants_check or options.externalize_params or given.is_pytorch:
        return None
    try:
        return Entry(given.content, given.data_dir(options.data_dir), options)
    except OSError:
        # Compiling names the file that cannot be read.
        return None


def _cached(entry: Entry | None, threads: int) -> Module | None:
    path = entry.find() if entry else None
    try:
        return Module(path, threads) if path else None
    except FixupError:
        # Another process has just made room.
        return None


def _loaded(compiled: Compiled, threads: int) -> Module:
    flatbuffer, archive = compiled.files()
    module = Module(flatbuffer, threads, archive)
    # Loading it again after a failed run reads the archive.
    module.owner = compiled if archive else None
    return module


class _Risks(Listener):
    has_warned = False

    def warn(self, risk: str) -> None:
        self.has_warned = True
        warnings.warn(risk, RuntimeWarning, stacklevel=1)


class _Compiler:
    def __init__(self, given: Given, options: CompileOptions, threads: int) -> None:
        from torch_mlir_fixup.compiler.describing import Signature
        from torch_mlir_fixup.frontends.source import Source
        from torch_mlir_fixup.onnx_io.loading import external_files

        self.given, self.options, self.threads = given, options, threads
        self.declared, self._data_files = Description([], []), []
        source = Source(given, options, Path())
        # Only an ONNX model has optionals, sequences and external data.
        if not (given.is_pytorch or source.is_mlir):
            declared = Signature(source.program()).as_declared()
            inputs = [port for port in declared.inputs if port.name not in options.input_values]
            self.declared, self._data_files = replace(declared, inputs=inputs), external_files(source.model)
        sequences = [port for port in self.declared.inputs if "seq(" in port.type]
        self.open_sequences = [port for port in sequences if port.name not in options.sequence_lengths]

    def module(self, options: CompileOptions, entry: Entry | None) -> Module:
        from torch_mlir_fixup.compiler.job import run_job

        optionals = [port.name for port in self.declared.inputs if port.type.startswith("optional(tensor")]
        listener = _Risks()
        compiled = run_job(self.given, replace(options, optionals=tuple(optionals)), listener)
        module = _loaded(compiled, self.threads)
        # A module from the cache would not warn again.
        if entry and not listener.has_warned:
            entry.store(compiled.files()[0], self._data_files)
        return module


class _ByLengths:
    def __init__(self, compiler: _Compiler) -> None:
        self._compiler, self._lock = compiler, threading.Lock()
        self._modules: dict[tuple[int | None, ...], Module] = {}
        self.description = compiler.declared

    def for_feed(self, feed: Mapping[str, Any]) -> Module:
        """The length of an optional sequence that is absent is None."""
        lengths = {
            port.name: None if feed.get(port.name) is None else sequence_length(port, feed[port.name])
            for port in self._compiler.open_sequences
        }
        key = tuple(lengths.values())
        with self._lock:
            if key not in self._modules:
                self._modules[key] = self._module(lengths)
            return self._modules[key]

    def _module(self, lengths: dict[str, int | None]) -> Module:
        compiler = self._compiler
        absent = {name: None for name, length in lengths.items() if length is None}
        present = {name: length for name, length in lengths.items() if length is not None}
        options = replace(
            compiler.options,
            input_values={**compiler.options.input_values, **absent},
            sequence_lengths={**compiler.options.sequence_lengths, **present},
        )
        entry = _entry(compiler.given, options)
        try:
            return _cached(entry, compiler.threads) or compiler.module(options, entry)
        except Refusal as refusal:
            raise RunError(f"with the sequence lengths {present}: {refusal}") from None
