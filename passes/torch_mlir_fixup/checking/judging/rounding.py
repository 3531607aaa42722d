"""Measures the original's sensitivity to rounding, by running it with noise."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from torch_mlir_fixup.checking.inputs.feeds import Feed
from torch_mlir_fixup.checking.judging.perturbation import STRENGTH, TRAP, perturbed
from torch_mlir_fixup.checking.running.original import OnnxOriginal
from torch_mlir_fixup.checking.running.runners import Outputs, RunFailure
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.ir.graph import Function
from torch_mlir_fixup.ir.types import TensorType

# In units of the last place. A sum of a thousand terms in another order is off by tens of them.
_STRENGTHS = (0, 4, 16, 64, 64)


class Undefined(RunFailure):
    """A NaN reaches an op that picks by order, or a float is cast to an integer that cannot hold it."""


class Rounding:
    """`function` gives the types inside `model`. Nothing is built or run until it is asked for.

    If it `is_lenient`, as it is for inputs that are made up, it also flushes subnormal floats as IREE does.
    """

    def __init__(
        self, model: Any, function: Function, data_dir: Path, folder: Path, is_lenient: bool
    ) -> None:
        self._model, self._function, self._data_dir = model, function, data_dir
        self._folder, self._is_lenient = folder, is_lenient

    @cached_property
    def _perturbed(self) -> OnnxOriginal:
        model = perturbed(self._model, _dtypes_by_name(self._function), has_traps=self._is_lenient)
        return OnnxOriginal(model, self._data_dir, self._folder, flushes=self._is_lenient)

    def runs(self, feed: Feed) -> Iterator[Outputs | Undefined]:
        """With ever more noise. A run that fails for another reason shows nothing."""
        for strength in _STRENGTHS:
            try:
                found = self._perturbed.run(feed | {STRENGTH: np.array(strength, np.float32)})
            except FixupError:
                return
            if not isinstance(found, RunFailure):
                yield found
            elif TRAP in found:
                yield Undefined(found)

    def close(self) -> None:
        if "_perturbed" in vars(self):
            self._perturbed.close()


def _dtypes_by_name(function: Function) -> dict[str, str]:
    """Two branches may use one name for values of two types."""
    values = list(function.body.args)
    for node in function.body.walk():
        values += [*node.results, *(arg for block in node.blocks for arg in block.args)]
    found: dict[str, set[str | None]] = {}
    for name, value in [*((v.name, v) for v in values), *zip(function.output_names, function.body.outputs)]:
        found.setdefault(name, set()).add(value.type.dtype if isinstance(value.type, TensorType) else None)
    return {name: dtype for name, (dtype, *others) in found.items() if name and dtype and not others}
