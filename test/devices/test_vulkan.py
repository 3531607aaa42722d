"""Empty tensors and repeated calls on Vulkan, and the ways to run a module there."""

import shlex

import numpy as np
import onnx
import pytest

from devices.machines import VULKAN, WITH_EVERY_NUMBER, assert_right_on
from support.running import assert_same, command, floats, parse, run_ort
from torch_mlir_fixup.runtime import InferenceSession

HALVING = """main (int64 trips, float limit, float[2,4] x) => (float[2,4] y) {
    go = Constant<value=bool {1}>()
    y = Loop(trips, go, x) <body = body (int64 i, bool on, float[2,4] state) => (bool more, float[2,4] next) {
        half = Constant<value=float {0.5}>() next = Mul(state, half)
        size = ReduceMax<keepdims=0>(next) more = Greater(size, limit)}>}"""
DETECTIONS = """main (float[N] scores) => (int64[1,K] kept, float[1,K] best, float total) {
    zero = Constant<value=float {0}>() is_kept = Greater(scores, zero) kept = NonZero(is_kept)
    best = Gather(scores, kept) total = ReduceSum<keepdims=0>(best)}"""
DECODER = """main (float[P,4] past, float[T,4] new) => (float[?,4] present, float[4,4] moments) {
    joined = Concat<axis=0>(past, new) present = Tanh(joined) moments = Gemm<transA=1>(past, past)}"""

on_each_gpu = pytest.mark.parametrize("gpu", [VULKAN, WITH_EVERY_NUMBER], ids=["default", "wide"])


@on_each_gpu
def test_each_call_reads_its_own_arguments(gpu):
    calls = [(9, 1.5), (1, 0.3), (0, 0.3), (9, 0.01), (1, 0.3), (2, 0.01)] * 3
    feeds = [
        {"trips": np.array(n), "limit": np.array(limit, np.float32), "x": 8 * floats(2, 4)}
        for n, limit in calls
    ]
    assert_right_on(gpu, parse(HALVING), feeds)


@on_each_gpu
def test_no_detections(gpu):
    feeds = [{"scores": np.float32(each)} for each in ([1, -2, 3], [-1, -2], [], [4])]
    assert_right_on(gpu, parse(DETECTIONS), feeds)


@on_each_gpu
def test_threads_wait_for_a_fused_cast(gpu):
    model = parse("""main (float16[N,70] x, float16[70,37] w, int8[N,70] b)
        => (float[N,37] y, float[N,37] z) {
        wide_x = Cast<to=1>(x) wide_w = Cast<to=1>(w) y = MatMul(wide_x, wide_w)
        wide_b = Cast<to=1>(b) z = MatMul(wide_b, wide_w)}""")
    x, w = floats(3, 70), floats(70, 37).astype(np.float16)
    assert_right_on(gpu, model, [{"x": x.astype(np.float16), "w": w, "b": (9 * x).astype(np.int8)}])


def test_the_first_step_of_a_decoder():
    feeds = [
        {"past": floats(past, 4), "new": floats(new, 4)} for past, new in ((0, 3), (3, 1), (2, 0), (0, 0))
    ]
    assert_right_on(VULKAN, parse(DECODER), feeds)


@pytest.mark.parametrize("is_stored", [True, False])
def test_a_session(is_stored, cli, save):
    VULKAN.require()
    if is_stored:
        cli(save(DETECTIONS), *VULKAN.flags, "-o", "m.vmfb")
        session = InferenceSession("m.vmfb")
    else:
        session = InferenceSession(save(DETECTIONS), iree_flags=list(VULKAN.flags))
    for size in (5, 0, 20_000):
        feed = {"scores": floats(size)}
        assert_same(session.run(None, feed), run_ort(parse(DETECTIONS), [feed])[0])


def test_a_weight_from_an_archive_keeps_its_last_bytes(cli, save):
    VULKAN.require()
    model, weights = parse("main (int64[N] i) => (float16[N] y) {y = Gather(w, i)}"), np.arange(1001.0)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights.astype(np.float16), "w"))
    cli(save(model), *VULKAN.flags, "--externalize-params", "-o", "m.vmfb")
    assert InferenceSession("m.vmfb").run(None, {"i": np.array([1000, 3])})[0].tolist() == [1000, 3]


def test_both_checks_and_the_printed_command(cli, save):
    VULKAN.require()
    done = cli(path := save(DETECTIONS), *VULKAN.flags, "--check", "-o", "m.vmfb")
    assert (done.returncode, "runs in IREE" in done.stderr) == (0, True)
    assert cli(path, "--check-module", "m.vmfb").returncode == 0
    np.save("scores.npy", np.float32([1, -2, 3]))
    line = shlex.split(done.stderr.splitlines()[-1].removeprefix("next: "))
    assert command(*line, "--output=@kept.npy", "--output=", "--output=").returncode == 0
    assert np.load("kept.npy").tolist() == [[0, 2]]
