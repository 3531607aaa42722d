"""Every decomposition equals onnxruntime in IREE, declines where it should, and is still needed."""

import importlib
import pkgutil

import pytest

from decompositions import table
from support.oracle import ask_onnxruntime
from support.running import CompileError, assert_same, lower, run_iree, to_mlir
from torch_mlir_fixup.decompositions.framework.library import built_in
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.passes import Report

FILES = [importlib.import_module(f"{table.__name__}.{m.name}") for m in pkgutil.iter_modules(table.__path__)]
ROWS = [row for file in FILES for row in file.ROWS]
# The pipeline does not run these: the first is for other targets, and the rest only have a flag.
TESTED_ELSEWHERE = {"nearest-upsample", "empty-reshape", "flat-reshape"}
# No row shows these defects. The first is an assertion that IREE drops and other backends keep. The second
# shows in ONNX's node tests `unpack_ternary`, and the third in the Piper voices.
NO_SMALL_REPRODUCER = {"reciprocal", "vector-division", "difference-of-views"}


def rows(wanted):
    return pytest.mark.parametrize("row", list(filter(wanted, ROWS)), ids=lambda row: row.name)


def outcome(row, **options):
    """ "equal", or how the compiled model differs; the details; and the report."""
    model, feeds, report = row.model(), row.feeds(), Report()
    answers = ask_onnxruntime(model, feeds)
    runs = [(feed, want) for feed, want in zip(feeds, answers) if isinstance(want, list)]
    assert len(runs) >= max(len(row.runs), 1), answers
    try:
        mlir = to_mlir(model, report, for_iree=row.for_iree, **options)
        results = run_iree(lower(mlir), [feed for feed, _ in runs], *report.iree_flags)
    except (FixupError, CompileError) as error:
        return "rejected", str(error)[:900], report
    for got, (feed, want) in zip(results, runs):
        shapes = [array.shape for array in feed.values()]
        if isinstance(got, str):
            return "fails", f"{shapes}: {got}", report
        try:
            assert_same(got, want, row.tolerance)
        except AssertionError as error:
            return "wrong", f"{shapes}: {error}", report
    return "equal", "", report


@rows(lambda row: not row.declines)
def test_equals_onnxruntime(row):
    verdict, details, report = outcome(row)
    assert verdict == "equal", details
    assert row.name in {decision.rewrite for decision in report.decisions}, report.declined


@rows(lambda row: row.declines)
def test_declines(row):
    to_mlir(row.model(), report := Report(), for_iree=row.for_iree)
    assert row.name not in {decision.rewrite for decision in report.decisions}
    assert row.declines in " ".join(entry.reason for entry in report.declined if entry.rewrite == row.name)


@pytest.mark.long
@rows(lambda row: row.upstream)
def test_upstream_still_needs_it(row):
    verdict, details, _ = outcome(row, skip=[row.name, *row.also_skip])
    assert verdict == row.upstream, f"if upstream is fixed, remove {row.name}: {details}"


def test_every_decomposition_is_in_the_table():
    names = {decomposition.name for decomposition in built_in()} - TESTED_ELSEWHERE
    assert names == {row.name for row in ROWS if not row.declines}
    for_speed = {decomposition.name for decomposition in built_in() if decomposition.is_for_speed}
    assert names - for_speed - NO_SMALL_REPRODUCER == {row.name for row in ROWS if row.upstream}
