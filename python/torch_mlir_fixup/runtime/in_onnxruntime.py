"""Runs in onnxruntime what we cannot compile."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from torch_mlir_fixup.errors import FixupError, RunError
from torch_mlir_fixup.runtime.description import Description, ModelMetadata, Port
from torch_mlir_fixup.runtime.environment import CPU
from torch_mlir_fixup.runtime.errors import caught_as
from torch_mlir_fixup.runtime.options import RunOptions, SessionOptions
from torch_mlir_fixup.runtime.probing import is_onnxruntimes, without_side_effects
from torch_mlir_fixup.runtime.real import real_onnxruntime


class OnnxruntimeRunner:
    def __init__(self, model: Any, options: Any) -> None:
        try:
            self._session = real_onnxruntime("falling back").InferenceSession(model, options, [CPU])
        except Exception as error:
            raise caught_as(FixupError(str(error)), type(error).__name__) from None
        metadata = self._session.get_modelmeta()
        self.description = Description(
            _ports(self._session.get_inputs()),
            _ports(self._session.get_outputs()),
            ModelMetadata(*(getattr(metadata, field.name) for field in fields(ModelMetadata))),
            defaults=_ports(self._session.get_overridable_initializers()),
        )

    @staticmethod
    def as_the_program_asks(model: Any, sess_options: Any, threads: int) -> OnnxruntimeRunner:
        options = sess_options if is_onnxruntimes(sess_options) else _with_overrides(sess_options, threads)
        return OnnxruntimeRunner(model, options)

    @staticmethod
    def of_a_part(model: bytes, sess_options: Any, threads: int, only_infers: bool) -> OnnxruntimeRunner:
        """The program's overrides are in the part already. Only its libraries of custom ops are wanted."""
        options = _plain_options(sess_options, threads)
        if only_infers:
            levels = real_onnxruntime("falling back").GraphOptimizationLevel
            options.graph_optimization_level = levels.ORT_DISABLE_ALL
        try:
            return OnnxruntimeRunner(model, options)
        except FixupError:
            if not is_onnxruntimes(sess_options):
                raise
        # onnxruntime's own options do not show their libraries.
        with without_side_effects(sess_options, threads):
            return OnnxruntimeRunner(model, sess_options)

    def run(self, feed: Mapping[str, Any], run_options: Any) -> list[Any]:
        # A NumPy scalar is an array to a module, and must be one here too.
        feed = {
            name: np.asarray(value) if isinstance(value, np.generic) else value
            for name, value in feed.items()
        }
        try:
            outputs: list[Any] = self._session.run(None, feed, _real_options(run_options))
        except Exception as error:
            raise caught_as(RunError(str(error)), type(error).__name__) from None
        return outputs


def _real_options(run_options: Any) -> Any:
    return run_options.for_onnxruntime() if isinstance(run_options, RunOptions) else run_options


def write_optimized_model(model: Any, sess_options: Any, threads: int) -> None:
    """A program that sets `optimized_model_filepath` goes on to read that file."""
    real_onnxruntime("optimized_model_filepath")
    OnnxruntimeRunner.as_the_program_asks(model, sess_options, threads)


def _ports(infos: list[Any]) -> list[Port]:
    return [Port(info.name, info.type, shape=info.shape) for info in infos]


def _plain_options(sess_options: Any, threads: int) -> Any:
    options = real_onnxruntime("falling back").SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    # Its threads would keep the cores from the part that follows.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    for library in getattr(sess_options, "custom_op_libraries", ()):
        try:
            options.register_custom_ops_library(library)
        except Exception as error:
            raise FixupError(f"register_custom_ops_library: {error}") from None
    return options


def _with_overrides(sess_options: Any, threads: int) -> Any:
    options = _plain_options(sess_options, threads)
    if not isinstance(sess_options, SessionOptions):
        return options
    if sess_options.overrides.weights:
        raise FixupError(
            "add_initializer and add_external_initializers go neither with an .ort file nor with "
            "optimized_model_filepath\n  way out: give onnxruntime's own SessionOptions"
        )
    levels = real_onnxruntime("falling back").GraphOptimizationLevel
    options.graph_optimization_level = levels(int(sess_options.graph_optimization_level))
    options.optimized_model_filepath = os.fspath(sess_options.optimized_model_filepath)
    for key, value in sess_options.entries.items():
        options.add_session_config_entry(key, value)
    for name, size in sess_options.overrides.sizes_by_name.items():
        options.add_free_dimension_override_by_name(name, size)
    for denotation, size in sess_options.overrides.sizes_by_denotation.items():
        options.add_free_dimension_override_by_denotation(denotation, size)
    return options
