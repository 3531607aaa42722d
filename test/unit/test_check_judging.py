"""`--check` passes right models, takes a tolerance, and checks modules that exist."""

from pathlib import Path

import numpy as np
import onnx
import pytest

from support.rewrites import wrong_rewrite
from support.running import floats, parse
from torch_mlir_fixup.checking.inputs.feeds import Run
from torch_mlir_fixup.checking.judging.comparing import Tolerance
from torch_mlir_fixup.checking.judging.judge import UNSTABLE, Judge
from torch_mlir_fixup.compiler import check_module, compile_model, steps
from torch_mlir_fixup.errors import FixupError

NEGATE = "m (float[N] x) => (float[N] y) {y = Neg(x)}"


def test_underflow_and_nans_of_made_up_inputs_are_no_alarm(cli, save):
    model = parse("""m (float[N,16] x) => (float[N,64] a, int64[N,40] b, float[N,1] c, int8[N,16] d)
        <int64[1] k = {40}> {
        h = MatMul(x, w) s = Sigmoid(h) a = Log(s) p = Softmax(h) top, b = TopK(p, k)
        l = Log(x) c = ReduceMax <axes = [1]> (l) d = Cast <to = 3> (x)}""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(3 * floats(16, 64), "w"))
    done = cli(save(model), "--check", "-o", "m.vmfb")
    assert done.returncode == 0
    assert "runs set aside: a NaN reaches an op that compares elements" in done.stderr


@pytest.fixture
def quantised(save):
    model = parse("""m (float[256,256] x) => (float[256,256] y) <float s = {0.02}, int8 z = {0}> {
        t = Tanh(x) q = QuantizeLinear(t, s, z) d = DequantizeLinear(q, s, z) h = MatMul(d, w) y = Neg(h)}""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(floats(256, 256), "w"))
    np.savez("in.npz", x=floats(256, 256))
    return save(model)


def test_a_quantiser_may_round_the_other_way(cli, quantised):
    flags = wrong_rewrite("Tanh", "a", "op.Sigmoid(a * 2) * 2.000004 - 1.000002")
    done = cli(quantised, *flags, "--check-inputs", "in.npz", "-o", "m.vmfb")
    assert done.returncode == 0
    assert "of its root mean square, where rounding moves the original by" in done.stderr
    strict = cli(quantised, "--check-module", "m.vmfb", "--check-inputs", "in.npz", "--tolerance", "1e-7")
    assert "--check found a mismatch" in strict.stderr


def test_a_fault_behind_a_quantiser_is_found_and_named(cli, quantised):
    done = cli(quantised, *wrong_rewrite("Neg", "a", "a * -1.02"), "--check-inputs", "in.npz", "-o", "m.vmfb")
    assert "the first node that differs is Neg" in done.stderr


def test_a_tolerance_is_a_share_of_the_root_mean_square(cli, save):
    path = save(NEGATE)
    assert cli(path, *wrong_rewrite("Neg", "a", "a * -1.02"), "-o", "m.vmfb").returncode == 0
    check_module(path, "m.vmfb", tolerance=0.03)
    done = cli(path, "--check-module", "m.vmfb", "--tolerance", "0.01")
    assert "output 'y' differs by 2% of its root mean square" in done.stderr
    assert Path("m.vmfb.mismatch.npz").exists()


@pytest.mark.parametrize("share", [-1, float("nan"), float("inf"), "5%", True])
def test_a_tolerance_that_is_no_share(share, save):
    with pytest.raises(FixupError, match="option 'tolerance' takes"):
        compile_model(save(NEGATE), tolerance=share)


@pytest.mark.parametrize(
    ("found", "perturbed", "problem", "set_aside"),
    [
        ([1.05, 1], [1.02, 1], False, None),
        ([1.05, 1], [1, 1.03], False, None),
        ([1.05, 1], [1.0001, 1], True, None),
        ([np.nan, 1], [1.02, 1], True, None),
        ([3, 1], [-1, 1], True, UNSTABLE),
    ],
)
def test_a_result_may_stray_about_as_far_as_the_original(found, perturbed, problem, set_aside):
    judge = Judge(lambda feed: [[np.float32(perturbed)]])
    verdict = judge.verdict(Run({}, [np.float32([1, 1])]), [np.float32(found)], [Tolerance(1e-3)])
    assert (bool(verdict.differences[0].problem), verdict.set_aside) == (problem, set_aside)


def test_a_module_is_checked_with_its_own_sizes_and_archive(cli, save, monkeypatch):
    model = parse("m (float[N,300] x, float gain) => (float[N,300] y) {h = Add(x, w) y = Mul(h, gain)}")
    model.graph.initializer.append(onnx.numpy_helper.from_array(floats(300), "w"))
    frozen = ("--input-value", "gain=2")
    cli(path := save(model), "--dim", "N=11", *frozen, "--externalize-params", "-o", "m.vmfb")
    monkeypatch.setattr(steps, "build", lambda job: pytest.fail("it compiled"))
    done = cli(path, "--check-module", "m.vmfb", *frozen)
    assert (done.returncode, done.stdout) == (0, "")
    assert "largest difference 0" in done.stderr
    assert "give each --input-value" in cli(path, "--check-module", "m.vmfb").stderr
    assert "takes no -o" in cli(path, "--check-module", "m.vmfb", "-o", "other.vmfb").stderr
    assert "cannot read absent.vmfb" in cli(path, "--check-module", "absent.vmfb").stderr


OTHER_MACHINE = "--iree-llvmcpu-target-triple=riscv64-unknown-linux-gnu"


@pytest.mark.parametrize(
    ("flag", "why"), [(OTHER_MACHINE, "riscv64"), ("--iree-hal-target-device=metal", "metal")]
)
def test_a_target_that_this_machine_cannot_run(flag, why, cli, save):
    done = cli(save(NEGATE), "--check", flag, "-o", "m.vmfb")
    assert f"--check cannot run the module here: it is compiled for {why}" in done.stderr
    assert (done.returncode, "mismatch" in done.stderr) == (1, False)


def test_a_module_that_this_machine_cannot_run(cli, save):
    cli(path := save(NEGATE), OTHER_MACHINE, "-o", "m.vmfb")
    assert "cannot run m.vmfb: it is compiled for riscv64" in cli(path, "--check-module", "m.vmfb").stderr
