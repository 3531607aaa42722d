"""What must hold for every model. `tally` counts what the models reached."""

from contextlib import suppress
from functools import partial
from pathlib import Path

import onnx
from hypothesis import HealthCheck, Phase, assume, settings

from fuzz.fact_checker import FactChecker, InvalidRun
from support.oracle import ask_onnxruntime
from support.running import assert_same, run_ort, to_mlir, to_onnx
from support.verdicts import FAILS, RIGHT, as_mlir, ours, tally_compiled
from torch_mlir_fixup.analysis.walk import analyze
from torch_mlir_fixup.errors import Refusal
from torch_mlir_fixup.onnx_io.importer import import_program
from torch_mlir_fixup.passes.framework.report import Report

SETTINGS = settings(
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
    report_multiple_bugs=False,
    phases=[Phase.generate, Phase.shrink],
)


def checked_runs(case):
    """The feeds on which the original runs within its signature, with its results.

    There is at least one, and every fact of the analysis holds on each.
    """
    ranks = [len(output.type.tensor_type.shape.dim) for output in case.model.graph.output]
    results = [
        (feed, outputs)
        for feed, outputs in zip(case.feeds, ask_onnxruntime(case.oracle, case.feeds))
        if isinstance(outputs, list) and [output.ndim for output in outputs] == ranks
    ]
    assume(results)
    [function] = import_program(case.model, Path()).functions
    findings, runs = analyze(function), []
    for feed, outputs in results:
        with suppress(InvalidRun):
            FactChecker(findings).block(function.body, list(feed.values()), {})
            runs.append((feed, outputs))
    assume(runs)
    return runs


def _repaired_mlir(case, tally):
    report = Report()
    tally["models"] += 1
    try:
        mlir = to_mlir(case.model, report)
    except Refusal as refusal:
        assert "fails for every input" not in str(refusal)
        tally["refused"] += 1
        return None
    tally.update(" by ".join(filter(None, (d.action, d.proof))) for d in report.decisions)
    tally["left with an unknown rank"] += "vtensor<*" in mlir
    return mlir


def check_onnx_route(case, tally):
    runs = checked_runs(case)
    if mlir := _repaired_mlir(case, tally):
        assert to_mlir(mlir) == mlir, "a second run changes the result"
        repaired = to_onnx(case.model)
        onnx.checker.check_model(repaired, full_check=True)
        for got, (_, want) in zip(run_ort(repaired, [feed for feed, _ in runs]), runs):
            assert_same(got, want)
        tally["runs compared"] += len(runs)


def _check_compiled(route, case, tally):
    """A model that is rejected is loud, so that is counted, unless the stock importer gets it right."""
    runs = checked_runs(case)
    tally["models"] += 1
    verdict, details = tally_compiled(case.model, runs, tally, route=route)
    assert verdict != FAILS, details
    tally["runs compared"] += len(runs) * (verdict == RIGHT)


check_vmfb_route = partial(_check_compiled, ours)
check_mlir_route = partial(_check_compiled, as_mlir)
