"""The passes, for a `torch_mlir.passmanager.PassManager`. Only the names in `__all__` are public."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any

from torch_mlir_fixup.limits import SINK_BUDGET
from torch_mlir_fixup.passes.framework.report import Decision, Report, Segment
from torch_mlir_fixup.passes.framework.stages import FLAGS, PIPELINE

__all__ = ["Decision", "Report", "Segment", "add_fixup_pass", "add_fixup_pipeline"]


def add_fixup_pipeline(
    pm: Any,
    *,
    input_shapes: Mapping[str, Any] | None = None,
    dims: Mapping[str, int] | None = None,
    input_values: Mapping[str, Any] | None = None,
    sequence_lengths: Mapping[str, int] | None = None,
    optionals: Iterable[str] = (),
    strict: bool = False,
    sink_budget: int = SINK_BUDGET,
    load: Iterable[str | os.PathLike[str]] = (),
    skip: Iterable[str] = (),
    mlir_flags: Iterable[str] = (),
    **unknown: Any,
) -> Report:
    """Add the whole pipeline. Running `pm` fills in the report, or raises `FixupError`."""
    options = {"input_shapes": input_shapes, "dims": dims, "input_values": input_values, **unknown}
    options |= {"sequence_lengths": sequence_lengths, "optionals": optionals, "mlir_flags": mlir_flags}
    return add_fixup_pass(
        pm, PIPELINE, strict=strict, sink_budget=sink_budget, load=load, skip=skip, **options
    )


def add_fixup_pass(pm: Any, name: str, *, mlir_flags: Iterable[str] = (), **options: Any) -> Report:
    """Add one pass by the name of its flag, such as `fixup-prune-branches`.

    `mlir_flags` are those of `torch-mlir-fixup-opt` for dumps, timing and statistics. The bindings do not
    tell a pass what its manager prints.
    """
    # `--help` reads the stage table of this package, and must not wait for the passes.
    from torch_mlir_fixup.passes.framework.instrumentation.selection import Instruments
    from torch_mlir_fixup.passes.framework.options import as_words
    from torch_mlir_fixup.passes.framework.runner import Runner

    runner, report = Runner.of_flag(name, options), Report()
    words = as_words("mlir_flags", mlir_flags or ())
    # A bad flag is an error here, and not once the manager runs.
    Instruments.of_words(words)

    def run(module: Any, _: Any) -> None:
        instruments = Instruments.of_words(words)
        with instruments.reporting():
            runner.run_on_module(module, report, instruments.active)

    pm.add(run, name=name, argument=name, description=FLAGS[name].help)
    return report
