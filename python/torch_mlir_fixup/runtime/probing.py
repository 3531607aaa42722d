"""Reads onnxruntime's own option objects. They have no getters, so a tiny model shows what they hold.

The probe is encoded here, since an application need not have the `onnx` package.
"""

from __future__ import annotations

import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from torch_mlir_fixup.errors import FixupError, RunError
from torch_mlir_fixup.facts.values import Array
from torch_mlir_fixup.runtime.description import Description, Port
from torch_mlir_fixup.runtime.environment import CPU
from torch_mlir_fixup.runtime.errors import FAILED_RUN, caught_as
from torch_mlir_fixup.runtime.options import Overrides, RunOptions, SessionOptions
from torch_mlir_fixup.runtime.real import real_onnxruntime

# The shape of a placeholder that nothing has replaced.
_UNTOUCHED = (0, 7, 0, 7)
_FLOAT, _OWN_NAME = 1, "fixup.probe"
_CHANGING_OPTIONS = threading.Lock()
# The serialised initializers of the model that have external data, by name.
ExternalTensors = Callable[[], dict[str, bytes]]


def is_onnxruntimes(options: Any) -> bool:
    return any(base.__module__.startswith("onnxruntime.") for base in type(options).__mro__)


def overrides_in(sess_options: Any, model: Description, external: ExternalTensors | None = None) -> Overrides:
    if isinstance(sess_options, SessionOptions):
        return sess_options.overrides
    if not is_onnxruntimes(sess_options):
        return Overrides()
    found = Overrides()
    try:
        _read_options(sess_options, model, found, has_external_data=bool(external))
    except Exception:
        # Only a probe that has the model's own external initializers loads with replacements for them.
        _read_external_initializers(sess_options, model, found, external() if external else {})
    return found


def _read_options(options: Any, model: Description, found: Overrides, has_external_data: bool) -> None:
    tensors = {name: _placeholder(name) for name in model.initializers}
    if not has_external_data:
        return _run_probe(_probe_of(model, tensors), options, model, found)
    # It fails to load if the options bring files of their own.
    location = _field(13, _field(1, "location") + _field(2, _OWN_NAME)) + _field(14, 1)
    tensors[_OWN_NAME] = _field(1, 1) + _field(2, _FLOAT) + _field(8, _OWN_NAME) + location
    with tempfile.TemporaryDirectory(prefix="fixup-") as folder:
        Path(folder, _OWN_NAME).write_bytes(bytes(4))
        (path := Path(folder, "probe.onnx")).write_bytes(_probe_of(model, tensors))
        _run_probe(path, options, model, found)
    del found.initializers[_OWN_NAME]


def _read_external_initializers(
    options: Any, model: Description, found: Overrides, external: dict[str, bytes]
) -> None:
    tensors = {name: _placeholder(name) for name in model.initializers} | external
    try:
        _run_probe(_probe_of(model, tensors), options, model, found)
    except Exception as error:
        raise FixupError(
            "cannot read what add_external_initializers, or another of its methods, has put into "
            f"onnxruntime's SessionOptions ({error})\n"
            "  way out: use torch_mlir_fixup.runtime.SessionOptions, or call runtime.install() first"
        ) from None


def _run_probe(probe: bytes | Path, options: Any, model: Description, found: Overrides) -> None:
    with without_side_effects(options, threads=1):
        session = real_onnxruntime("reading its options").InferenceSession(probe, options, [CPU])
    sizes = {info.name: info.shape[0] for info in session.get_inputs() if isinstance(info.shape[0], int)}
    for kind, names, overridden in (
        ("name", _dim_names(model), found.sizes_by_name),
        ("denotation", _denotations(model), found.sizes_by_denotation),
    ):
        overridden |= {name: sizes[key] for name in names if (key := _input_name(kind, name)) in sizes}
    lengths = {info.name: sizes.get(info.name, 0) for info in session.get_inputs()}
    feed = {name: np.zeros(length, np.float32) for name, length in lengths.items()}
    found.initializers |= _replaced(session, session.run(None, feed))


def _replaced(session: Any, values: list[Array]) -> dict[str, Array]:
    pairs = zip(session.get_outputs(), values)
    return {info.name: value for info, value in pairs if value.shape != _UNTOUCHED}


@contextmanager
def without_side_effects(options: Any, threads: int) -> Iterator[None]:
    """For a session of our own making, which must write none of the program's files."""
    wanted = {
        "optimized_model_filepath": "",
        "enable_profiling": False,
        "log_severity_level": 4,
        "intra_op_num_threads": threads,
    }
    with _CHANGING_OPTIONS:
        before = {name: getattr(options, name) for name in wanted}
        try:
            for name, value in wanted.items():
                setattr(options, name, value)
            yield
        finally:
            for name, value in before.items():
                setattr(options, name, value)


class Adapters:
    """The values that a run's LoRA adapters give to the inputs that have defaults."""

    def __init__(self, defaults: list[Port]) -> None:
        self._defaults = defaults

    def feed_of(self, run_options: Any) -> dict[str, Array]:
        if not isinstance(run_options, RunOptions):
            return self._probed(run_options) if is_onnxruntimes(run_options) else {}
        feed: dict[str, Array] = {}
        for adapter in run_options.adapters:
            if is_onnxruntimes(adapter):
                (holder := real_onnxruntime("an adapter").RunOptions()).add_active_adapter(adapter)
                feed |= self._probed(holder)
            else:
                feed |= adapter.parameters
        return feed

    def _probed(self, run_options: Any) -> dict[str, Array]:
        try:
            return _replaced(self._probe, self._probe.run(None, {}, run_options))
        except Exception as error:
            message = f"cannot apply the adapter of add_active_adapter: {error}"
            raise caught_as(RunError(message), *FAILED_RUN) from None

    @cached_property
    def _probe(self) -> Any:
        real = real_onnxruntime("reading its options")
        types = {port.name: port.element_type for port in self._defaults}
        tensors = {name: _placeholder(name, type) for name, type in types.items()}
        probe = _model(tensors, [_input(name, type) for name, type in types.items()])
        with without_side_effects(options := real.SessionOptions(), threads=1):
            return real.InferenceSession(probe, options, [CPU])


def without_adapters(run_options: Any) -> Any:
    """onnxruntime would apply those of its own options again, to a node that has fallen back."""
    return run_options if isinstance(run_options, RunOptions) else _TerminateFlag(run_options)


class _TerminateFlag(RunOptions):
    def __init__(self, original: Any) -> None:
        super().__init__()
        self._original = original

    terminate = property(lambda self: self._original.terminate)


def _dim_names(model: Description) -> set[str]:
    return {size for port in model.inputs for size in port.shape or () if isinstance(size, str)}


def _denotations(model: Description) -> set[str]:
    return {denotation for port in model.inputs for denotation in port.denotations if denotation}


def _input_name(kind: str, name: str) -> str:
    return f"{_OWN_NAME}.{kind}.{name}"


# ONNX's messages, by the numbers of their fields


def _probe_of(model: Description, tensors: dict[str, bytes]) -> bytes:
    inputs = [_input(_input_name("name", name), _FLOAT, _field(2, name)) for name in _dim_names(model)]
    inputs += [
        _input(_input_name("denotation", name), _FLOAT, _field(3, name)) for name in _denotations(model)
    ]
    return _model(tensors, inputs)


def _model(tensors: dict[str, bytes], inputs: Iterable[bytes]) -> bytes:
    """It has no node, and returns its initializers."""
    tensors = tensors or {_OWN_NAME: _placeholder(_OWN_NAME)}
    parts = [_field(2, _OWN_NAME), *(_field(11, info) for info in inputs)]
    parts += [_field(5, tensor) + _field(12, _field(1, name)) for name, tensor in tensors.items()]
    return _field(1, 10) + _field(7, b"".join(parts)) + _field(8, _field(2, 21))


def _placeholder(name: str, element_type: int = _FLOAT) -> bytes:
    return b"".join(_field(1, size) for size in _UNTOUCHED) + _field(2, element_type) + _field(8, name)


def _input(name: str, element_type: int, only_dim: bytes | None = None) -> bytes:
    shape = b"" if only_dim is None else _field(2, _field(1, only_dim))
    return _field(1, name) + _field(2, _field(1, _field(1, element_type) + shape))


def _field(number: int, value: int | str | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    data = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
