import doctest
import importlib.util
import re
import subprocess
import time
from pathlib import Path

import iree.runtime
import numpy as np
import onnx
import pytest
from iree.compiler.tools.binaries import find_tool

from support.models import PLAIN_IF, TWO_RANKS, if_, tanh_or_neg
from support.rewrites import wrong_rewrite
from support.running import floats, parse
from torch_mlir_fixup.backends.iree.flags import THIS_CPU
from torch_mlir_fixup.checking.inputs.search import Search
from torch_mlir_fixup.checking.judging.comparing import Tolerance, compare
from torch_mlir_fixup.checking.running import runners
from torch_mlir_fixup.frontends.source import Source
from torch_mlir_fixup.onnx_io.importer import import_program
from torch_mlir_fixup.passes.repair import infer_types

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(("output", "runtime"), [("out.mlir", "IREE"), ("out.onnx", "onnxruntime")])
@pytest.mark.parametrize("model", [PLAIN_IF, TWO_RANKS])
def test_generated_inputs_reach_both_branches(model, output, runtime, cli, save):
    done = cli(save(model), "--check", "-o", output)
    assert done.returncode == 0
    assert f"runs in {runtime}\n  output 'y': largest difference" in done.stderr
    assert "no input reached" not in done.stderr


def test_they_hit_an_exact_value(cli, save):
    path = save(
        "m (int64 rate, float[2] x) => (float[2] y) <int64 k = {16000}>"
        f"{{c = Equal(rate, k) {tanh_or_neg()}}}"
    )
    assert "no input reached" not in cli(path, "--check", "-o", "out.onnx").stderr


def test_given_inputs_and_the_branch_they_miss(cli, save):
    np.savez("in.npz", c=True, x=floats(3))
    done = cli(save(PLAIN_IF), "--check-inputs", "in.npz", "-o", "out.onnx")
    assert "check: 1 runs" in done.stderr
    assert "no input reached the else branch of If 'y'" in done.stderr


def test_a_frozen_input_is_fed_to_the_original(cli, save):
    assert cli(save(PLAIN_IF), "--check", "--input-value", "c=false", "-o", "out.onnx").returncode == 0


@pytest.mark.parametrize("output", ["out.mlir", "out.onnx"])
def test_a_mismatch_fails_and_writes_nothing(output, cli, save, monkeypatch):
    def miscompile(unit):
        next(node for node in unit.function.body.walk() if node.op == "onnx.Tanh").op = "onnx.Abs"
        unit.commit_types()

    monkeypatch.setattr(infer_types, "run", miscompile)
    done = cli(save(PLAIN_IF), "--check", "-o", output)
    assert (done.returncode, Path(output).exists()) == (1, False)
    assert "mismatch: output 'y' differs by" in done.stderr


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"c": True, "x": np.zeros(2)}, "compared nothing"),
        ({"c": True}, "has no array 'x'; it has: c"),
        ({"c": True, "x": floats(2, 2)}, "has shape [2, 2]"),
        (None, "cannot read in.npz"),
    ],
)
def test_inputs_that_do_not_fit(arrays, message, cli, save):
    np.savez("in.npz", **arrays) if arrays else Path("in.npz").write_text("text")
    done = cli(save(PLAIN_IF), "--check-inputs", "in.npz", "-o", "out.onnx")
    assert done.returncode == 1
    assert message in done.stderr


def test_a_missing_extra_is_answered_with_its_install_command(cli, save, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert 'pip install ".[check]"' in cli(save(PLAIN_IF), "--check").stderr


def test_an_input_that_crashes_onnxruntime_is_skipped(cli, save):
    path = save(
        "m (float[N,2] x) => (float[N,2] y) "
        "{y = Scan(x) <num_scan_inputs = 1, body = b (float[2] v) => (float[2] w) {w = Neg(v)}>}"
    )
    np.savez("empty.npz", x=floats(0, 2))
    np.savez("rows.npz", x=floats(3, 2))
    done = cli(path, "--check-inputs", "empty.npz", "--check-inputs", "rows.npz", "-o", "out.onnx")
    assert done.returncode == 0
    assert "1 input files skipped: the original fails" in done.stderr


def counting_loop(code):
    return f"""y = Loop(n, "", x) <body = b (int64 i, bool go, float[2] v) => (bool on, float[2] w)
        {{on = Identity(go) {code}}}>"""


# Each rewrite is right on the inputs that come to mind first.
HIDDEN_FAULTS = {
    "a size of 1 that broadcasts": (
        "m (float[A] x, float[B] z) => (float[?] y) {y = Sub(x, z)}",
        ("Sub", "a, b", "op.Slice(a + -b, [0], op.Shape(a))"),
    ),
    "sizes of one name that differ": (
        """m (int64[B,S] ids, int64[B,S] mask) => (int64[2] y)
            {a = Shape(ids) b = Shape(mask) y = Max(a, b)}""",
        ("Max", "a, b", "op.Min(a, b)"),
    ),
    "integers that wrap": (
        """m (int64 token) => (bool y) <int64 k = {1103515245}, int64 zero = {0}> {
            r = Abs(token) a = Mul(r, k) h = Mul(a, r) y = Less(h, zero)}""",
        ("Less", "a, b", "op.Not(op.Equal(a, a))"),
    ),
    "float64 computed in float32": (
        "m (double[4] x) => (double[4] y) {y = Neg(x)}",
        ("Neg", "a", "op.Cast(op.Cast(a, to=1) * -1, to=11)"),
    ),
    "an operand that makes most inputs NaN": (
        "m (float[N] x) => (float y) {a = Log(x) b = Sqrt(a) y = ReduceSum <keepdims = 0> (b)}",
        ("Sqrt", "a", "op.Pow(a, 0.25)"),
    ),
    "a late trip": (
        "m (int64 n, float[2] x) => (float[2] y) {"
        + counting_loop("f = Cast <to = 1> (i) w = Sub(v, f)")
        + "}",
        ("Sub", "a, b", "a + -op.Min(b, 4.0)"),
    ),
}


@pytest.mark.parametrize("name", HIDDEN_FAULTS)
def test_generated_inputs_show_a_hidden_fault(name, cli, save):
    model, rewrite = HIDDEN_FAULTS[name]
    done = cli(save(model), *wrong_rewrite(*rewrite), "--check", "-o", "out.vmfb")
    assert "--check found a mismatch: output 'y'" in done.stderr
    assert f"the first node that differs is {'Loop' if 'Loop' in model else rewrite[0]} " in done.stderr


def test_it_compiles_with_the_flags_of_the_report(cli):
    assert cli(ROOT / "examples/float64.onnxtxt", "--check", "-o", "out.mlir").returncode == 0


def test_the_manuals_mismatch(cli):
    [(command, shown)] = re.findall(r"(?ms)^\$ (.*?)\n(.*?)^```", (ROOT / "docs/checking.md").read_text())
    Path("examples").symlink_to(ROOT / "examples")
    assert doctest.OutputChecker().check_output(shown, cli(*command.split()[1:]).stderr, doctest.ELLIPSIS)


def generated_feeds(text):
    program = import_program(parse(text), Path())
    return [run.feed for run in Search(program, lambda feed: [floats(2)], trusts_names=False).runs()]


def test_each_size_varies_on_its_own():
    feeds = generated_feeds("m (float[A,B] x, float[C] z) => (float[A,B] y) {y = Neg(x)}")
    shapes = {(*feed["x"].shape, *feed["z"].shape) for feed in feeds}
    for size in (1, 5, 18):
        assert {(size, 3, 3), (3, size, 3), (3, 3, size)} <= shapes


def test_a_loop_makes_zero_one_and_many_trips():
    loop = counting_loop("w = Neg(v)")
    feeds = generated_feeds(f"m (float[T] t, float[2] x) => (float[2] y) {{n = Size(t) {loop}}}")
    assert {0, 1, 18} <= {feed["t"].size for feed in feeds}


def test_a_trip_count_never_gets_large():
    loop = counting_loop("w = Neg(v)")
    feeds = generated_feeds(f"m (int64 k, int64 n, float[2] x) => (float[2] y, int64 k) {{{loop}}}")
    assert max(feed["n"] for feed in feeds) < 100 < 2**62 < max(feed["k"] for feed in feeds)


@pytest.mark.parametrize(
    ("model", "why"),
    [
        ("m (float[N,0] x) => (float[N,0] y) {y = Neg(x)}", "had no elements"),
        (
            "m (float[N] x) => (float[N] y) {z = Sub(x, x) y = Div(z, z)}",
            "had no elements or was all NaN or infinite",
        ),
        ("m (float[3] x) => (float[3] y) {y = Sub(x, x)}", "was zero within the tolerance"),
    ],
)
def test_an_empty_comparison_is_called_so(model, why, cli, save):
    done = cli(save(model), "--check", "-o", "out.onnx")
    assert f"output 'y': the comparison was empty: in every run it {why}" in done.stderr
    assert "largest difference" not in done.stderr


def test_shapes_that_differ_have_no_largest_difference(cli, save):
    path = save("m (float[N] x) => (float[?] y) {y = Neg(x)}")
    done = cli(path, *wrong_rewrite("Neg", "a", "op.Slice(a * -1, [0], [4])"), "--check")
    assert "output 'y': another type or shape in" in done.stderr
    assert "largest difference" not in done.stderr


def test_large_integers_that_differ_by_one():
    assert compare(np.array([2**62]), np.array([2**62 + 1]), Tolerance(1e-3)).problem == "differs by 1"


def test_a_mismatch_is_saved_named_and_reduced(cli, save):
    model = parse("""m (float[N,300] x, bool file, float gain) => (float[N,300] y, float[N,300] other) {
        a = Mul(x, gain) other = Exp(x) b = Tanh(a) c = Add(b, other) d = Sub(c, w) e = Abs(d)
        y = Where(file, e, d)}""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(floats(300), "w"))
    model.graph.node[4].name = "[b]culprit\x1b"
    Path("inner").mkdir()
    path = save(model, "inner/m.onnx", save_as_external_data=True, location="w.bin")
    flags = wrong_rewrite("Sub", "a, b", "a + b")
    done = cli(path, *flags, "--input-value", "gain=2", "--reduce", "part.onnx", "-o", "out.vmfb")
    assert (done.returncode, Path("out.vmfb").exists()) == (1, False)
    assert "the first node that differs is Sub '[b]culprit\\x1b'" in done.stderr
    assert list(np.load("out.vmfb.mismatch.npz")) == ["x", "file"]
    onnx.checker.check_model(part := onnx.load("part.onnx"), full_check=True)
    assert [node.op_type for node in part.graph.node] == ["Sub"]
    replay = ("part.onnx", "--check-inputs", "part.onnx.mismatch.npz", "-o", "out.vmfb")
    assert (cli(*replay, *flags).returncode, cli(*replay).returncode) == (1, 0)


def test_a_fault_that_needs_two_nodes_keeps_both(cli, save, monkeypatch):
    def miscompile(unit):
        for node in unit.function.body.nodes:
            if node.op == "onnx.Tanh" and getattr(node.operand(0).producer, "op", None) == "onnx.Neg":
                node.op = "onnx.Abs"
        unit.commit_types()

    monkeypatch.setattr(infer_types, "run", miscompile)
    path = save("m (float[N] x) => (float[N] y) {a = Sin(x) b = Cos(a) c = Neg(b) d = Tanh(c) y = Exp(d)}")
    assert "a part of 2 nodes" in cli(path, "--reduce", "part.onnx", "-o", "out.onnx").stderr
    assert [node.op_type for node in onnx.load("part.onnx").graph.node] == ["Neg", "Tanh"]


def test_reduce_without_a_mismatch_or_with_a_bad_path(cli, save):
    done = cli(path := save(PLAIN_IF), "--reduce", "part.onnx", "-o", "out.onnx")
    assert (done.returncode, Path("part.onnx").exists()) == (0, False)
    assert "would overwrite the input" in cli(path, "--reduce", path).stderr
    assert "writes an .onnx file" in cli(path, "--reduce", "part.mlir").stderr


def test_a_source_may_bring_its_own_original_and_examples(cli, save, monkeypatch):
    class Program:
        def run(self, feed):
            return [np.abs(feed["x"])] if feed["x"].shape == (41,) else "only the example"

        def close(self):
            pass

    monkeypatch.setattr(Source, "original", lambda self: Program())
    monkeypatch.setattr(Source, "example_feeds", lambda self: [{"x": floats(41)}])
    done = cli(save("m (float[N] x) => (float[N] y) {y = Neg(x)}"), "--check", "-o", "out.onnx")
    assert "for x=[41]" in done.stderr
    assert "no part of the ONNX model" in done.stderr


def compiled(mlir, folder):
    (folder / "m.mlir").write_text(mlir)
    command = [find_tool("iree-compile"), *THIS_CPU, folder / "m.mlir", "-o", folder / "m.vmfb"]
    subprocess.run(command, check=True, timeout=300)
    return folder / "m.vmfb"


def test_a_module_runs_with_its_parameter_archive(tmp_path):
    module = compiled(
        """util.global private @w = #stream.parameter.named<"model"::"w"> : tensor<2xf32>
        func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
          %w = util.global.load @w : tensor<2xf32>
          %y = arith.addf %x, %w : tensor<2xf32>
          return %y : tensor<2xf32>
        }""",
        tmp_path,
    )
    index = iree.runtime.ParameterIndex()
    index.add_buffer("w", np.float32([10, 20]))
    index.create_archive_file(str(archive := tmp_path / "w.irpa"))
    feeds = [{"x": np.float32([1, 2])}]
    assert runners.run_in_iree(module, feeds, archive, "model")[0][0].tolist() == [11, 22]
    assert isinstance(runners.run_in_iree(module, feeds)[0], runners.RunFailure)


def test_the_run_that_hangs_is_the_one_that_is_blamed(cli, save, monkeypatch):
    path = save(f"m (int64 n, float[2] x) => (float[2] y) {{{counting_loop('w = Sin(v)')}}}")
    assert cli(path, "-o", "out.vmfb").returncode == 0
    monkeypatch.setattr(runners, "CHECK_SECONDS_PER_RUN", 2)
    feeds = [{"n": np.array(trips), "x": floats(2)} for trips in (1, 2**30)]
    quick, endless = runners.run_in_iree(Path("out.vmfb"), feeds)
    np.testing.assert_allclose(quick[0], np.sin(floats(2)), rtol=1e-5)
    assert endless == "IREE did not finish in 2 s"


def test_inputs_are_steered_to_pass_a_run_time_check(cli, save):
    either_rank = if_("r", "c", "r_a = Identity(x)", "r_b = Unsqueeze(x, one)")
    path = save(f"""m (float[N,C] x) => (float[N,C] y) <int64[1] one = {{1}}, int64[1] k = {{23}}>
        {{size = Shape <start = 1> (x) c = Equal(size, k) {either_rank} y = Neg(r)}}""")
    assert "largest difference 0" in cli(path, "--check", "-o", "out.onnx").stderr


def test_inputs_on_which_the_original_never_ends_are_soon_given_up(cli, save):
    path = save("""m (float x) => (float y) <float top = {100}, bool yes = {1}> {
        start = Abs(x) y = Loop("", yes, start) <body = b (int64 i, bool go, float v) => (bool on, float w)
            {w = Add(v, v) on = Less(w, top)}>}""")
    start = time.monotonic()
    assert cli(path, "--check", "-o", "out.onnx").returncode == 0
    assert time.monotonic() - start < runners.CHECK_SECONDS_PER_RUN
