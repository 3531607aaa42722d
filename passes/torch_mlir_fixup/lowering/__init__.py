"""Lowers a repaired program through torch-mlir's stock pipelines."""

from __future__ import annotations

from typing import Any

from torch_mlir_fixup.ir.graph import Program
from torch_mlir_fixup.ir.mlir_reader import backend_context, parse_module, read_program
from torch_mlir_fixup.ir.mlir_writer import bytecode, write_program
from torch_mlir_fixup.lowering.mixed import lower_mixed
from torch_mlir_fixup.lowering.pipelines import lower_to_linalg
from torch_mlir_fixup.native import run_pipeline
from torch_mlir_fixup.passes.framework.report import Report
from torch_mlir_fixup.passes.framework.runner import Runner

# Unrolling a loop can make the trips of one inside it known.
_FLATTEN_ROUNDS = 4


def lower(program: Program, target: str, report: Report, min_segment_size: int, no_fallback: bool) -> Any:
    """A new module. The program must have been written back to its own."""
    forms = {bool(function.opset) for function in program.functions}
    stock = {True: "torch-onnx-to-torch-backend-pipeline", False: "torch-function-to-torch-backend-pipeline"}
    to_torch = ",".join(stock[is_onnx] for is_onnx in sorted(forms, reverse=True))
    context = backend_context()
    lowered = run_pipeline(bytecode(program.module), to_torch)
    if target == "linalg":
        return lower_to_linalg(lowered, context)
    module = parse_module(lowered, context)
    if target == "torch":
        return module
    for _ in range(_FLATTEN_ROUNDS):
        program = read_program(module.operation)
        decided = len(report.decisions)
        Runner("fixup-flatten").run(program, report)
        if len(report.decisions) == decided:
            break
        write_program(program)
        module = parse_module(run_pipeline(bytecode(module), to_torch), context)
    gone = {(d.function, d.node) for d in report.decisions if d.action in ("selected", "unrolled")}
    report.decisions[:] = [
        d for d in report.decisions if d.action != "kept" or (d.function, d.node) not in gone
    ]
    program = read_program(module.operation)
    Runner.of_flag("fixup-decompose", {"only": ["nearest-upsample"]}).run(program, report)
    Runner("fixup-infer-types").run(program, report)
    if target == "stablehlo":
        Runner("fixup-remainder-sign").run(program, report)
    return lower_mixed(program, target, report, min_segment_size, no_fallback)
