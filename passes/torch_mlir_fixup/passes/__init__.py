"""The passes, for a `torch_mlir.passmanager.PassManager`. Only the names in `__all__` are public."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.ir.mlir_reader import read_program
from torch_mlir_fixup.ir.mlir_writer import write_program
from torch_mlir_fixup.limits import SINK_BUDGET
from torch_mlir_fixup.passes.pipeline import PASSES, Pipeline, run_pass
from torch_mlir_fixup.passes.report import Decision, Report, Segment

__all__ = ["Decision", "Report", "Segment", "add_fixup_pass", "add_fixup_pipeline"]


def add_fixup_pipeline(
    pm: Any,
    *,
    input_shapes: Mapping[str, Any] | None = None,
    dims: Mapping[str, int] | None = None,
    input_values: Mapping[str, Any] | None = None,
    strict: bool = False,
    sink_budget: int = SINK_BUDGET,
) -> Report:
    """Add the whole pipeline. Running `pm` fills in the report, or raises `FixupError`."""
    assumptions = {"input_shapes": input_shapes or {}, "dims": dims or {}, "input_values": input_values or {}}
    return add_fixup_pass(pm, Pipeline.flag, strict=strict, sink_budget=sink_budget, **assumptions)


def add_fixup_pass(pm: Any, name: str, **options: Any) -> Report:
    """Add one pass by the name of its flag, such as `fixup-prune-branches`."""
    if name not in PASSES:
        raise FixupError(f"there is no pass '{name}'; the passes are: {', '.join(PASSES)}")
    step, report = PASSES[name](**options), Report()

    def run(module: Any, _: Any) -> None:
        program = read_program(module)
        run_pass(step, program, report)
        write_program(program)

    pm.add(run, name=name, argument=name, description=step.__doc__ or "")
    return report
