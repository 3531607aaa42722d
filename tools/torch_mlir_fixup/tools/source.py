"""The input file. It is read once, since it may be a pipe."""

from __future__ import annotations

import argparse
import copy
from functools import cached_property
from pathlib import Path
from typing import Any

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.files import BYTECODE, as_mlir, guess_suffix, is_open_stream, read_model
from torch_mlir_fixup.ir.graph import Program
from torch_mlir_fixup.ir.mlir_reader import parse_module, read_program


class Source:
    def __init__(self, args: argparse.Namespace) -> None:
        self._args = args
        self.path: Path = Path("/dev/stdin") if str(args.input) == "-" else args.input
        is_in_a_folder = self.path.is_file() and not is_open_stream(self.path)
        self.data_dir: Path = args.data_dir or (self.path.parent if is_in_a_folder else Path())

    @cached_property
    def _content(self) -> bytes:
        return read_model(self.path)

    @property
    def _suffix(self) -> str:
        return self.path.suffix.lower() or guess_suffix(self._content)

    @property
    def is_mlir(self) -> bool:
        return self._suffix in (".mlir", ".mlirbc")

    @cached_property
    def model(self) -> Any:
        """The `ModelProto` as the user gave it. Its external data stays on disk."""
        from torch_mlir_fixup.onnx_io.loading import load_model, parse_model

        # The bytes of a named file are not kept, as they may be gigabytes.
        return (
            load_model(self.path) if self.path.suffix else parse_model(self._content, self.path, self._suffix)
        )

    def with_model(self, model: Any) -> Source:
        """A source that is read with the same flags, but holds this `ModelProto`."""
        other = copy.copy(self)
        other.model = model
        return other

    def original(self) -> Any:
        """What `--check` runs in place of onnxruntime, if anything. It has `run(feed)` and `close()`."""
        return None

    def example_feeds(self) -> list[dict[str, Any]]:
        """Inputs that came with the model, by name."""
        return []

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
        return import_program(model, self.data_dir, self.path)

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
