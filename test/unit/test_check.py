import importlib.util
from pathlib import Path

import numpy as np
import pytest

from support.models import PLAIN_IF, TWO_RANKS, tanh_or_neg
from support.running import floats
from torch_mlir_fixup.passes.repair import infer_types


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
