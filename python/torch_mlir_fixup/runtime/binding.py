"""`IOBinding`: inputs and outputs that are named before a run, and may lie in the program's own memory."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from torch_mlir_fixup.errors import RunError
from torch_mlir_fixup.facts.values import Array
from torch_mlir_fixup.runtime.errors import FAILED_RUN, caught_as
from torch_mlir_fixup.runtime.values import OrtValue, array_at, content_of, require_cpu


class IOBinding:
    def __init__(self, session: Any) -> None:
        self.inputs: dict[str, Any] = {}
        # The program's array for each output, or None where the session allocates it.
        self.targets: dict[str, Array | None] = {}
        self._results: list[Any] = []

    def bind_cpu_input(self, name: str, arr_on_cpu: Any) -> None:
        self.inputs[name] = arr_on_cpu

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: Any,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        require_cpu(device_type)
        self.inputs[name] = array_at(buffer_ptr, shape, element_type)

    def bind_ortvalue_input(self, name: str, ortvalue: Any) -> None:
        self.inputs[name] = ortvalue

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        require_cpu(device_type)
        if buffer_ptr is None:
            self.targets[name] = None
        elif element_type is None or shape is None:
            raise ValueError(f"output '{name}' is bound to a buffer, so it needs `element_type` and `shape`")
        else:
            self.targets[name] = array_at(buffer_ptr, shape, element_type)

    def bind_ortvalue_output(self, name: str, ortvalue: Any) -> None:
        self.targets[name] = content_of(ortvalue)

    def deliver(self, results: list[Any]) -> None:
        """For the session. If one result does not fit, none is written."""
        pairs = list(zip(self.targets.values(), results))
        for name, (target, result) in zip(self.targets, pairs):
            if target is not None and _form(target) != _form(result):
                message = f"output '{name}' is {_form(result)}, and is bound to {_form(target)}"
                raise caught_as(RunError(message), *FAILED_RUN)
        for target, result in pairs:
            if target is not None:
                np.copyto(target, result)
        self._results = [result if target is None else target for target, result in pairs]

    def get_outputs(self) -> list[OrtValue]:
        return [OrtValue(result) for result in self._results]

    def copy_outputs_to_cpu(self) -> list[Any]:
        return copy.deepcopy(self._results)

    def clear_binding_inputs(self) -> None:
        self.inputs.clear()

    def clear_binding_outputs(self) -> None:
        self.targets.clear()
        self._results = []

    def synchronize_inputs(self) -> None:
        """The CPU has nothing to wait for."""

    synchronize_outputs = synchronize_inputs


def _form(value: Any) -> str:
    return f"{value.dtype}{list(value.shape)}" if isinstance(value, np.ndarray) else "no tensor"
