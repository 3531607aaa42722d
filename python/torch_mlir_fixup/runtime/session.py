"""`InferenceSession`, which stands in for onnxruntime's."""

from __future__ import annotations

import os
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.runtime import feeds
from torch_mlir_fixup.runtime.binding import IOBinding
from torch_mlir_fixup.runtime.description import ModelMetadata, NodeArg
from torch_mlir_fixup.runtime.environment import CPU
from torch_mlir_fixup.runtime.errors import BAD_MODEL, caught_as
from torch_mlir_fixup.runtime.opening import is_a_module, open_module, require_irees_runtime
from torch_mlir_fixup.runtime.options import (
    SessionOptions,
    raise_if_terminated,
    thread_count,
    warn_of_other_providers,
)
from torch_mlir_fixup.runtime.probing import Adapters, without_adapters
from torch_mlir_fixup.runtime.running import Runner
from torch_mlir_fixup.runtime.values import OrtValue, content_of

_ONNXRUNTIMES_KEYWORDS = ("enable_fallback", "disabled_optimizers", "read_config_from_model")


class InferenceSession:
    """Runs a compiled module, or a model, which it compiles or finds in the cache.

    `model` is a path, bytes, a `ModelProto` or what `compile_model` returns, and `options` are those of
    `compile_model`. `parameters` is the archive of a module whose weights are external. Nodes that cannot be
    compiled run in onnxruntime, unless `fallback` is False.
    """

    # What `install` was given.
    installed_options: ClassVar[dict[str, Any]] = {}

    def __init__(
        self,
        path_or_bytes: Any = None,
        sess_options: Any = None,
        providers: Sequence[Any] | None = None,
        provider_options: Any = None,
        *,
        model: Any = None,
        threads: int | None = None,
        parameters: str | os.PathLike[str] | None = None,
        fallback: bool | None = None,
        **options: Any,
    ) -> None:
        require_irees_runtime()
        warn_of_other_providers(providers)
        model = path_or_bytes if model is None else model
        # Libraries read these two.
        self._model_path = os.fspath(model) if isinstance(model, str | os.PathLike) else None
        self._model_bytes = model if isinstance(model, bytes) else None
        self._sess_options = sess_options or SessionOptions()
        defaults = dict(self.installed_options)
        default_threads, default_fallback = defaults.pop("threads", None), defaults.pop("fallback", True)
        count = thread_count(sess_options, default_threads if threads is None else threads)
        options = known_options(options)
        self._runner: Runner
        try:
            if is_a_module(model):
                scope = options.pop("params_scope", "model")
                if options:
                    listed = feeds.listed(list(options))
                    raise FixupError(f"a module is compiled already, so it takes no option {listed}")
                self._runner = open_module(model, sess_options, count, parameters, scope)
            else:
                from torch_mlir_fixup.compiler.on_demand import open_for_a_session

                falls_back = default_fallback if fallback is None else fallback
                self._runner = open_for_a_session(model, sess_options, count, falls_back, options, defaults)
        except FixupError as error:
            is_absent = self._model_path and not os.path.exists(self._model_path)
            caught_as(error, *(["NoSuchFile"] if is_absent else BAD_MODEL))
            raise
        self._description = self._runner.description
        self._names = feeds.Names(self._description)
        self._adapters = Adapters(self._description.defaults)

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: Any = None
    ) -> list[Any]:
        """The outputs of these names, or all of them. Raises `RunError`."""
        return self._outputs(output_names, input_feed, run_options)

    def _outputs(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: Any
    ) -> list[Any]:
        """As in onnxruntime, the other ways to run do not pass through a subclass's `run`."""
        wanted, feed = self._names.positions_of(output_names), input_feed
        if not self._names.is_plain(feed):
            self._names.check(feed)
            feed = {name: content_of(value) for name, value in feed.items()}
        if run_options is not None:
            raise_if_terminated(run_options)
            if adapted := self._adapters.feed_of(run_options):
                self._names.check(feed := {**feed, **adapted})
                run_options = without_adapters(run_options)
        outputs = self._runner.run(feed, run_options)
        return outputs if wanted is None else [outputs[position] for position in wanted]

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, Any],
        run_options: Any = None,
    ) -> list[OrtValue]:
        return [
            OrtValue(output) for output in self._outputs(output_names, input_dict_ort_values, run_options)
        ]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: Any = None,
    ) -> None:
        """Another thread calls `callback(outputs, user_data, error)`. The error is a text, or empty."""
        self._names.check(input_feed)
        feed = dict(input_feed)

        def work() -> None:
            try:
                outputs, message = self._outputs(output_names, feed, run_options), ""
            except Exception as error:
                outputs, message = [], str(error)
            callback(outputs, user_data, message)

        threading.Thread(target=work).start()

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: Any = None) -> None:
        if not iobinding.targets:
            raise feeds.bad_feed("no output is bound", "RuntimeError")
        try:
            iobinding.deliver(self._outputs(list(iobinding.targets), iobinding.inputs, run_options))
        except FixupError as error:
            caught_as(error, "RuntimeError")
            raise

    def get_inputs(self) -> list[NodeArg]:
        return [port.as_node_arg() for port in self._description.inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [port.as_node_arg() for port in self._description.outputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        return [port.as_node_arg() for port in self._description.defaults]

    def get_modelmeta(self) -> ModelMetadata:
        return self._description.metadata

    def get_session_options(self) -> Any:
        return self._sess_options

    def get_providers(self) -> list[str]:
        return [CPU]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {CPU: {}}

    def set_providers(self, providers: Sequence[Any] | None = None, provider_options: Any = None) -> None:
        warn_of_other_providers(providers)

    def disable_fallback(self) -> None:
        """In onnxruntime, it concerns other providers than the CPU."""

    enable_fallback = disable_fallback

    def end_profiling(self) -> str:
        """A session writes no profile, so there is no file to name."""
        return ""


def known_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """onnxruntime ignores a keyword that it does not know. One of ours may be misspelt, so we warn."""
    others = {name: value for name, value in options.items() if name not in _ONNXRUNTIMES_KEYWORDS}
    if not others:
        return {}
    from torch_mlir_fixup.options import OPTION_NAMES

    if unknown := [name for name in others if name not in OPTION_NAMES]:
        warnings.warn(f"a session has no option {feeds.listed(unknown)}, and ignores it", stacklevel=3)
    return {name: value for name, value in others.items() if name in OPTION_NAMES}
