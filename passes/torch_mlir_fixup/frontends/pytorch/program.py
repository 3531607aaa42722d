"""What the two kinds of PyTorch file have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.facts.values import Array
from torch_mlir_fixup.frontends.pytorch.exporter_warnings import heeded
from torch_mlir_fixup.frontends.pytorch.failures import reported_as
from torch_mlir_fixup.frontends.pytorch.messages import Feed
from torch_mlir_fixup.frontends.pytorch.onnx_edges import mend_edges, separate_results


class Program(ABC):
    """`examples` has an array for each input of the export, by name and in order."""

    examples: Feed

    @abstractmethod
    def review(self) -> list[str]:
        """Refuse what the exporter would get wrong. Returns notes for the user."""

    @abstractmethod
    def run(self, feed: Feed) -> list[Array]: ...

    @abstractmethod
    def run_exporter(self, onnx_path: Path, output_names: list[str]) -> None: ...

    def export(self, onnx_path: Path, output_names: list[str]) -> list[str]:
        """Returns notes for the user."""
        notes: list[str] = []
        with heeded(notes), reported_as("PyTorch's exporter cannot write the model as ONNX"):
            self.run_exporter(onnx_path, output_names)
        model = onnx.load(onnx_path, load_external_data=False)
        mend_edges(model)
        separate_results(model)
        onnx.save(model, onnx_path)
        return notes


def as_tensor(array: Array) -> Any:
    """A copy, since a program may write to its inputs."""
    return torch.from_numpy(np.array(array))


def as_arrays(result: Any) -> list[Array]:
    """The tensors and numbers of a nested result, in the exporter's order."""
    if isinstance(result, dict):
        result = list(result.values())
    if isinstance(result, tuple | list):
        return [array for item in result for array in as_arrays(item)]
    if result is None:
        return []
    return [torch.as_tensor(result).detach().numpy().copy()]


def reject_other_names(option: str, given: Collection[str], names: Collection[str]) -> None:
    for name in given:
        if name not in names:
            listing = ", ".join(f"'{name}'" for name in names) or "none"
            raise FixupError(f"{option}: there is no input '{name}'; the valid names are: {listing}")


def refuse_state(what: str) -> FixupError:
    return FixupError(
        f"the model keeps state between calls, which PyTorch's exporter would freeze: {what}\n"
        "  way out: take the state as an argument of forward, and return its new value"
    )


def dropped_assertion(place: str) -> str:
    return (
        f"PyTorch's exporter drops the raise or assert {place}: "
        "the result is undefined for inputs that reach it"
    )
