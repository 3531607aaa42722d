"""The stock backend pipelines, and whether one of them takes a function."""

from __future__ import annotations

from typing import Any

from torch_mlir.passmanager import PassManager

from torch_mlir_fixup.ir.graph import Function
from torch_mlir_fixup.ir.mlir_reader import parse_module
from torch_mlir_fixup.ir.mlir_writer import bytecode, write_module
from torch_mlir_fixup.ir.types import TensorType, Type
from torch_mlir_fixup.lowering.linking import nested_ops
from torch_mlir_fixup.lowering.stablehlo_defects import mend_stablehlo
from torch_mlir_fixup.native import NativeFailure, run_pipeline

HOST = "linalg"
PIPELINES = {
    "linalg": "torch-backend-to-linalg-on-tensors-backend-pipeline",
    "tosa": "torch-backend-to-tosa-backend-pipeline",
    "stablehlo": "torch-backend-to-stablehlo-backend-pipeline",
}
_CONTRACT = ",torch-verify-linalg-on-tensors-backend-contract"


def lower_alone(function: Function, target: str, context: Any, caller: str | None = None) -> Any:
    """A module with the lowered function. Raises `NativeFailure` if the target rejects it.

    `caller` is what the function that calls this one is lowered to.
    """
    module = write_module([function], context)
    module = parse_module(run_pipeline(bytecode(module), PIPELINES[target]), context)
    if target == "stablehlo":
        mend_stablehlo(module)
    if caller:
        signature = module.body.operations[-1].attributes["function_type"].value
        wanted = [builtin_type(value.type, caller) for value in function.body.args + function.body.outputs]
        if [str(type) for type in (*signature.inputs, *signature.results)] != wanted:
            raise NativeFailure(
                PIPELINES[target], f"it gives the types {signature}, which {caller} cannot pass"
            )
    return module


def builtin_type(type: Type, target: str) -> str:
    """What a pipeline makes of a torch tensor type. Only StableHLO has unsigned integers."""
    assert isinstance(type, TensorType)
    sizes = "".join(f"{size if isinstance(size, int) else '?'}x" for size in type.shape or ())
    element = (type.dtype or "").removeprefix("s")
    return f"tensor<{sizes}{element if target == 'stablehlo' else element.removeprefix('u')}>"


def lower_to_linalg(module: bytes, context: Any) -> Any:
    try:
        return parse_module(run_pipeline(module, PIPELINES[HOST]), context)
    except NativeFailure as failure:
        # The pipeline turns an If that only picks a tensor into a select, which its own last check forbids.
        if "'arith.select'" not in failure.reason:
            raise
        lowered = lower_host(parse_module(module, context))
        if any(op.name.startswith("torch") for op in nested_ops(lowered.operation)):
            raise
        return lowered


def lower_host(module: Any) -> Any:
    """The linalg pipeline without its last check, which forbids calls."""
    passes = str(PassManager.parse(f"builtin.module({PIPELINES[HOST]})", module.context))
    inner = passes.strip().removeprefix("builtin.module(").removesuffix(")").removesuffix(_CONTRACT)
    return parse_module(run_pipeline(bytecode(module), inner, name=PIPELINES[HOST]), module.context)
