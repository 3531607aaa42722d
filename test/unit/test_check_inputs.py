"""The inputs that `--check` makes up: valid ones, and those on which a fault shows."""

from pathlib import Path

import numpy as np
import onnx
import pytest

from support.rewrites import wrong_rewrite
from support.running import floats, parse
from torch_mlir_fixup import targets
from torch_mlir_fixup.checking.inputs.search import Search
from torch_mlir_fixup.checking.running.runners import open_session, try_run
from torch_mlir_fixup.compiler import steps
from torch_mlir_fixup.onnx_io.importer import import_program
from torch_mlir_fixup.passes.framework.report import Report
from torch_mlir_fixup.passes.framework.runner import Runner
from torch_mlir_fixup.passes.framework.stages import REPAIR


def with_weights(text, **shapes):
    model = parse(text)
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(floats(*s), name) for name, s in shapes.items()
    )
    if "com.microsoft" in text and all(entry.domain != "com.microsoft" for entry in model.opset_import):
        model.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    return model


def runs_of(model, attempt=None):
    program = import_program(model, Path())
    Runner(REPAIR, target=targets.ONNX).run(program, Report())
    session = open_session(model.SerializeToString(), Path())
    return Search(program, attempt or (lambda feed: try_run(session, feed)), False).runs()


def valid_feeds(model):
    return [run.feed for run in runs_of(model) if not run.is_rejected]


def test_sizes_follow_from_a_convolution_and_a_table_of_positions():
    text = """m (float[B,C,T] x) => (float[B,2,?] y) {
        h = Conv <strides = [2], pads = [1,1]> (x, w) y = Add(h, positions)}"""
    feeds = valid_feeds(with_weights(text, w=(2, 37, 3), positions=(2, 555)))
    assert feeds[0]["x"].shape[1:] == (37, 1110)
    assert len({len(feed["x"]) for feed in feeds}) > 2


def test_a_size_that_must_be_a_multiple():
    text = "m (float[N] x) => (float[?,17] y) <int64[2] rows = {-1, 17}> {y = Reshape(x, rows)}"
    assert valid_feeds(parse(text))[0]["x"].shape == (17,)


def test_a_mask_is_as_long_as_the_cache_that_comes_out():
    text = """m (int64[B,S] ids, float[B,P,4] past, int64[B,T] attention_mask)
        => (float[B,T,4] present, int64 n)
        {new = Gather(table, ids) present = Concat <axis = 1> (past, new) n = Size(attention_mask)}"""
    runs = runs_of(with_weights(text, table=(1000, 4)))
    sizes = [tuple(array.shape[1] for array in run.feed.values()) for run in runs if not run.is_rejected]
    fitting = {(new, past) for new, past, total in sizes if new + past == total}
    assert sizes[0] == (3, 3, 6)
    assert {(1, 3), (3, 0)} <= fitting
    first = runs[0].feed
    assert first["attention_mask"].all()
    assert 100 < first["ids"].max() < 1000
    assert any((run.feed["ids"] == 1000).all() for run in runs if run.is_rejected and run.feed["ids"].size)


def test_the_lengths_that_grouped_attention_is_told_fit_its_cache():
    text = """m (float[B,S,32] q, float[B,S,16] k, float[B,1,P,16] past, int32[B] last, int32 total)
        => (float[B,S,32] y) {y, a, b = com.microsoft.GroupQueryAttention <num_heads = 2, kv_num_heads = 1>
        (q, k, k, past, past, last, total)}"""
    first = valid_feeds(with_weights(text))[0]
    assert first["total"] == first["q"].shape[1] + first["past"].shape[2] == first["last"][0] + 1


def test_a_large_model_gets_few_runs():
    text = "m (float[B,N,2048] x) => (float[B,N,2048] y) {h = MatMul(x, w) y = Tanh(h)}"
    small, large = (
        runs_of(with_weights(text.replace("N", rows), w=(2048, 2048)), lambda feed: [floats(2)])
        for rows in ("2", "2048")
    )
    assert 3 <= len(large) <= 12 < len(small)


def test_without_valid_inputs_nothing_is_compiled(cli, save, monkeypatch):
    monkeypatch.setattr(steps, "build", lambda job: pytest.fail("it compiled"))
    text = """m (float[N] x, int64[2] k) => (float[?] y) <int64[2] far = {1000000, 0}> {
        a = Abs(k) small = Min(a, far) i = Max(small, far) y = Gather(x, i)}"""
    done = cli(save(text), "--check", "-o", "m.vmfb")
    assert "the original ran on none of the inputs (Gather" in done.stderr


@pytest.mark.parametrize(
    ("model", "skipped", "message"),
    [
        ("m (float[4,3] t, int64[N] i) => (float[N,3] y) {y = Gather(t, i)}", "data-checks", "the original"),
        (
            "m (float[N] x) => (float[2] a, float[3] b) <int64[2] s = {2, 3}> {a, b = Split(x, s)}",
            "size-checks",
            "the result returns numbers for x=[",
        ),
        (
            "m (float16[8] x) => (float16[8] y) {a = Mul(x, x) b = Sqrt(a) y = Div(x, b)}",
            "widen-halves",
            "output 'y' differs",
        ),
    ],
)
def test_a_fix_that_is_switched_off_is_missed(model, skipped, message, cli, save):
    done = cli(save(model), "--check", "--skip", skipped, "-o", "m.vmfb")
    assert message in done.stderr.partition("--check found a mismatch")[2]
    assert cli(save(model), "--check", "-o", "m.vmfb").returncode == 0


@pytest.mark.parametrize(
    ("body", "inputs"),
    [
        ("op.ReduceSum(a) / op.Cast(op.Size(a), to=1)", "x=[0]"),
        ("op.ReduceSum(op.Slice(a, [0], [2**20])) / op.Max(op.Cast(op.Size(a), to=1), 1.0)", f"x=[{2**22}]"),
    ],
)
def test_empty_and_long_sums(body, inputs, cli, save):
    path = save("m (float[N] x) => (float[1] y) {y = ReduceMean(x)}")
    done = cli(path, *wrong_rewrite("ReduceMean", "a, **_", body), "--check", "-o", "m.vmfb")
    assert f", for {inputs}\n" in done.stderr
    assert np.load("m.vmfb.mismatch.npz")["x"].size in (0, 2**22)
