"""The options of a session and of a run, under onnxruntime's names."""

from __future__ import annotations

import numbers
import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from torch_mlir_fixup.errors import FixupError, RunError
from torch_mlir_fixup.facts.values import Array
from torch_mlir_fixup.runtime.environment import CPU, ExecutionMode, ExecutionOrder, GraphOptimizationLevel
from torch_mlir_fixup.runtime.errors import caught_as
from torch_mlir_fixup.runtime.real import real_onnxruntime
from torch_mlir_fixup.runtime.values import content_of

DATA_FOLDER = "session.model_external_initializers_file_folder_path"


@dataclass
class Overrides:
    """What a session's options change in the model."""

    initializers: dict[str, Array] = field(default_factory=dict)
    # Unlike the others, each of these must replace an initializer of the same type and shape.
    external_initializers: dict[str, Array] = field(default_factory=dict)
    # External data, by the name of its file.
    files: dict[str, memoryview] = field(default_factory=dict)
    sizes_by_name: dict[str, int] = field(default_factory=dict)
    sizes_by_denotation: dict[str, int] = field(default_factory=dict)

    @property
    def weights(self) -> list[str]:
        """The names of the initializers and files that are replaced."""
        return [*self.initializers, *self.external_initializers, *self.files]

    @property
    def are_empty(self) -> bool:
        return not (self.weights or self.sizes_by_name or self.sizes_by_denotation)


class _Entries(dict[str, str]):
    def __missing__(self, key: str) -> str:
        raise RuntimeError(f"the options have no entry '{key}'")


@dataclass
class SessionOptions:
    """0 threads are one for each core. The attributes after the first two change nothing in a session."""

    intra_op_num_threads: int = 0
    optimized_model_filepath: str = ""
    inter_op_num_threads: int = 0
    graph_optimization_level: Any = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: Any = ExecutionMode.ORT_SEQUENTIAL
    execution_order: Any = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""

    def __post_init__(self) -> None:
        self.overrides, self.entries = Overrides(), _Entries()
        self.custom_op_libraries: list[str] = []

    def add_session_config_entry(self, key: str, value: str) -> None:
        self.entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return self.entries[key]

    def add_initializer(self, name: str, value: Any) -> None:
        self.overrides.initializers[name] = np.asarray(content_of(value))

    def add_external_initializers(self, names: Sequence[str], values: Sequence[Any]) -> None:
        for name, value in zip(names, values, strict=True):
            self.overrides.external_initializers[name] = np.asarray(content_of(value))

    def add_external_initializers_from_files_in_memory(
        self, names: Sequence[str], buffers: Sequence[Any], lengths: Sequence[int]
    ) -> None:
        for name, buffer, length in zip(names, buffers, lengths, strict=True):
            self.overrides.files[os.path.normpath(name)] = memoryview(buffer).cast("B")[:length]

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        self.overrides.sizes_by_name[name] = size

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        self.overrides.sizes_by_denotation[denotation.lower()] = size

    def register_custom_ops_library(self, path: str | os.PathLike[str]) -> None:
        """Its ops fall back to onnxruntime."""
        self.custom_op_libraries.append(os.fspath(path))


class LoraAdapter:
    """Values for inputs that have defaults."""

    def __init__(self) -> None:
        self.parameters: dict[str, Array] = {}

    def Load(self, path: str | os.PathLike[str]) -> None:
        stored = real_onnxruntime("LoraAdapter.Load").AdapterFormat.read_adapter(os.fspath(path))
        self.parameters = {name: value.numpy().copy() for name, value in stored.get_parameters().items()}


class RunOptions:
    """Only `terminate` and the adapters have an effect."""

    def __init__(self) -> None:
        self.log_severity_level, self.log_verbosity_level, self.logid = -1, 0, ""
        self.only_execute_path_to_fetches = False
        self.adapters: list[Any] = []
        self.entries, self._terminate = _Entries(), False
        self._real: Any = None

    @property
    def terminate(self) -> bool:
        return self._terminate

    @terminate.setter
    def terminate(self, value: bool) -> None:
        self._terminate = value
        if self._real:
            self._real.terminate = value

    def for_onnxruntime(self) -> Any:
        """Options that end a node which has fallen back, when these are set to `terminate`."""
        self._real = self._real or real_onnxruntime("falling back").RunOptions()
        self._real.terminate = self._terminate
        return self._real

    def add_run_config_entry(self, key: str, value: str) -> None:
        self.entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return self.entries[key]

    def add_active_adapter(self, adapter: Any) -> None:
        self.adapters.append(adapter)


def raise_if_terminated(run_options: Any) -> None:
    if run_options is not None and run_options.terminate:
        raise caught_as(RunError("the run has ended, since its options have the terminate flag set"), "Fail")


def data_folder(sess_options: Any) -> str | None:
    getter: Callable[[str], str] | None = getattr(sess_options, "get_session_config_entry", None)
    try:
        return getter(DATA_FOLDER) if getter else None
    except RuntimeError:
        return None


def thread_count(sess_options: Any, threads: int | None) -> int:
    count = getattr(sess_options, "intra_op_num_threads", 0) if threads is None else threads
    if not isinstance(count, numbers.Integral) or count < 0:
        raise FixupError(f"the number of threads must be a whole number, 0 or more, and not {count!r}")
    if count:
        return int(count)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def warn_of_other_providers(providers: Sequence[Any] | None) -> None:
    """An entry is a name, or a name with its options."""
    first = providers if isinstance(providers, str) else next(iter(providers or [CPU]))
    name = first if isinstance(first, str) else first[0]
    if name != CPU:
        warnings.warn(f"{name} is not available; the session runs on the CPU", stacklevel=3)
