"""Runs a model that no single module serves. Each kind of feed gets a module when it first comes."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from torch_mlir_fixup.compiler.cache_keys import digest, files_named_by
from torch_mlir_fixup.compiler.session_model import SessionModel
from torch_mlir_fixup.errors import FixupError, RunError
from torch_mlir_fixup.options import CompileOptions
from torch_mlir_fixup.runtime.description import Port
from torch_mlir_fixup.runtime.errors import FAILED_RUN, caught_as
from torch_mlir_fixup.runtime.feeds import sequence_length
from torch_mlir_fixup.runtime.running import Runner

Open = Callable[[SessionModel, CompileOptions], Runner]
Shape = tuple[int | None, ...]


class _Kind(NamedTuple):
    """What a module is compiled for, beyond the model's signature."""

    # The length of an optional sequence that is absent is None.
    lengths: tuple[tuple[str, int | None], ...] = ()
    shapes: tuple[tuple[str, Shape], ...] = ()
    fed_defaults: tuple[str, ...] = ()

    def __str__(self) -> str:
        parts = [f"{length} tensors in '{name}'" for name, length in self.lengths if length is not None]
        parts += [f"'{name}' of rank {len(shape)}" for name, shape in self.shapes]
        return ", ".join([*parts, *(f"a value for '{name}'" for name in self.fed_defaults)]) or "this feed"


def open_for_every_feed(model: SessionModel, options: CompileOptions, open_one: Open) -> Runner:
    inputs = _OpenInputs(model, options)
    if inputs.sequences or inputs.rankless or inputs.defaults:
        return _Variants(model, options, inputs, open_one)
    return open_one(model, options)


class _OpenInputs:
    """onnxruntime checks no rank where the model declares none, or declares a scalar."""

    def __init__(self, model: SessionModel, options: CompileOptions) -> None:
        self.all = [port for port in model.declared.inputs if port.name not in options.input_values]
        self.defaults = model.declared.defaults
        fixed = {*options.sequence_lengths, *options.input_shapes}
        loose = [port for port in (*self.all, *self.defaults) if port.name not in fixed]
        self.sequences = [
            port for port in self.all if "seq(" in port.type and port.name not in options.sequence_lengths
        ]
        self.rankless = [port for port in loose if port.type.startswith("tensor(") and not port.shape]
        self.has_usual_kind = not self.sequences and all(
            port.shape == [] for port in self._required_rankless()
        )

    def _required_rankless(self) -> list[Port]:
        return [port for port in self.rankless if port not in self.defaults]

    def kind_of(self, feed: Mapping[str, Any]) -> _Kind:
        lengths = [(port.name, _length(port, feed.get(port.name))) for port in self.sequences]
        shapes = [(port.name, _shape(port, feed[port.name])) for port in self.rankless if port.name in feed]
        fed = [port.name for port in self.defaults if port.name in feed]
        return _Kind(
            tuple(lengths), tuple((name, shape) for name, shape in shapes if shape is not None), tuple(fed)
        )


def _length(port: Port, given: Any) -> int | None:
    return None if given is None else sequence_length(port, given)


def _shape(port: Port, given: Any) -> Shape | None:
    """None if it is the declared one. A scalar that comes as [1] keeps that size, which conditions need."""
    try:
        found = np.shape(given)
    except ValueError:
        # The module's own check names the input.
        found = ()
    if port.shape is None:
        return (None,) * len(found)
    if not found:
        return None
    return found if set(found) == {1} else (None,) * len(found)


class _Variants:
    def __init__(
        self, model: SessionModel, options: CompileOptions, inputs: _OpenInputs, open_one: Open
    ) -> None:
        self._options, self._inputs, self._open_one = options, inputs, open_one
        self._runners: dict[_Kind, Runner] = {}
        self._named_files = self._digests_of_named_files()
        self._model = model.detached()
        description = replace(model.declared, inputs=inputs.all)
        if inputs.has_usual_kind:
            self._runners[_Kind()] = usual = open_one(model, options)
            description = usual.description
        self.description = replace(description, defaults=inputs.defaults)

    def run(self, feed: Mapping[str, Any], run_options: Any) -> list[Any]:
        kind = self._inputs.kind_of(feed)
        if kind not in self._runners:
            # Threads that get here together wait for each other in the cache.
            try:
                self._runners[kind] = self._open(kind)
            except FixupError as error:
                raise caught_as(RunError(f"with {kind}: {error}"), *FAILED_RUN) from None
        return self._runners[kind].run(feed, run_options)

    def _open(self, kind: _Kind) -> Runner:
        if self._digests_of_named_files() != self._named_files:
            raise FixupError("a file of `load` or of `iree_flags` has changed since the session was opened")
        model, options = self._model, self._options
        if kind.shapes or kind.fed_defaults:
            from torch_mlir_fixup.onnx_io.editing import remove_defaults, set_input_shapes

            proto = model.parsed()
            remove_defaults(proto, kind.fed_defaults)
            set_input_shapes(proto, dict(kind.shapes))
            model = model.as_edited(proto)
        absent = {name: None for name, length in kind.lengths if length is None}
        present = {name: length for name, length in kind.lengths if length is not None}
        options = replace(
            options,
            input_values={**options.input_values, **absent},
            sequence_lengths={**options.sequence_lengths, **present},
        )
        return self._open_one(model, options)

    def _digests_of_named_files(self) -> list[str]:
        paths = [*map(Path, self._options.load), *files_named_by(self._options.iree_flags)]
        return [digest(path) for path in paths if path.is_file()]
