"""`InferenceSession`, which stands in for onnxruntime's."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from torch_mlir_fixup.errors import FixupError, RunError
from torch_mlir_fixup.extras import need
from torch_mlir_fixup.files import archive_beside
from torch_mlir_fixup.runtime import feeds
from torch_mlir_fixup.runtime.description import Description, ModelMetadata, NodeArg
from torch_mlir_fixup.runtime.options import CPU, check_providers, thread_count

if TYPE_CHECKING:
    from torch_mlir_fixup.runtime.module import Module

# A module is also a zip archive.
_MODULE_MAGIC = b"PK\x03\x04"


class Modules(Protocol):
    """A model with sequences among its inputs has a module for each of their lengths."""

    description: Description

    def for_feed(self, feed: Mapping[str, Any]) -> Module: ...


class InferenceSession:
    """Runs a compiled module, or a model, which it compiles or finds in the cache.

    `model` is a path, bytes, a `ModelProto` or what `compile_model` returns, and `options` are those of
    `compile_model`. `parameters` is the archive of a module whose weights are external.
    """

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
        **options: Any,
    ) -> None:
        need("InferenceSession", "iree", "iree", "iree.runtime")
        check_providers(providers)
        model = path_or_bytes if model is None else model
        count = thread_count(sess_options, threads)
        self._modules: Modules
        if _is_a_module(model):
            self._modules = OneModule(_opened(model, count, parameters, options))
        else:
            from torch_mlir_fixup.compiler.on_demand import modules_of

            self._modules = modules_of(model, count, options)
        self._description = self._modules.description

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: Any = None
    ) -> list[Any]:
        """The outputs of these names, or all of them. Raises `RunError`."""
        names = [port.name for port in self._description.outputs]
        wanted = [output_names] if isinstance(output_names, str) else list(output_names or names)
        if unknown := sorted(set(wanted).difference(names)):
            raise RunError(f"the model has no output {feeds.listed(unknown)}; it has {feeds.listed(names)}")
        feeds.check_names(self._description.inputs, input_feed)
        module = self._modules.for_feed(input_feed)
        results = module.call(feeds.arguments_of(module.description.inputs, input_feed))
        outputs = dict(zip(names, feeds.outputs_of(module.description.outputs, results)))
        return [outputs[name] for name in wanted]

    def get_inputs(self) -> list[NodeArg]:
        return [port.as_node_arg() for port in self._description.inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [port.as_node_arg() for port in self._description.outputs]

    def get_modelmeta(self) -> ModelMetadata:
        return self._description.metadata

    def get_providers(self) -> list[str]:
        return [CPU]


def _is_a_module(model: Any) -> bool:
    if isinstance(model, bytes):
        return model.startswith(_MODULE_MAGIC)
    return isinstance(model, str | os.PathLike) and Path(model).suffix.lower() == ".vmfb"


class OneModule:
    def __init__(self, module: Module) -> None:
        self._module, self.description = module, module.description

    def for_feed(self, feed: Mapping[str, Any]) -> Module:
        return self._module


def _opened(
    source: str | os.PathLike[str] | bytes,
    threads: int,
    parameters: str | os.PathLike[str] | None,
    options: dict[str, Any],
) -> Module:
    from torch_mlir_fixup.runtime.module import Module

    scope = options.pop("params_scope", "model")
    if options:
        raise FixupError(f"a module is compiled already, so it takes no option {feeds.listed(list(options))}")
    archive = Path(parameters) if parameters else None
    if isinstance(source, bytes):
        return Module(source, threads, archive, scope)
    if not archive and archive_beside(Path(source)).exists():
        archive = archive_beside(Path(source))
    return Module(Path(source), threads, archive, scope)
