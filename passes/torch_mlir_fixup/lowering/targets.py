"""The stock backend pipelines, and whether one of them takes a function."""

from __future__ import annotations

from typing import Any

from torch_mlir.passmanager import PassManager

from torch_mlir_fixup.ir.graph import Function
from torch_mlir_fixup.ir.mlir_reader import parse_module
from torch_mlir_fixup.ir.mlir_writer import bytecode, write_module
from torch_mlir_fixup.ir.types import TensorType, Type
from torch_mlir_fixup.native import NativeFailure, run_pipeline

HOST = "linalg"
PIPELINES = {
    "linalg": "torch-backend-to-linalg-on-tensors-backend-pipeline",
    "tosa": "torch-backend-to-tosa-backend-pipeline",
    "stablehlo": "torch-backend-to-stablehlo-backend-pipeline",
}
_CONTRACT = ",torch-verify-linalg-on-tensors-backend-contract"


def lower_alone(function: Function, target: str, context: Any, called: bool) -> Any:
    """A module with the lowered function. Raises `NativeFailure` if the target rejects it."""
    module = write_module([function], context)
    module = parse_module(run_pipeline(bytecode(module), PIPELINES[target]), context)
    signature = module.body.operations[-1].attributes["function_type"].value
    wanted = [_in_host(value.type) for value in function.body.args + function.body.outputs]
    if called and [str(type) for type in (*signature.inputs, *signature.results)] != wanted:
        raise NativeFailure(PIPELINES[target], f"it gives the types {signature}, which linalg cannot pass")
    return module


def _in_host(type: Type) -> str:
    assert isinstance(type, TensorType)
    sizes = "".join(f"{size if isinstance(size, int) else '?'}x" for size in type.shape or ())
    return f"tensor<{sizes}{(type.dtype or '').removeprefix('s').removeprefix('u')}>"


def lower_host(module: Any) -> Any:
    """The linalg pipeline without its last check, which forbids calls."""
    passes = str(PassManager.parse(f"builtin.module({PIPELINES[HOST]})", module.context))
    inner = passes.strip().removeprefix("builtin.module(").removesuffix(")").removesuffix(_CONTRACT)
    return parse_module(run_pipeline(bytecode(module), inner, name=PIPELINES[HOST]), module.context)
