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
from support.models import TWO_RESULTS, if_
from support.running import (
    CompileError,
    assert_same,
    floats,
    lower,
    parse,
    run_as_mlir,
    run_iree,
    run_ort,
    to_mlir,
)
from support.verdicts import RIGHT, as_mlir, ours
from torch_mlir_fixup.backends.iree import compiling
from torch_mlir_fixup.backends.iree.flags import THIS_CPU
from torch_mlir_fixup.build import loop_forms, regrouping
from torch_mlir_fixup.build.opaque import FENCED
from torch_mlir_fixup.ir.mlir_reader import backend_context, parse_module
from torch_mlir_fixup.lowering.pipelines import PIPELINES
from torch_mlir_fixup.native import NativeFailure, run_pipeline
from torch_mlir_fixup.passes import Report

HERE = Path(__file__).parent


def case(name):
    model = parse((HERE / "cases" / f"{name}.onnxtxt").read_text())
    entries = json.loads((HERE / "cases" / f"{name}.json").read_text())["feeds"]
    return model, [make_feed(model, entry, 0) for entry in entries if not entry.get("must_fail")]


def works(model, feeds, skip=()):
    """With the flags that the report names."""
    try:
        for got, want in zip(run_as_mlir(model, feeds, skip=skip), run_ort(model, feeds)):
            assert_same(got, want)
    except (AssertionError, CompileError, NativeFailure):
        return False
    return True


def assert_avoided_in_two_ways(model, feeds):
    """By our IR with no flag, and without that IR by the flags."""
    assert as_mlir(model, list(zip(feeds, run_ort(model, feeds)))) == (RIGHT, "")
    assert works(model, feeds, skip=[FENCED])


def test_two_results_still_need_the_alignment_flag():
    model, feeds = parse(TWO_RESULTS), [{"c": np.array(True), "x": floats(3, 2), "z": floats(4, 2, seed=1)}]
    assert_avoided_in_two_ways(model, feeds)
    assert not works(model, feeds, skip=[FENCED, "bounded-sizes"])


@pytest.mark.parametrize("op", ["fill", "pad"])
def test_a_fill_behind_bools_still_fails(op):
    results = run_as_mlir(*case(f"misaligned_{op}_after_bool_output"), skip=[FENCED, "computed-fills"])
    assert any(isinstance(result, str) and "align" in result for result in results)


def test_threads_still_free_a_tensor_that_an_if_passes_on():
    model, feeds = case("threaded_two_ifs")
    assert_avoided_in_two_ways(model, feeds)
    lowered = lower(to_mlir(model, report := Report(), skip=[FENCED, "keep-buffers"]))
    assert "transient buffer" in run_iree(lowered, feeds, *report.iree_flags, threads=2)[-1]


def test_a_looped_tensor_still_gets_its_size_from_the_other_branch():
    with pytest.raises(CompileError, match="access range"):
        run_as_mlir(*case("if_loop_if_wrong_buffer_size"), skip=[FENCED, "repeated-conditions"])


PICKS = {
    "inputs": ("", "r_a = Identity(x)", "r_b = Identity(z)"),
    "what is also computed outside": ("p = Neg(x) q = Abs(z)", "r_a = Neg(x)", "r_b = Abs(z)"),
}
TWO_LENGTHS = [
    {"c": np.array(c), "x": floats(first), "z": floats(second, seed=1)}
    for c in (True, False)
    for first, second in ((2, 5), (5, 2), (0, 1), (1, 0))
]


@pytest.mark.parametrize("picked", PICKS)
def test_an_if_that_picks_a_tensor_still_gets_the_first_ones_size(picked):
    before, *branches = PICKS[picked]
    model = parse(f"""m (bool c, float[N] x, float[M] z) => (float[?] y, float[?] w) {{
        {before} {if_("r", "c", *branches)} y = Tanh(r)
        w = Concat <axis = 0> ({"p, q" if before else "x, z"}) }}""")
    assert works(model, TWO_LENGTHS)
    assert not works(model, TWO_LENGTHS, skip=["picked-sizes"])


def test_a_scripted_if_that_picks_a_tensor_keeps_its_size():
    vector = "!torch.vtensor<[?],f32>"
    source = f"""func.func @f(%c: !torch.vtensor<[],i1>, %x: {vector}, %z: {vector}) -> {vector} {{
      %b = torch.aten.Bool.Tensor %c : !torch.vtensor<[],i1> -> !torch.bool
      %r = torch.prim.If %b -> ({vector}) {{ torch.prim.If.yield %x : {vector} }}
        else {{ torch.prim.If.yield %z : {vector} }}
      %y = torch.aten.tanh %r : {vector} -> {vector}
      return %y : {vector} }}"""
    repaired = to_mlir(source, report := Report())
    assert to_mlir(repaired) == repaired
    lowered = lower(repaired, "torch-function-to-torch-backend-pipeline")
    for feed, got in zip(TWO_LENGTHS, run_iree(lowered, TWO_LENGTHS, *report.iree_flags)):
        assert_same(got, [np.tanh(feed["x"] if feed["c"] else feed["z"])])


# As in a beam search, each trip projects the last position of every row.
GROWING = """main (int64[1,T] t, float[4,8] table, float[8,8] w, int64[3] rows, int64 n) => (float[?,?,8] y)
    <int64[1] last = {-1}, int64[1] far = {9223372036854775807}, int64[1] one = {1},
    float[0,0,8] none = {}> {
    u, y = Loop(n, "", t, none) <body = b (int64 i, bool c, int64[?,?] v, float[?,?,8] o)
        => (bool d, int64[?,?] longer, float[?,?,8] p) {
        d = Identity(c) e = Gather(table, v) tail = Slice(e, last, far, one) p = MatMul(tail, w)
        picked = Gather(v, rows) column = Unsqueeze(rows, one)
        longer = Concat <axis = 1> (picked, column) }> }"""


def test_work_is_still_skipped_where_two_sizes_of_a_kernel_are_equal():
    feed = {"t": np.array([[1]]), "table": floats(4, 8), "w": floats(8, 8), "rows": np.zeros(3, np.int64)}
    model, feeds = parse(GROWING), [feed | {"n": np.array(2)}]
    assert_avoided_in_two_ways(model, feeds)
    assert not works(model, feeds, skip=[FENCED, "whole-workloads"])
    assert ours(model, list(zip(feeds, run_ort(model, feeds))))[0] == RIGHT


# As in a GRU of two layers, the second loop slices the rows that the first has stacked.
TWO_LAYERS = """main (float[N,2] x, float[2,6] w, int64 n) => (float[?,2] y)
    <int64 first = {0}, int64[1] zero = {0}, int64[1] one = {1}, int64[1] two = {2}, int64[1] three = {3}> {
    last, rows = Loop(n, "", x) <body = a (int64 i, bool c, float[N,2] u)
        => (bool d, float[N,2] next, float[N,2] row) { d = Identity(c) next = Neg(u) row = Identity(next) }>
    sizes = Shape(rows) steps = Gather(sizes, first) same = Reshape(rows, sizes) all = MatMul(same, w)
    y = Loop(steps, "", x) <body = b (int64 j, bool e, float[?,2] v) => (bool f, float[?,2] state) {
        f = Identity(e) given = Gather(all, j) recalled = MatMul(v, w)
        p = Slice(given, zero, two, one) q = Slice(recalled, zero, two, one) r = Slice(given, one, three, one)
        gate = Add(p, q) state = Mul(gate, r) }> }"""


def test_iree_still_cannot_split_a_kernel_that_computes_its_own_size():
    model = parse(TWO_LAYERS)
    feeds = [
        {"x": floats(rows, 2), "w": floats(2, 6), "n": np.array(trips)}
        for rows in (0, 1, 3)
        for trips in (0, 1, 3)
    ]
    with pytest.raises(CompileError, match="workgroup count hint"):
        run_as_mlir(model, feeds, skip=["whole-workloads"])
    assert ours(model, list(zip(feeds, run_ort(model, feeds)))) == (RIGHT, "")


def test_a_dynamic_reshape_still_needs_host_sizes():
    model = parse("main (float[N,M] x) => (y) <int64[2] t = {-1, 1}> {y = Reshape(x, t)}")
    feeds = [{"x": floats(2, 3)}, {"x": floats(0, 3)}]
    assert works(model, feeds)
    assert not works(model, feeds, skip=["host-sizes"])


def test_a_static_tensor_still_cannot_be_split_by_a_dynamic_size(monkeypatch):
    model = parse("""main (float[N] x, float[6] z) => (y) <int64[1] two = {2}> {
        n = Shape(x) sizes = Concat <axis = 0> (n, two) y = Reshape <allowzero = 1> (z, sizes) }""")
    feeds = [{"x": floats(count), "z": floats(6)} for count in (3, 2)]
    assert works(model, feeds[:1])
    assert isinstance(run_as_mlir(model, feeds)[1], str)
    monkeypatch.setattr(regrouping, "_solved", lambda sizes, total: sizes)
    assert not works(model, feeds[:1])


def test_a_counted_loop_still_mishandles_dynamic_sizes(monkeypatch):
    monkeypatch.setattr(loop_forms, "_passes_dynamic_sizes", lambda loop: False)
    assert not works(*case("loop_sequence_stacked"))


@pytest.mark.parametrize("target", ["tosa", "stablehlo"])
def test_nearest_upsample_is_still_rejected(target):
    source = (HERE.parent / "lit/decompose/nearest-upsample.mlir").read_text().split("// -----")[0]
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


TWO_WIDTHS = """func.func @f(%wide: i64, %narrow: i32, %c: i1) -> (i32, i64) {
  cf.cond_br %c, ^square, ^end(%narrow, %wide : i32, i64)
^square:
  %a = arith.muli %wide, %wide : i64
  %b = arith.muli %narrow, %narrow : i32
  cf.br ^end(%b, %a : i32, i64)
^end(%first: i32, %second: i64):
  return %first, %second : i32, i64
}"""
LAST_USE = """func.func @f(%x: i64, %y: i64, %c: i1) -> i64 {
  %sum = arith.addi %x, %y : i64
  cf.cond_br %c, ^square, ^end(%sum : i64)
^square:
  %a = arith.muli %x, %x : i64
  cf.br ^end(%a : i64)
^end(%joined: i64):
  %result = arith.subi %joined, %sum : i64
  return %result : i64
}"""
# Each with arguments on which IREE goes wrong, and the right result.
registers = pytest.mark.parametrize(
    ("source", "arguments", "right"),
    [(TWO_WIDTHS, (5, 3, 0), (3, 5)), (LAST_USE, (5, 3, 1), 17)],
    ids=["two widths", "last use"],
)


FOR_IREES_OWN_TOOL = ["--verify=true"]


def compiled_by_us(source, folder, flags):
    module = parse_module(source.encode(), backend_context())
    return compiling.compile_module(module, "linalg", [*THIS_CPU, *flags], folder)


@pytest.mark.parametrize(
    ("source", "arguments", "wrong"),
    [(TWO_WIDTHS, (5, 3, 0), (5, 5)), (LAST_USE, (5, 3, 1), 0)],
    ids=["two widths", "last use"],
)
def test_iree_still_overwrites_a_register_at_a_branch(source, arguments, wrong):
    module = load_vm_flatbuffer(compile_str(source, target_backends=["vmvx"]), driver="local-sync")
    assert module.f(*arguments) == wrong


@registers
@pytest.mark.parametrize("flags", [[], FOR_IREES_OWN_TOOL])
def test_our_compile_finds_and_avoids_that(source, arguments, right, flags, tmp_path):
    compiled = compiled_by_us(source, tmp_path, flags)
    assert not compiled.risks
    assert load_vm_flatbuffer(compiled.path.read_bytes(), driver="local-sync").f(*arguments) == right


@pytest.mark.parametrize("source", [TWO_WIDTHS, LAST_USE], ids=["two widths", "last use"])
def test_it_says_so_where_it_cannot_avoid_it(source, tmp_path, monkeypatch):
    monkeypatch.setattr(compiling, "protect_registers", lambda path: None)
    assert compiled_by_us(source, tmp_path, FOR_IREES_OWN_TOOL).risks


def test_mlir_output_without_fences_gets_a_warning():
    to_mlir(parse(TWO_RESULTS), report := Report(), strict=True)
    assert any("overwrites a size" in warning for warning in report.warnings)
    to_mlir(parse(TWO_RESULTS), report := Report(), for_iree=True)
    assert not any("overwrites a size" in warning for warning in report.warnings)
