"""One module for TOSA or StableHLO. What the target cannot express is linalg and scf."""

from __future__ import annotations

from typing import Any

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.ir.edits import remove_dead_code
from torch_mlir_fixup.ir.graph import Function, Program
from torch_mlir_fixup.ir.mlir_reader import OPSET
from torch_mlir_fixup.ir.mlir_writer import write_module
from torch_mlir_fixup.lowering.linking import foreign_op, link
from torch_mlir_fixup.lowering.pipelines import lower_host
from torch_mlir_fixup.lowering.splitter import Splitter
from torch_mlir_fixup.lowering.whole import NoForm, lower_whole
from torch_mlir_fixup.lowering.xla import prepare_for_xla
from torch_mlir_fixup.passes.framework.report import Report, Segment


def lower_mixed(program: Program, target: str, report: Report, min_size: int, no_fallback: bool) -> Any:
    context = program.module.context
    hosts: list[Function] = []
    lowered: list[Any] = []
    for function in program.functions:
        remove_dead_code(function.body)
        splitter = Splitter(function, target, context, min_size=min_size)
        try:
            whole = splitter.lower_in_one_piece()
            if not whole and min_size > 1:
                raise NoForm("--min-segment-size asks for one")
            lowered.append(whole or lower_whole(function, target, context))
            report.segments.append(Segment(function.name, function.name, target, splitter.op_count))
        except NoForm as obstacle:
            hosts += [function, *splitter.split()]
            lowered += splitter.lowered
            report.segments += splitter.segments
            _report_fallback(splitter.segments, target, obstacle, report, no_fallback)
    module = lower_host(write_module(hosts, context))
    link(module, lowered)
    _forget_opset(module)
    if target == "stablehlo":
        if op := foreign_op(module, target):
            report.notes.append(f"XLA cannot load this module, which holds {op}; IREE can")
        else:
            prepare_for_xla(module)
    return module


def _forget_opset(module: Any) -> None:
    """IREE would take the module for ONNX by it, and reject the mixture."""
    for function in module.body.operations:
        if OPSET in function.attributes:
            del function.attributes[OPSET]


def _report_fallback(
    segments: list[Segment], target: str, obstacle: NoForm, report: Report, no_fallback: bool
) -> None:
    first = next((segment for segment in segments if segment.reason), None)
    if not first:
        return
    cause = f"'{first.function}' needs a host in linalg, because {obstacle}"
    if no_fallback:
        raise FixupError(
            f"--no-fallback: {first.name} in '{first.function}' cannot go to {target}: {first.reason}\n"
            f"  {cause}"
        )
    report.notes.append(cause)
