"""Compiles many specimens into one module, and runs each of their feeds."""

import re
from typing import NamedTuple

import onnx
from onnx import compose, helper

from fuzz_values.judging import difference
from fuzz_values.specimen import Run, Specimen
from support.running import run_or_crash
from torch_mlir_fixup.checking.running.runners import Crash
from torch_mlir_fixup.compiler import compile_model
from torch_mlir_fixup.errors import FixupError

REFUSED = "is not compiled"


class Outcome(NamedTuple):
    specimen: Specimen
    run: Run
    # None if the run agrees with onnxruntime.
    difference: str | None


class _Unusable(Exception):
    """The module does not compile, or fails on the first feeds."""


def outcomes(specimens, options):
    """The specimens share an opset. One that spoils the module for the others is tried alone."""
    try:
        return _together(specimens, options)
    except _Unusable as error:
        problem = " ".join(str(error).split())
    if len(specimens) == 1:
        return [Outcome(specimens[0], specimens[0].runs[0], problem)]
    named = {int(index) for index in re.findall(r"specimen(\d+)_", problem)}
    if not named or len(named) == len(specimens):
        named = range(len(specimens) // 2)
    suspects = [specimens[index] for index in named]
    others = [specimen for index, specimen in enumerate(specimens) if index not in named]
    found = outcomes(suspects, options) + outcomes(others, options)
    if not any(outcome.difference for outcome in found):
        found.append(Outcome(suspects[0], suspects[0].runs[0], f"only beside other ops, it {problem}"))
    return found


def _together(specimens, options):
    """A failure ends the whole call, so each call gives only one specimen another feed than its first."""
    runs = [(index, run) for index, specimen in enumerate(specimens) for run in specimen.runs]
    try:
        compiled = compile_model(_merged(specimens), **options)
    except FixupError as error:
        raise _Unusable(f"{REFUSED}: {error}") from None
    with compiled:
        path = compiled.files()[0]
        [first] = run_or_crash(path, [_arguments(specimens, *runs[0])])
        if isinstance(first, str):
            raise _Unusable(difference(runs[0][1], first))
        results = _run_all(path, [_arguments(specimens, *pair) for pair in runs])
    found = []
    for (index, run), result in zip(runs, results):
        start = sum(len(specimen.model.graph.output) for specimen in specimens[:index])
        end = start + len(specimens[index].model.graph.output)
        own = result if isinstance(result, str) else result[start:end]
        found.append(Outcome(specimens[index], run, difference(run, own)))
    return found


def _merged(specimens):
    graph = onnx.GraphProto(name="main")
    for index, specimen in enumerate(specimens):
        graph.MergeFrom(compose.add_prefix_graph(specimen.model.graph, f"specimen{index}_"))
    return helper.make_model(graph, ir_version=11, opset_imports=specimens[0].model.opset_import)


def _arguments(specimens, chosen, run):
    feeds = [(run if index == chosen else each.runs[0]).feed for index, each in enumerate(specimens)]
    return [array for feed in feeds for array in feed.values()]


def _run_all(path, calls):
    """A crash costs only its own call."""
    results = []
    while len(results) < len(calls):
        for result in run_or_crash(path, calls[len(results) :]):
            results.append(result)
            if isinstance(result, Crash):
                break
    return results
