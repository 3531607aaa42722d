"""The input file. It is read once, since it may be a pipe."""

from __future__ import annotations

import argparse
from functools import cached_property
from pathlib import Path
from typing import Any

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.files import BYTECODE, as_mlir, read_model
from torch_mlir_fixup.ir.graph import Program
from torch_mlir_fixup.ir.mlir_reader import parse_module, read_program


class Source:
    def __init__(self, args: argparse.Namespace) -> None:
        self._args = args
        self.path: Path = Path("/dev/stdin") if str(args.input) == "-" else args.input
        self.data_dir: Path = args.data_dir or (self.path.parent if self.path.is_file() else Path())

    @property
    def is_mlir(self) -> bool:
        return self.path.suffix.lower() in (".mlir", ".mlirbc")

    @cached_property
    def model(self) -> Any:
        """The `ModelProto` as the user gave it. Its external data stays on disk."""
        from torch_mlir_fixup.onnx_io.loading import load_model

        return load_model(self.path)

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
        text = self.path if self._is_bytecode_file() else as_mlir(read_model(self.path), self.path)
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
        if not self.path.is_file():
            return False
        with self.path.open("rb") as file:
            return file.read(len(BYTECODE)) == BYTECODE
