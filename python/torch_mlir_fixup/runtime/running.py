"""What a session hands a feed to."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from torch_mlir_fixup.runtime import feeds
from torch_mlir_fixup.runtime.description import Description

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
        self._names = (
            [port.name for port in inputs] if all(port.kind == "tensor" for port in inputs) else None
        )
        self._has_plain_outputs = all(port.kind == "tensor" and "uint" not in port.type for port in outputs)
        # The types and shapes of the last arguments that passed the checks.
        self._checked: list[object] | None = None

    def run(self, feed: Mapping[str, Any], run_options: Any) -> list[Any]:
        results = self._module.call(self._arguments(feed), run_options)
        return (
            results if self._has_plain_outputs else list(feeds.outputs_of(self.description.outputs, results))
        )

    def _arguments(self, feed: Mapping[str, Any]) -> list[Any]:
        given = list(map(feed.get, self._names or ()))
        if self._names and [type(x) is np.ndarray and (x.dtype, x.shape) for x in given] == self._checked:
            return given
        arguments = feeds.arguments_of(self.description.inputs, feed)
        self._checked = [(array.dtype, array.shape) for array in arguments]
        return arguments
