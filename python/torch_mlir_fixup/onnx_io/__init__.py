"""ONNX in and out."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path
from typing import Any

import onnx

from torch_mlir_fixup.analysis.declared import declared_sizes
from torch_mlir_fixup.analysis.rules import Invalid
from torch_mlir_fixup.analysis.walk import analyze
from torch_mlir_fixup.build.opsets import upgrade_opset
from torch_mlir_fixup.build.retype import commit_types
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.ir.graph import Function, Node, Value
from torch_mlir_fixup.ir.mlir_writer import write_program
from torch_mlir_fixup.ir.types import TensorType, Type
from torch_mlir_fixup.onnx_io.importer import import_program
from torch_mlir_fixup.onnx_io.loading import load_model

__all__ = ["import_onnx"]


def import_onnx(
    model: str | os.PathLike[str] | onnx.ModelProto, *, data_dir: str | os.PathLike[str] | None = None
) -> Any:
    """Import a model as a `torch_mlir.ir.Module`. Raises `FixupError` on a bad one.

    The module is raised to opset 17 and has inferred types. Its control flow is left for the passes.
    External data is looked up in `data_dir`: by default the model's folder, or the current one.
    """
    folder = Path(data_dir) if data_dir else None
    if isinstance(model, onnx.ModelProto):
        program = import_program(model, folder or Path())
    else:
        program = import_program(load_model(Path(model)), folder or Path(model).parent, Path(model))
    [function] = program.functions
    declared = function.declared
    upgrade_opset(function)
    # A branch that is invalid for these inputs has no types; the passes will prune it.
    with contextlib.suppress(Invalid, FixupError):
        analyze(function, decide=False)
        written = {value: value.type for value in declared_sizes(function)}
        commit_types(function)
        # The passes check these sizes, and keep them.
        for value, type in written.items():
            value.type = type
    _restore_declared_results(function, declared)
    write_program(program)
    return program.module


def _restore_declared_results(function: Function, declared: list[Type]) -> None:
    """The declared rank of a result is a contract that the passes prove things from."""
    body = function.body
    for index, (value, type) in enumerate(zip(body.outputs, declared)):
        if isinstance(type, TensorType) and type.shape is not None and value.tensor.rank != len(type.shape):
            body.outputs[index] = result = Value(type, function.output_names[index])
            body.nodes.append(Node("onnx.Identity", [value], [result]))
