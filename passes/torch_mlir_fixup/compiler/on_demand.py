"""Opens a model for a session: with its options applied, compiled for each kind of feed, or falling back."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch_mlir_fixup.compiler.compiled import Compiled
from torch_mlir_fixup.compiler.session_model import SessionModel
from torch_mlir_fixup.compiler.session_modules import module_for
from torch_mlir_fixup.compiler.variants import open_for_every_feed
from torch_mlir_fixup.errors import FixupError, Refusal
from torch_mlir_fixup.extras import need
from torch_mlir_fixup.files import is_in_ort_format, printable
from torch_mlir_fixup.frontends.given import Given
from torch_mlir_fixup.options import CompileOptions
from torch_mlir_fixup.runtime.in_onnxruntime import OnnxruntimeRunner, write_optimized_model
from torch_mlir_fixup.runtime.opening import narrowed, open_module
from torch_mlir_fixup.runtime.options import Overrides, data_folder
from torch_mlir_fixup.runtime.probing import overrides_in
from torch_mlir_fixup.runtime.real import has_onnxruntime
from torch_mlir_fixup.runtime.running import ModuleRunner, Runner

_MOST_NAMED = 8


def open_for_a_session(
    source: Any,
    sess_options: Any,
    threads: int,
    falls_back: bool,
    given_options: Mapping[str, Any],
    default_options: Mapping[str, Any],
) -> Runner:
    if isinstance(source, Compiled):
        if given_options or source.format != "vmfb":
            raise FixupError("a session takes what compile_model made with format='vmfb', and no options")
        flatbuffer, archive = source.files()
        return open_module(flatbuffer, sess_options, threads, archive)
    if falls_back and is_in_ort_format(source) and has_onnxruntime():
        _warn_of_falling_back("the whole model", ["it is in onnxruntime's own .ort format"])
        return OnnxruntimeRunner.as_the_program_asks(source, sess_options, threads)
    need("compiling a model", "iree", "iree.compiler")
    options = CompileOptions.of({**default_options, **given_options})
    if options.format != "vmfb":
        raise FixupError(f"a session runs a compiled module, so it cannot have format='{options.format}'")
    # A later compile may find the program in another folder.
    options = replace(options, load=tuple(map(os.path.abspath, options.load)))
    given, folder = Given.of(source), data_folder(sess_options)
    model = SessionModel(given, given.data_dir(options.data_dir or (Path(folder) if folder else None)))
    if getattr(sess_options, "optimized_model_filepath", ""):
        write_optimized_model(given.content, sess_options, threads)
    opener = _Opener(sess_options, threads, falls_back and not options.strict and not options.wants_check)
    runner = opener.open(_with_overrides(model, sess_options, options), options)
    opener.warn()
    return runner


def _with_overrides(model: SessionModel, sess_options: Any, options: CompileOptions) -> SessionModel:
    def external_tensors() -> dict[str, bytes]:
        from torch_mlir_fixup.onnx_io.editing import external_initializers

        return {
            name: tensor.SerializeToString() for name, tensor in external_initializers(model.parsed()).items()
        }

    overrides = overrides_in(sess_options, model.declared, external_tensors if model.data_files else None)
    if overrides.are_empty:
        return model
    if not model.given.is_onnx:
        raise FixupError("add_initializer and free-dimension overrides need an ONNX model")
    edited = _edited(model, overrides)
    if edited.given.files and options.wants_check:
        raise FixupError(
            "`check` needs the model's data in files, and the session's options hold it in memory"
        )
    return edited


def _edited(model: SessionModel, overrides: Overrides) -> SessionModel:
    from torch_mlir_fixup.onnx_io import editing

    proto = model.parsed()
    editing.require_external(proto, overrides.external_initializers)
    files = editing.replace_initializers(proto, overrides.external_initializers | overrides.initializers)
    ports = [narrowed(port, overrides) for port in model.declared.inputs]
    editing.fix_input_sizes(proto, {port.name: port.shape or () for port in ports})
    return model.as_edited(proto, overrides.files | files)


class _Opener:
    def __init__(self, sess_options: Any, threads: int, falls_back: bool) -> None:
        self._sess_options, self._threads, self._falls_back = sess_options, threads, falls_back
        # Why nodes fall back. Those of the session's start make one warning.
        self._reasons: dict[str, bool] = {}
        self._has_started = False

    def open(self, model: SessionModel, options: CompileOptions) -> Runner:
        return open_for_every_feed(model, options, self._open_one)

    def _open_one(self, model: SessionModel, options: CompileOptions) -> Runner:
        try:
            return ModuleRunner(module_for(model, options, self._threads))
        except Refusal as refusal:
            if not self._falls_back or not model.given.is_onnx:
                raise
            if not has_onnxruntime():
                raise Refusal(f"{refusal}\n  or install onnxruntime, to which a session falls back") from None
            from torch_mlir_fixup.compiler.fallback import Fallback

            fallback = Fallback(model, options, refusal, self._sess_options, self._threads)
        self._reasons = dict.fromkeys(fallback.reasons, False) | self._reasons
        runner = fallback.runner(self.open)
        if self._has_started:
            self.warn()
        return runner

    def warn(self) -> None:
        self._has_started = True
        if untold := [reason for reason, is_told in self._reasons.items() if not is_told]:
            self._reasons = dict.fromkeys(self._reasons, True)
            _warn_of_falling_back("a part of the model", untold)


def _warn_of_falling_back(what: str, reasons: list[str]) -> None:
    lines = [f"{what} runs in onnxruntime, and fallback=False would refuse it:", *reasons[:_MOST_NAMED]]
    if reasons[_MOST_NAMED:]:
        lines.append(f"and {len(reasons) - _MOST_NAMED} more")
    warnings.warn("\n  ".join(map(printable, lines)), RuntimeWarning, stacklevel=1)
