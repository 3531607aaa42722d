"""Every decomposition equals onnxruntime in IREE, declines where it should, and is still needed."""

import importlib
import pkgutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from decompositions import table
from support.avx512 import pretend_avx512
from support.oracle import ask_onnxruntime
from support.running import (
    GENERIC,
    CompileError,
    Crashed,
    DriversDiffer,
    assert_same,
    compile_and_run,
    lower,
    run_iree,
    to_mlir,
)
from torch_mlir_fixup import targets
from torch_mlir_fixup.backends.iree.flags import processor_of
from torch_mlir_fixup.compiler import compile_model
from torch_mlir_fixup.decompositions import sets
from torch_mlir_fixup.decompositions.framework.library import members
from torch_mlir_fixup.decompositions.iree_defects import float64
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.onnx_io.importer import import_program
from torch_mlir_fixup.onnx_io.loading import nested_nodes
from torch_mlir_fixup.passes import Report
from torch_mlir_fixup.passes.framework.options import checked_options
from torch_mlir_fixup.passes.framework.runner import Runner
from torch_mlir_fixup.passes.framework.stages import PIPELINE
from torch_mlir_fixup.passes.framework.unit import Unit
from torch_mlir_fixup.passes.repair import decompose

HOST = ["--iree-llvmcpu-target-cpu=host", "--mlir-disable-threading"]
FOLDER = Path(sets.__file__).parents[1]
FILES = [importlib.import_module(f"{table.__name__}.{m.name}") for m in pkgutil.iter_modules(table.__path__)]
ROWS = [row for file in FILES for row in file.ROWS]
FOR_SPEED = {decomposition.name for decomposition in members(sets.FOR_SPEED)}
FOR_CORRECTNESS = [each for each in members(sets.ALL) if not each.is_guard and not each.is_for_speed]
# The pipeline does not run the first, and the second changes the kind of an output.
TESTED_ELSEWHERE = {"nearest-upsample", "zip-map"}
FOUND_FAULTS_OF_FUSION = {"scatter-in-place", "reflect-pad", "generated-operand"}
# No row shows these defects. e2e/test_hidden_defects.py does.
NO_SMALL_REPRODUCER = {"reciprocal", "byte-product", "vector-division"}
# These are only for a module of ours, where e2e/test_exact_values.py has their values.
NO_SMALL_REPRODUCER |= {"subnormal-log", "subnormal-exp", "subnormal-half"}


def rows(wanted, quick_ones=None, quick_names=()):
    """Of each decomposition's rows, those after the first `quick_ones` are left to `make test-long`.

    No row of the `quick_names` is.
    """
    seen, chosen = Counter(), []
    for row in filter(wanted, ROWS):
        seen[row.name] += 1
        is_long = quick_ones is not None and seen[row.name] > quick_ones and row.name not in quick_names
        chosen.append(pytest.param(row, marks=[pytest.mark.long] * is_long, id=row.name))
    return pytest.mark.parametrize("row", chosen)


def meant_by(row):
    """The decompositions that the row is about, among those that share its name."""
    named = [each for each in FOR_CORRECTNESS if each.name == row.name]
    if len(named) < 2 or row.function:
        return {each for each in named if row.function in ("", each.function.__name__)}
    ops = {f"{node.domain or 'onnx'}.{node.op_type}" for node in nested_nodes(row.model().graph.node)}
    return {each for each in named if ops.intersection(each.ops)}


def as_users_compile(row, feeds):
    if row.for_iree:
        return compile_and_run(row.model(), feeds, iree_flags=HOST)
    # A rewrite for speed would take many of the other rows first.
    return compile_and_run(row.model(), feeds, skip={*FOR_SPEED, "fuse"})


def without_its_decomposition(row, feeds):
    mlir = to_mlir(row.model(), report := Report(), skip=[row.name, *row.also_skip])
    return run_iree(lower(mlir), feeds, *report.iree_flags), report


def outcome(row, run):
    """ "equal", or how the compiled model differs; the details; and the report."""
    model, feeds, report = row.model(), row.feeds(), Report()
    answers = ask_onnxruntime(model, feeds)
    runs = [(feed, want) for feed, want in zip(feeds, answers) if isinstance(want, list)]
    assert len(runs) >= max(len(row.runs), 1), answers
    try:
        results, report = run(row, [feed for feed, _ in runs])
    except (FixupError, CompileError) as error:
        return "rejected", str(error)[:900], report
    except Crashed as error:
        return "fails", str(error), report
    except DriversDiffer as error:
        return "wrong", str(error), report
    for got, (feed, want) in zip(results, runs):
        shapes = [array.shape for array in feed.values()]
        if isinstance(got, str):
            return "fails", f"{shapes}: {got}", report
        try:
            assert_same(got, want, row.tolerance)
        except AssertionError as error:
            return "wrong", f"{shapes}: {error}", report
    return "equal", "", report


@rows(lambda row: not row.declines, quick_ones=2, quick_names=FOR_SPEED)
def test_equals_onnxruntime(row, monkeypatch):
    # The report has only the name, which several functions may share.
    fired, accept = set(), decompose._Decomposer._accept

    def record(self, node, decomposition, *rest):
        fired.add(decomposition)
        return accept(self, node, decomposition, *rest)

    monkeypatch.setattr(decompose._Decomposer, "_accept", record)
    verdict, details, report = outcome(row, as_users_compile)
    assert verdict == "equal", details
    assert row.name in {decision.rewrite for decision in report.decisions}, report.declined
    assert not [each.function for each in meant_by(row) - fired], report.declined


@rows(lambda row: not row.for_iree and not row.declines, quick_ones=0, quick_names=FOUND_FAULTS_OF_FUSION)
def test_equals_onnxruntime_with_our_kernels(row):
    verdict, details, _ = outcome(row, lambda row, feeds: compile_and_run(row.model(), feeds))
    assert verdict == "equal", details


@rows(lambda row: row.for_iree and not row.declines, quick_ones=1, quick_names={"packed-product"})
def test_a_kernel_does_with_avx512_and_two_threads(row, monkeypatch):
    pretend_avx512(monkeypatch, has_vnni=True)
    verdict, details, _ = outcome(row, lambda row, feeds: compile_and_run(row.model(), feeds, 2, HOST))
    assert verdict == "equal", details


@rows(lambda row: row.for_iree and not row.declines and "int8" in row.graph, quick_ones=0)
def test_a_product_of_integers_does_without_vnni(row, monkeypatch):
    pretend_avx512(monkeypatch, has_vnni=False)
    verdict, details, _ = outcome(row, as_users_compile)
    assert verdict == "equal", details


@rows(lambda row: row.for_iree and not row.declines, quick_ones=0)
def test_a_kernel_does_with_the_oldest_vectors(row):
    # With no product of bytes, we do not round where onnxruntime does.
    row = replace(row, tolerance=0.5) if "accuracy_level" in row.graph else row
    verdict, details, _ = outcome(row, lambda row, feeds: compile_and_run(row.model(), feeds, 2, GENERIC))
    assert verdict == "equal", details


@rows(lambda row: row.for_iree and not row.declines and "int8" in row.graph, quick_ones=1)
@pytest.mark.parametrize("cpu", ["icelake-server", pytest.param("skylake-avx512", marks=pytest.mark.long)])
def test_a_product_of_integers_compiles_for_avx512(row, cpu):
    with compile_model(row.model(), iree_flags=[f"--iree-llvmcpu-target-cpu={cpu}"]) as compiled:
        assert row.name in {decision.rewrite for decision in compiled.report.decisions}


@rows(lambda row: row.declines)
def test_declines(row, monkeypatch):
    # The report forgets a reason once another decomposition takes the node.
    reasons = []
    monkeypatch.setattr(Unit, "note_decline", lambda unit, node, name, why: reasons.append((name, why)))
    target = targets.iree_module(processor_of([])) if row.for_iree else targets.mlir()
    runner = Runner(PIPELINE, checked_options(PIPELINE, {}), target)
    runner.run(import_program(row.model(), Path()), report := Report())
    assert row.name not in {decision.rewrite for decision in report.decisions}
    assert row.declines in " ".join(why for name, why in reasons if name == row.name)


@pytest.mark.long
@rows(lambda row: row.upstream)
def test_upstream_still_needs_it(row):
    verdict, details, _ = outcome(row, without_its_decomposition)
    # Whether a kernel that reads out of bounds fails depends on what lies there.
    assert verdict == row.upstream or {verdict, row.upstream} == {"wrong", "fails"}, (
        f"if upstream is fixed, remove {row.name}: {details}"
    )


def test_every_decomposition_is_in_the_table():
    names = {
        decomposition.name for decomposition in members(sets.ALL) if not decomposition.is_guard
    } - TESTED_ELSEWHERE
    assert names == {row.name for row in ROWS if not row.declines}
    assert names - FOR_SPEED - NO_SMALL_REPRODUCER == {row.name for row in ROWS if row.upstream}


def test_what_a_formula_makes_needless_exists():
    assert {each.name for each in FOR_CORRECTNESS} >= sets.NEEDLESS_IN_A_FORMULA


def test_every_function_has_a_row():
    meant = {each.function for row in ROWS if not row.declines for each in meant_by(row)}
    # onnxruntime has no kernel for these, so test_precision.py holds them against NumPy.
    meant |= {float64.softplus, float64.gelu, float64.exponential_unit}
    assert not {each.function for each in FOR_CORRECTNESS if each.name not in TESTED_ELSEWHERE} - meant


def test_every_file_of_decompositions_is_in_one_set():
    paths = [path for path in FOLDER.rglob("*.py") if "\n@decomposes(" in path.read_text()]
    found = {".".join(path.relative_to(FOLDER).with_suffix("").parts) for path in paths}
    listed = [f"{each.folder}.{file}" for each in sets.ALL for file in each.files]
    assert len(listed) == len(set(listed))
    assert found <= set(listed)
