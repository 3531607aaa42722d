"""Random ops with a seed, or within control flow, draw independent numbers of their distribution."""

import numpy as np
import pytest

from support.running import parse, run_as_mlir, run_compiled, run_ort, to_onnx
from torch_mlir_fixup import runtime
from torch_mlir_fixup.compiler import compile_model

COUNT = 20_000
# Five standard errors of a mean, or of a correlation.
SLACK = 5 / COUNT**0.5
NESTED = parse("""main (float[N] x, int64 trips, bool c, float[T,1] rows) => (normal, uniform, coins, kept) {
    normal, uniform = Loop(trips, "") <body = b (int64 i, bool go) => (bool on, n, u) {
        on = Identity(go)
        n = RandomNormalLike <mean = 1.0, scale = 2.0> (x)
        u = Scan(rows) <num_scan_inputs = 1, body = s (float[1] row) => (v) {
            v = RandomUniformLike <low = -1.0, high = 3.0> (x)}>}>
    coins, kept = If(c) <else_branch = e () => (p, q) {p = Identity(x) q = Identity(x)},
        then_branch = t () => (a, d) {
            a = Bernoulli(x) share = Constant <value = float {0.25}> () d = Dropout(x, share, c)}>}""")


def assert_independent(draws):
    correlations = np.corrcoef([*draws, *(np.roll(draw, 1) for draw in draws)])
    assert abs(correlations - np.eye(len(correlations))).max() < SLACK


@pytest.mark.parametrize("run", [run_compiled, run_as_mlir])
def test_draws_within_control_flow(run):
    x, rest = np.full(COUNT, 0.3, np.float32), [np.array(2), np.array(True), np.ones((2, 1), np.float32)]
    options = {"threads": 1} if run is run_compiled else {}
    first, second, one, empty = run(NESTED, [[x[:size], *rest] for size in (COUNT, COUNT, 1, 0)], **options)
    normal, uniform, coins, kept = first
    assert_independent([*normal, *uniform.reshape(4, -1), coins, kept, *second[0]])
    standard = (normal - 1) / 2
    np.testing.assert_allclose([(standard**n).mean() for n in (1, 2, 3, 4)], [0, 1, 0, 3], atol=7 * SLACK)
    np.testing.assert_allclose(np.histogram(uniform, 8, (-1, 3))[0] / uniform.size, 1 / 8, atol=SLACK / 4)
    np.testing.assert_allclose([coins.mean(), (kept == 0).mean()], [0.3, 0.25], atol=SLACK / 2)
    assert [y.shape for y in one] == [(2, 1), (2, 2, 1), (1,), (1,)]
    assert [y.shape for y in empty] == [(2, 0), (2, 2, 0), (0,), (0,)]


def test_a_seed_gives_the_same_calls_in_every_session():
    model = parse("""main (float[N] x, float[1,4] odds) => (a, twin, other, free, picks, wide) {
        a = RandomNormalLike <seed = 1.0> (x) twin = RandomNormalLike <seed = 1.0> (x)
        other = RandomNormalLike <seed = 2.0> (x) free = RandomNormalLike(x)
        picks = Multinomial <seed = 3.0, sample_size = 50> (odds)
        wide = RandomUniform <seed = 4.0, dtype = 11, shape = [2, 3]> ()}""")
    feed = {"x": np.zeros(COUNT, np.float32), "odds": np.zeros((1, 4), np.float32)}
    with compile_model(model) as compiled:
        sessions = [runtime.InferenceSession(compiled.files()[0]) for _ in range(2)]
        first, second, again = (sessions[index].run(None, feed) for index in (0, 0, 1))
    np.testing.assert_array_equal(first[0], first[1])
    assert_independent([first[0], first[2], first[3], second[0], again[3]])
    for index in (0, 2, 4, 5):
        np.testing.assert_array_equal(again[index], first[index], strict=True)
    assert (first[5].dtype, first[5].shape) == (np.float64, (2, 3))


def test_the_copies_of_an_unrolled_loop_draw_apart():
    model = parse("""main (float[N] x) => (y) {
        first = SequenceConstruct(x, x, x)
        drawn = SequenceMap(first) <body = b (float[N] item) => (float[N] n) {
            n = RandomNormalLike <seed = 1.0> (item)}>
        y = ConcatFromSequence <axis = 0, new_axis = 1> (drawn)}""")
    feeds = [{"x": np.zeros(COUNT, np.float32)}]
    assert_independent(run_ort(to_onnx(model), feeds)[0][0])
    assert_independent(run_compiled(model, feeds)[0][0])
