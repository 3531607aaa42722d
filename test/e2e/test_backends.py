"""`--to tosa` and `--to stablehlo`, run in IREE against onnxruntime. XLA is in `test/frameworks`."""

import re
from pathlib import Path

import numpy as np
import pytest
from torch_mlir.passmanager import PassManager

from support.running import assert_same, floats, parse, run_ort
from support.targets import CASES, CONTROL_FLOW, INTEGERS, report, run_lowered
from torch_mlir_fixup.ir.mlir_reader import backend_context, parse_module
from torch_mlir_fixup.lowering.whole.tosa import PROFILE

pytestmark = pytest.mark.parametrize("target", ["tosa", "stablehlo"])


def lowered(cli, path, target, *flags):
    done = cli(path, "--to", target, *flags, "--report", "report.json")
    assert done.returncode == 0, done.stderr
    return done.stdout


def assert_equals_onnxruntime(text, target, model, feeds):
    for got, want in zip(run_lowered(text, target, feeds), run_ort(parse(model), feeds)):
        assert_same(got, want)


@pytest.mark.parametrize("name", CONTROL_FLOW)
def test_control_flow_needs_no_host(name, target, cli, save):
    model, feeds = CONTROL_FLOW[name]
    text = lowered(cli, save(model), target, "--no-fallback")
    assert re.search(rf"{target}\.(if|while|cond_if)", text)
    assert not re.search(r"(scf|cf|linalg|arith|tensor)\.", text)
    assert [segment["target"] for segment in report()["segments"]] == [target]
    assert_equals_onnxruntime(text, target, model, feeds)
    if target == "tosa" and name != "long sequence":  # The stock cast of int64 to float is in no profile.
        module = parse_module(text.encode(), backend_context())
        PassManager.parse(f"builtin.module({PROFILE},tosa-validate)", module.context).run(module.operation)


@pytest.mark.parametrize("sizes", ["4", "N"])
@pytest.mark.parametrize("name", INTEGERS)
def test_integers_keep_their_width_and_sign(name, sizes, target, cli, save):
    model, feeds = INTEGERS[name]
    model = model.replace("[4]", f"[{sizes}]")
    assert_equals_onnxruntime(lowered(cli, save(model), target), target, model, feeds)


def test_a_check_keeps_the_host_until_it_is_decided(target, cli):
    path = CASES / "sample_rate_switch_with_squeezes.onnxtxt"
    shape = "--input-shape=audio=2,1,8"
    text = lowered(cli, path, target, shape)
    assert "cf.assert" in text
    assert any("run-time check" in (segment["reason"] or "") for segment in report()["segments"])
    assert "--input-value rate=VALUE" in report()["notes"][0]
    assert "cf.assert" not in lowered(cli, path, target, shape, "--input-value=rate=16000", "--no-fallback")


def test_a_result_of_run_time_length_falls_back(target, cli):
    path = CASES / "loop_scan_output.onnxtxt"
    text = lowered(cli, path, target)
    assert "scf.while" in text
    assert "no tensor of static shape" in report()["notes"][0]
    feeds = [{"trips": np.array(trips), "x": floats(2, 4), "cell": floats(4, 4)} for trips in (1, 3)]
    assert_equals_onnxruntime(text, target, path.read_text(), feeds)


def test_a_fallback_as_an_error_names_the_cause(target, cli):
    done = cli(CASES / "loop_dynamic_batch.onnxtxt", "--to", target, "--no-fallback", "-o", "out.mlir")
    assert done.returncode == 1
    assert "has a dynamic size; fix it with --input-shape" in done.stderr
    assert not Path("out.mlir").exists()
