"""A module that was compiled earlier, and whether it belongs to the model."""

from __future__ import annotations

from contextlib import closing
from dataclasses import replace
from pathlib import Path

from torch_mlir_fixup.checking.running.built import Built
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.files import archive_beside
from torch_mlir_fixup.ir.graph import Program
from torch_mlir_fixup.ir.types import TensorType
from torch_mlir_fixup.limits import LOADING_SECONDS
from torch_mlir_fixup.options import CompileOptions
from torch_mlir_fixup.processes import Worker
from torch_mlir_fixup.runtime.description import Description
from torch_mlir_fixup.runtime.feeds import listed


def _description(path: Path, parameters: Path | None, scope: str) -> Description:
    from torch_mlir_fixup.runtime.module import Module

    return Module(path, parameters=parameters, scope=scope).description


class ExistingModule:
    """Making one raises `FixupError` unless this machine can load the module."""

    def __init__(self, path: Path, parameters: Path | None, scope: str) -> None:
        if not parameters and archive_beside(path).exists():
            parameters = archive_beside(path)
        self._path, self._parameters, self._scope = path, parameters, scope
        with closing(Worker("IREE")) as worker:
            self._description: Description = worker.call(
                f"{__name__}:_description", path, parameters, scope, seconds=LOADING_SECONDS
            )

    def with_its_sizes(self, options: CompileOptions, program: Program) -> CompileOptions:
        """The sizes that were fixed when it was compiled need not be given again."""
        types = {arg.name: arg.type for arg in program.functions[0].body.args}
        shapes = {}
        for port in self._description.inputs:
            type = types.get(port.name)
            if isinstance(type, TensorType) and port.shape and _numbers(port.shape) != _numbers(type.shape):
                shapes[port.name] = _numbers(port.shape)
        return replace(options, input_shapes=shapes | dict(options.input_shapes))

    def built(self, repaired: Program) -> Built:
        function, description = repaired.functions[0], self._description
        own = [arg.name for arg in function.body.args], function.output_names
        its = [port.name for port in description.inputs], [port.name for port in description.outputs]
        # A module that IREE alone has compiled knows no names.
        if its != own and description != Description.numbered(*map(len, own)):
            raise FixupError(
                f"{self._path} takes {listed(its[0])} and returns {listed(its[1])}, but the model takes "
                f"{listed(own[0])} and returns {listed(own[1])}; "
                "give each --input-value that it was compiled with"
            )
        return Built(repaired, self._path, self._parameters, self._scope)


def _numbers(shape: object) -> list[int | None]:
    return [size if isinstance(size, int) else None for size in shape or ()]  # type: ignore[attr-defined]
