"""What a session hands a feed to."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Protocol

from torch_mlir_fixup.runtime import feeds
from torch_mlir_fixup.runtime.description import Description
from torch_mlir_fixup.runtime.feeds import Forms, forms_of

if TYPE_CHECKING:
    from torch_mlir_fixup.runtime.module import Module


class Runner(Protocol):
    """One module, a module for each kind of feed, or modules with onnxruntime between them."""

    description: Description

    def run(self, feed: Mapping[str, Any], run_options: Any) -> list[Any]:
        """All outputs. The feed has each required input, and no unknown one."""


class ModuleRunner:
    def __init__(self, module: Module) -> None:
        self._module, self.description = module, module.description
        inputs, outputs = self.description.inputs, self.description.outputs
        self._names = [port.name for port in inputs] if all(port.kind == "tensor" for port in inputs) else []
        self._has_plain_outputs = all(port.kind == "tensor" and "uint" not in port.type for port in outputs)
        # Those of the last arguments that passed the checks.
        self._checked: Forms = []

    def run(self, feed: Mapping[str, Any], run_options: Any) -> list[Any]:
        arguments: list[Any] = list(map(feed.get, self._names))
        forms = self._checked
        if not (
            arguments and feeds.ONLY_ARRAYS.issuperset(map(type, arguments)) and forms_of(arguments) == forms
        ):
            arguments = feeds.arguments_of(self.description.inputs, feed)
            self._checked = forms = forms_of(arguments)
        results = self._module.call(arguments, run_options, forms)
        if self._has_plain_outputs:
            return results
        return list(feeds.outputs_of(self.description.outputs, results))
