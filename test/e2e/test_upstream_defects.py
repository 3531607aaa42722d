"""Each test leaves one workaround out, and fails once upstream no longer needs it."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from iree.compiler import compile_str
from iree.compiler.tools.binaries import find_tool
from iree.runtime import load_vm_flatbuffer

from e2e.test_cases import make_feed
from support.models import TWO_RESULTS
from support.running import CompileError, assert_same, floats, parse, run_compiled, run_ort
from support.verdicts import RIGHT, ours
from torch_mlir_fixup.build import loop_forms
from torch_mlir_fixup.lowering.targets import PIPELINES
from torch_mlir_fixup.native import NativeFailure, run_pipeline

HERE = Path(__file__).parent


def case(name):
    model = parse((HERE / "cases" / f"{name}.onnxtxt").read_text())
    entries = json.loads((HERE / "cases" / f"{name}.json").read_text())["feeds"]
    return model, [make_feed(model, entry, 0) for entry in entries if not entry.get("must_fail")]


def works(model, feeds, skip=()):
    try:
        for got, want in zip(run_compiled(model, feeds, skip=skip), run_ort(model, feeds)):
            assert_same(got, want)
    except (AssertionError, CompileError, NativeFailure):
        return False
    return True


def test_two_results_still_need_the_alignment_flag():
    model, feeds = parse(TWO_RESULTS), [{"c": np.array(True), "x": floats(3, 2), "z": floats(4, 2, seed=1)}]
    assert works(model, feeds)
    assert not works(model, feeds, skip=["bounded-sizes"])


# A beam search in small: the batch and the length both change from trip to trip.
GROWING = """main (float[B,T,8] x, float[8,8] w, int64 n) => (float[?,?,8] y)
    <int64[1] last = {-1}, int64[1] far = {99}, int64[1] one = {1}> {
    y = Loop(n, "", x) <body = b (int64 i, bool c, float[?,?,8] v) => (bool d, float[?,?,8] u) {
        d = Identity(c) tail = Slice(v, last, far, one) p = MatMul(tail, w)
        longer = Concat <axis = 1> (v, p) u = Concat <axis = 0> (longer, longer) }> }"""


def test_work_is_still_skipped_where_two_sizes_of_a_kernel_are_equal():
    model, feeds = parse(GROWING), [{"x": floats(9, 1, 8), "w": floats(8, 8), "n": np.array(2)}]
    assert works(model, feeds)
    assert not works(model, feeds, skip=["whole-workloads"])
    assert ours(model, list(zip(feeds, run_ort(model, feeds))))[0] == RIGHT


@pytest.mark.parametrize(
    ("graph", "sizes"),
    [
        ("(float[N,M] x) => (y) <int64[2] t = {-1, 1}> {y = Reshape(x, t)}", (2, 3)),
        ("(float[N,4] x) => (y) <int64[3] t = {0, 2, 2}> {y = Reshape(x, t)}", (0, 4)),
    ],
)
def test_a_dynamic_reshape_still_needs_host_sizes(graph, sizes):
    model, feeds = parse(f"main {graph}"), [{"x": floats(*sizes)}]
    assert works(model, feeds)
    assert not works(model, feeds, skip=["host-sizes"])


@pytest.mark.parametrize("name", ["loop_sequence_stacked", "loop_overlap_add"])
def test_a_counted_loop_still_mishandles_dynamic_sizes(name, monkeypatch):
    monkeypatch.setattr(loop_forms, "_passes_dynamic_sizes", lambda loop: False)
    assert not works(*case(name))


@pytest.mark.parametrize("target", ["tosa", "stablehlo"])
def test_nearest_upsample_is_still_rejected(target):
    source = (HERE.parent / "lit/nearest-upsample/nearest-upsample.mlir").read_text().split("// -----")[0]
    with pytest.raises(NativeFailure):
        run_pipeline(source.encode(), PIPELINES[target])


def test_iree_still_takes_an_unbounded_carried_size_for_its_first_value():
    source = """util.func public @f(%limit: index, %size: index) -> index {
      %zero = arith.constant 0 : index
      %page = arith.constant 64 : index
      %last:2 = scf.while (%now = %zero) : (index) -> (index, index) {
        %aligned = util.align %now, %page : index
        %more = arith.cmpi slt, %aligned, %limit : index
        scf.condition(%more) %size, %aligned : index, index
      } do {
      ^bb0(%next: index, %unused: index):
        scf.yield %next : index
      }
      util.return %last#1 : index
    }"""
    command = [find_tool("iree-opt"), "--iree-util-optimize-int-arithmetic"]
    assert "util.return %c0" in subprocess.run(command, input=source, capture_output=True, text=True).stdout


def test_iree_still_overwrites_a_register_at_a_branch():
    source = """func.func @f(%wide: i64, %narrow: i32, %c: i1) -> (i32, i64) {
      cf.cond_br %c, ^square, ^end(%narrow, %wide : i32, i64)
    ^square:
      %a = arith.muli %wide, %wide : i64
      %b = arith.muli %narrow, %narrow : i32
      cf.br ^end(%b, %a : i32, i64)
    ^end(%first: i32, %second: i64):
      return %first, %second : i32, i64
    }"""
    module = load_vm_flatbuffer(compile_str(source, target_backends=["vmvx"]), driver="local-sync")
    # The right result is (3, 5).
    assert module.f(5, 3, 0) == (5, 5)
