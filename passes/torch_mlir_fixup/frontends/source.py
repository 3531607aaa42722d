"""Makes graphs of an ONNX, MLIR or PyTorch model."""

from __future__ import annotations

import copy
import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.facts.values import Array
from torch_mlir_fixup.files import BYTECODE, as_mlir
from torch_mlir_fixup.frontends.given import Given
from torch_mlir_fixup.frontends.npz import read_feed
from torch_mlir_fixup.ir.graph import Program
from torch_mlir_fixup.ir.mlir_reader import parse_module, read_program
from torch_mlir_fixup.options import CompileOptions

if TYPE_CHECKING:
    from torch_mlir_fixup.frontends.pytorch import Original, PyTorchFile
    from torch_mlir_fixup.frontends.pytorch.messages import Export


class Source:
    def __init__(self, given: Given, options: CompileOptions, folder: Path) -> None:
        """`folder` is scratch space, for the export of a PyTorch file."""
        self.given, self._options, self._onnx_path = given, options, folder / "export" / "model.onnx"
        self.is_pytorch, self.is_mlir = given.is_pytorch, given.is_mlir
        self.data_dir = self._onnx_path.parent if self.is_pytorch else given.data_dir(options.data_dir)
        if options.example_inputs and not self.is_pytorch:
            raise FixupError("--example-inputs is for a PyTorch file; --check takes --check-inputs")

    @cached_property
    def model(self) -> Any:
        """The `ModelProto` as the user gave it, or as PyTorch exports it. Its external data stays on disk."""
        from torch_mlir_fixup.onnx_io.loading import load_model, parse_model

        if self.is_pytorch:
            _ = self._export
            return load_model(self._onnx_path)
        return parse_model(self.given.read(), self.given.name, self.given.suffix)

    def with_model(self, model: Any) -> Source:
        """A source that is read with the same flags, but holds this `ModelProto`."""
        other = copy.copy(self)
        other.model = model
        return other

    def original(self) -> Original | None:
        """PyTorch running the file, or None if `model` is the original. The caller closes it."""
        return self._pytorch.original() if self.is_pytorch else None

    def example_feeds(self) -> list[dict[str, Array]]:
        """Inputs that the original is known to take."""
        return [dict(self._export.examples)] if self.is_pytorch else []

    @cached_property
    def _pytorch(self) -> PyTorchFile:
        from torch_mlir_fixup.frontends.pytorch import PyTorchFile

        assert self.given.path
        examples = read_feed(self._options.example_inputs) if self._options.example_inputs else None
        return PyTorchFile(self.given.path, examples, self._options.input_shapes)

    @cached_property
    def _export(self) -> Export:
        self._onnx_path.parent.mkdir(exist_ok=True)
        return self._pytorch.export(self._onnx_path)

    def program(self) -> Program:
        """A new graph of the model."""
        if self.is_mlir:
            return self._mlir_program()
        from torch_mlir_fixup.onnx_io.importer import import_program
        from torch_mlir_fixup.onnx_io.loading import apply_stock_options

        model, options = self.model, self._options
        expands_functions = options.disable_function_expansion_allowlist
        if options.opset_version or options.clear_domain or expands_functions:
            model = apply_stock_options(model, options.opset_version, options.clear_domain, expands_functions)
        program = import_program(model, self.data_dir, self.given.path, self.given.files)
        if self.is_pytorch:
            program.notes += self._export.notes
        return program

    def _mlir_program(self) -> Program:
        name = self.given.name
        text = self._bytecode_file() or as_mlir(self.given.read(), name)
        try:
            module = parse_module(text)
        except FixupError as error:
            raise FixupError(f"{name} is not valid MLIR: {error}") from None
        program = read_program(module.operation)
        program.module = module
        if not program.functions:
            raise FixupError(f"{name} holds no function")
        return program

    def _bytecode_file(self) -> Path | None:
        """Such a file is mapped, so that its weights are never read."""
        content = self.given.content
        if not isinstance(content, Path) or not os.access(content, os.R_OK):
            return None
        with content.open("rb") as file:
            return content if file.read(len(BYTECODE)) == BYTECODE else None
