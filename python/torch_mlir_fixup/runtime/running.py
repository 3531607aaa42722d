"""What a session hands a feed to."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Protocol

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

    def run(self, feed: Mapping[str, Any], run_options: Any) -> list[Any]:
        results = self._module.call(feeds.arguments_of(self.description.inputs, feed), run_options)
        return list(feeds.outputs_of(self.description.outputs, results))
