"""How a model fares through `-o model.vmfb`, and after the stock importer."""

import tempfile
from pathlib import Path

import onnx

from support.running import CompileError, assert_same, command, compile_and_run, lower, run_iree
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


def is_right_after_stock(model, runs, tolerance=1e-4):
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, source := Path(folder, "model.onnx"))
        imported = command("torch-mlir-import-onnx", source, "--temp-dir", folder)
    try:
        results = [] if imported.returncode else run_iree(lower(imported.stdout), [feed for feed, _ in runs])
    except (FixupError, CompileError):
        return False
    return bool(results) and _judged(results, runs, tolerance)[0] == RIGHT


def tally_compiled(model, runs, tally, tolerance=1e-4):
    """Counts the verdict. Raises if the result is wrong, or if only the stock importer gets it right."""
    verdict, details = ours(model, runs, tolerance)
    tally[f"compiled: {verdict}"] += 1
    assert verdict != WRONG, details
    if verdict != RIGHT:
        assert not is_right_after_stock(model, runs, tolerance), f"harm: {verdict}: {details}"
    return verdict, details
