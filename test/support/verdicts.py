"""How a model fares through `-o model.vmfb`, as our MLIR, and after the stock importer."""

import tempfile
from pathlib import Path

import onnx
from iree.compiler import ir

from support.running import (
    CompileError,
    Crashed,
    assert_same,
    command,
    compile_and_run,
    lower,
    run_iree,
    to_mlir,
)
from torch_mlir_fixup.backends.iree import compiling, dispatches, registers
from torch_mlir_fixup.errors import FixupError

RIGHT, REJECTED, FAILS, WRONG = "right", "rejected", "fails at run time", "wrong"


def _judged(results, runs, tolerance):
    found = RIGHT, ""
    for got, (_, want) in zip(results, runs):
        if isinstance(got, str):
            found = FAILS, got
            continue
        try:
            assert_same(got, want, tolerance)
        except AssertionError as error:
            return WRONG, " ".join(str(error).split())
    return found


def ours(model, runs, tolerance=1e-4):
    """A verdict and its details. `runs` has each feed with the right outputs."""
    try:
        results, report = compile_and_run(model, [feed for feed, _ in runs], iree_flags=[])
    except FixupError as error:
        return REJECTED, str(error)
    assert not any("overwrites a register" in warning for warning in report.warnings)
    return _judged(results, runs, tolerance)


def _passes_two_widths(listing):
    """Whether a branch does. It is then a matter of luck that no register is overwritten."""
    with ir.Context():
        module = ir.Module.parse(listing.read_bytes())
        ends = (registers.last_op(block) for blocks in registers.function_bodies(module) for block in blocks)
        passed = (
            {str(value.type) for value in edge.passed} for end in ends for edge in registers.edges_of(end)
        )
        return any("i64" in types and not types.isdisjoint(("i32", "f32")) for types in passed)


def run_with_no_flag(lowered, feeds):
    """The results of stock `iree-compile`, and the silent defects whose traces its IR shows."""
    with tempfile.TemporaryDirectory() as folder:
        listing = Path(folder, "listing.mlir")
        dumps = [f"{dispatches.DUMP_FLAG}={folder}/kernels", *compiling.listing_flags(listing)]
        results = run_iree(lowered, feeds, *dumps)
        traces = {
            "skipped work": dispatches.repeats_a_workload(Path(folder, "kernels")),
            "an overwritten register": registers.loses_a_value(listing),
            "registers of two widths": _passes_two_widths(listing),
        }
    return results, [name for name, shows in traces.items() if shows]


def as_mlir(model, runs, tolerance=1e-4):
    """As `ours`. A trace of a silent defect counts as wrong, even if these feeds do not reach it."""
    try:
        results, traces = run_with_no_flag(lower(to_mlir(model)), [feed for feed, _ in runs])
    except (FixupError, CompileError) as error:
        return REJECTED, str(error)
    return (WRONG, f"IREE's IR shows {traces[0]}") if traces else _judged(results, runs, tolerance)


def is_right_after_stock(model, runs, tolerance=1e-4):
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, source := Path(folder, "model.onnx"))
        imported = command("torch-mlir-import-onnx", source, "--temp-dir", folder)
    try:
        results = [] if imported.returncode else run_iree(lower(imported.stdout), [feed for feed, _ in runs])
    except (FixupError, CompileError, Crashed):
        return False
    return bool(results) and _judged(results, runs, tolerance)[0] == RIGHT


def tally_compiled(model, runs, tally, tolerance=1e-4, route=ours):
    """Counts the verdict. Raises if the result is wrong, or if only the stock importer gets it right."""
    verdict, details = route(model, runs, tolerance)
    tally[f"compiled: {verdict}"] += 1
    assert verdict != WRONG, details
    if verdict != RIGHT:
        assert not is_right_after_stock(model, runs, tolerance), f"harm: {verdict}: {details}"
    return verdict, details
