"""The input file. It is read once, since it may be a pipe."""

from __future__ import annotations

import argparse
import copy
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.facts.values import Array
from torch_mlir_fixup.files import BYTECODE, as_mlir, guess_suffix, is_open_stream, read_model
from torch_mlir_fixup.ir.graph import Program
from torch_mlir_fixup.ir.mlir_reader import parse_module, read_program
from torch_mlir_fixup.passes.framework.assumptions import parse_pairs

if TYPE_CHECKING:
    from torch_mlir_fixup.tools.pytorch import Original, PyTorchFile
    from torch_mlir_fixup.tools.pytorch.messages import Export

PYTORCH_SUFFIXES = (".pt", ".pth", ".jit", ".pt2")


class Source:
    def __init__(self, args: argparse.Namespace, folder: Path) -> None:
        """`folder` is scratch space, for the export of a PyTorch file."""
        self._args, self._onnx_path = args, folder / "export" / "model.onnx"
        self.path: Path = Path("/dev/stdin") if str(args.input) == "-" else args.input
        is_in_a_folder = self.path.is_file() and not is_open_stream(self.path)
        self.data_dir: Path = args.data_dir or (self.path.parent if is_in_a_folder else Path())
        if self.is_pytorch:
            self.data_dir = self._onnx_path.parent
        elif args.example_inputs:
            raise FixupError("--example-inputs is for a PyTorch file; --check takes --check-inputs")

    @cached_property
    def _content(self) -> bytes:
        return read_model(self.path)

    @property
    def _suffix(self) -> str:
        return self.path.suffix.lower() or guess_suffix(self._content)

    @property
    def is_mlir(self) -> bool:
        return self._suffix in (".mlir", ".mlirbc")

    @property
    def is_pytorch(self) -> bool:
        return self.path.suffix.lower() in PYTORCH_SUFFIXES

    @cached_property
    def model(self) -> Any:
        """The `ModelProto` as the user gave it, or as PyTorch exports it. Its external data stays on disk."""
        from torch_mlir_fixup.onnx_io.loading import load_model, parse_model

        if self.is_pytorch:
            _ = self._export
            return load_model(self._onnx_path)
        # The bytes of a named file are not kept, as they may be gigabytes.
        if self.path.suffix:
            return load_model(self.path)
        return parse_model(self._content, self.path, self._suffix)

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
        from torch_mlir_fixup.tools.check.feeds import read_feed
        from torch_mlir_fixup.tools.pytorch import PyTorchFile

        examples = read_feed(self._args.example_inputs) if self._args.example_inputs else None
        return PyTorchFile(self.path, examples, parse_pairs("input-shape", self._args.input_shape))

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

        model, args = self.model, self._args
        expands_functions = args.disable_function_expansion_allowlist
        if args.opset_version or args.clear_domain or expands_functions:
            model = apply_stock_options(model, args.opset_version, args.clear_domain, expands_functions)
        program = import_program(model, self.data_dir, self.path)
        if self.is_pytorch:
            program.notes += self._export.notes
        return program

    def _mlir_program(self) -> Program:
        text = self.path if self._is_bytecode_file() else as_mlir(self._content, self.path)
        try:
            module = parse_module(text)
        except FixupError as error:
            raise FixupError(f"{self.path} is not valid MLIR: {error}") from None
        program = read_program(module.operation)
        program.module = module
        if not program.functions:
            raise FixupError(f"{self.path} holds no function")
        return program

    def _is_bytecode_file(self) -> bool:
        """Such a file is mapped, so that its weights are never read."""
        if not self.path.is_file() or is_open_stream(self.path):
            return False
        with self.path.open("rb") as file:
            return file.read(len(BYTECODE)) == BYTECODE
