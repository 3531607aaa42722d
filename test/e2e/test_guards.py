"""Where onnxruntime fails, the module fails with a message that names the node, and then goes on working."""

import numpy as np
import pytest

from support.running import (
    Crashed,
    assert_same,
    compile_and_run,
    floats,
    parse,
    run_as_mlir,
    run_compiled,
    run_module,
    run_ort,
)
from torch_mlir_fixup.checking.running import runners
from torch_mlir_fixup.compiler import compile_model
from torch_mlir_fixup.errors import FixupError

MODEL = parse("""m (float[V,3] table, int64[N] ids, int64[R,3] picks, int64[K,2] places, float[U] updates,
    int32[D] a, int32[E] b, float[2,P] left, float[Q,2] right, float[2,C] wide, float[1,I,T] signal,
    float[2,2,3] taps, float[S] whole, int64[2] parts, float[L] short)
    => (y0, y1, y2, y3, y4, y5, y6, y7, y8, y9)
    <int64[2] pads = {2, 2}> {
    [gather] y0 = Gather(table, ids)
    [elements] y1 = GatherElements(table, picks)
    [scatter] y2 = ScatterND(table, places, updates)
    [division] y3 = Div(a, b)
    [product] y4 = MatMul(left, right)
    [concat] y5 = Concat <axis = 0> (table, wide)
    [conv] y6 = Conv(signal, taps)
    [split] y7, y8 = Split(whole, parts)
    [pad] y9 = Pad <mode = "reflect"> (short, pads)}""")
VALID = {
    "table": floats(4, 3),
    "ids": np.array([3, -4]),
    "picks": np.array([[0, -1, 3]]),
    "places": np.array([[3, -3]]),
    "updates": floats(1),
    "a": np.array([7, -7, 5], np.int32),
    "b": np.array([2, 2, -1], np.int32),
    "left": floats(2, 5),
    "right": floats(5, 2),
    "wide": floats(2, 3),
    "signal": floats(1, 2, 3),
    "taps": floats(2, 2, 3),
    "whole": floats(5),
    "parts": np.array([5, 0]),
    "short": floats(3),
}
BAD_DATA = [
    ("gather", {"ids": np.array([0, 4])}),
    ("gather", {"ids": np.array([-5])}),
    ("gather", {"ids": np.array([2**62, -(2**63)])}),
    ("elements", {"picks": np.array([[0, 0, 2**40]])}),
    ("scatter", {"places": np.array([[0, 3]])}),
    ("division", {"b": np.array([1, 0, 1], np.int32)}),
]
BAD_SIZES = [
    ("scatter", {"updates": floats(2)}),
    ("division", {"b": np.ones(2, np.int32)}),
    ("product", {"right": floats(4, 2)}),
    ("concat", {"wide": floats(2, 4)}),
    ("conv", {"signal": floats(1, 3, 3)}),
    ("conv", {"signal": floats(1, 2, 2)}),
    ("split", {"parts": np.array([2, 2])}),
    ("split", {"parts": np.array([6, -1])}),
    ("pad", {"short": floats(2)}),
]


def in_a_module(model, feeds, **options):
    return compile_and_run(model, feeds, **options)[0]


@pytest.mark.parametrize("route", [in_a_module, run_as_mlir])
def test_each_bad_feed_names_its_node(route):
    feeds = [VALID | change for _, change in BAD_DATA + BAD_SIZES] + [VALID]
    *failures, result = route(MODEL, feeds)
    *errors, wanted = run_ort(MODEL, feeds)
    for (node, change), failure, error in zip(BAD_DATA + BAD_SIZES, failures, errors):
        assert isinstance(error, str), change
        assert f"'{node}'" in failure, change
    assert_same(result, wanted)


def test_under_strict_an_index_is_clamped_with_a_note():
    model = parse("m (float[4] table, int64[N] ids) => (y) {y = Gather(table, ids)}")
    feed = {"table": np.arange(4, dtype=np.float32), "ids": np.array([2**40, -9, -1])}
    [[picked]], report = compile_and_run(model, [feed], strict=True)
    assert picked.tolist() == [3, 0, 3]
    assert "an index out of range is clamped" in " ".join(report.notes)


def test_the_one_quotient_that_overflows_wraps():
    model = parse("m (int32[N] a, int32[N] b) => (q, r) {q = Div(a, b) r = Mod(a, b)}")
    [results] = in_a_module(
        model, [{"a": np.array([-(2**31), 7], np.int32), "b": np.array([-1, -1], np.int32)}]
    )
    assert [result.tolist() for result in results] == [[-(2**31), -7], [0, 0]]


def test_a_check_of_narrow_integers_compiles_for_a_gpu():
    model = parse(
        "m (float[V] table, int32[N] ids) => (y) <int64 one = {1}> {"
        "wide = Cast <to = 7> (ids) next = Add(wide, one) y = Gather(table, next)}"
    )
    assert not compile_model(model, iree_flags=["--iree-hal-target-device=cuda"]).report.notes


def test_a_shape_that_overflows_is_an_error_and_no_crash():
    model = parse("m (int64[2] sizes) => (y) {[fill] y = ConstantOfShape <value = int32[1] {0}> (sizes)}")
    *failures, [zeros] = in_a_module(
        model, [[np.array(sizes)] for sizes in ([2**63 - 1, 1], [-1, 2], [2, 0])]
    )
    assert ["'fill'" in failure for failure in failures] == [True, True]
    assert zeros.shape == (2, 0)


def test_operands_that_only_a_run_tells():
    model = parse("""m (float[1,1,H,W] image, int64[4] sizes, int64 start, float[1,B] bias)
        => (big, counted, state) <int64 five = {5}, int64 two = {2}, float[1,1,1] w = {1}> {
        big = Resize(image, "", "", sizes) counted = Range(start, five, two)
        state = RNN <hidden_size = 1> (w, w, w, bias)}""")
    valid = {
        "image": floats(1, 1, 2, 2),
        "sizes": np.array([1, 1, 3, 3]),
        "start": np.array(-4),
        "bias": floats(1, 2),
    }
    bad = {
        "big": {"image": floats(1, 1, 0, 2)},
        "counted": {"start": np.array(-(2**63))},
        "state": {"bias": floats(1, 3)},
    }
    feeds = [valid | change for change in bad.values()] + [valid]
    (*failures, result), (*errors, wanted) = in_a_module(model, feeds), run_ort(model, feeds)
    for node, failure, error in zip(bad, failures, errors):
        assert (isinstance(error, str), f"'{node}'" in failure) == (True, True), failure
    assert_same(result, wanted)


def test_rows_that_are_repeated_by_counts_from_data():
    model = parse("""m (float[N,2] x, int64[K] counts) => (y)
        <int64[1] one = {1}, int64[1] two = {2}, int64[2] rows = {-1, 2}, bool go = {1}> {
        length = Shape(counts) ones = ConstantOfShape <value = int64[1] {1}> (length)
        [cut] pieces = SplitToSequence(x, ones) times = SplitToSequence(counts, ones)
        trips = Size(counts) empty = SequenceEmpty()
        all = Loop(trips, go, empty) <body = b (int64 i, bool c, seq(float[?,2]) s) => (bool d, t) {
            piece = SequenceAt(pieces, i) count = SequenceAt(times, i)
            sizes = Concat <axis = 0> (one, count, two) [repeat] wide = Expand(piece, sizes)
            flat = Reshape(wide, rows) t = SequenceInsert(s, flat) d = Identity(c)}>
        y = ConcatFromSequence <axis = 0> (all)}""")
    valid = [[floats(len(counts), 2), np.array(counts)] for counts in ([1], [2, 0, 3], [1] * 9)]
    bad = [("cut", [1, 1]), *(("repeat", [count]) for count in (-1, -(2**63), 2**62, 2**63 - 1))]
    results = in_a_module(model, [[floats(1, 2), np.array(counts)] for _, counts in bad] + valid)
    for (node, _), failure in zip(bad, results):
        assert f"'{node}'" in failure
    for (x, counts), [repeated] in zip(valid, results[len(bad) :], strict=True):
        np.testing.assert_array_equal(repeated, np.repeat(x, counts, axis=0))


def test_sizes_that_would_crash_a_kernel():
    model = parse(
        """m (int32[1,1,H,W] image, int64 bands) => (big, weights)
        <float[4] area = {0.4, 0.6, 0.6, 0.8}, int64[2] sizes = {3, 3}, int64 length = {16},
        int64 rate = {8192}, float low = {0}, float high = {4000}> {
        big = Resize <axes = [2, 3], mode = "linear", coordinate_transformation_mode = "tf_crop_and_resize">
            (image, area, "", sizes)
        weights = MelWeightMatrix(bands, length, rate, low, high)}""",
        22,
    )
    valid = {"image": np.arange(16, dtype=np.int32).reshape(1, 1, 4, 4), "bands": np.array(3)}
    bad = {"big": {"image": np.ones((1, 1, 4, 0), np.int32)}, "weights": {"bands": np.array(2**63 - 1)}}
    *failures, result = in_a_module(model, [valid | change for change in bad.values()] + [valid])
    assert [f"'{node}'" in failure for node, failure in zip(bad, failures)] == [True, True], failures
    assert_same(result, run_ort(model, [valid])[0])


def test_more_checks_of_data_than_a_kernel_has_buffers():
    count = 40
    inputs = ", ".join(f"int64[N{index}] i{index}" for index in range(count))
    outputs = ", ".join(f"y{index}" for index in range(count))
    nodes = " ".join(f"y{index} = Gather(table, i{index})" for index in range(count))
    model, table = parse(f"m (float[5] table, {inputs}) => ({outputs}) {{{nodes}}}"), floats(5)
    valid = [table, *[np.array([4, 0])] * count]
    (failure, results), report = compile_and_run(model, [[*valid[:-1], np.array([5])], valid])
    assert "'y39'" in failure
    assert_same(results, [table[[4, 0]]] * count)
    assert not report.notes


@pytest.mark.parametrize(
    ("inputs", "node", "reason"),
    [
        ("float[0,2,3] x", "Reshape(x, sizes)", "as many elements"),
        ("float[2,3] x, float[4,3] z", "MatMul(x, z)", "summed over"),
        ("float[2,3] x, float[4,3] z", "Add(x, z)", "do not broadcast"),
    ],
)
def test_static_sizes_that_never_fit_are_refused(inputs, node, reason):
    model = parse(f"m ({inputs}) => (float[?,?] y) <int64[2] sizes = {{0, -1}}> {{[culprit] y = {node}}}")
    with pytest.raises(FixupError, match=f"'culprit'.*{reason}"):
        compile_model(model)


def test_a_crash_does_not_pass_for_the_failure_of_a_check(monkeypatch):
    monkeypatch.setattr(runners, "run_in_worker", lambda *_: [runners.Crash("IREE died of signal 11")])
    with pytest.raises(Crashed, match="signal 11"):
        run_module("model.vmfb", [[]])


def test_a_past_state_of_the_wrong_length_fails():
    model = parse("""<ir_version: 10, opset_import: ["": 27]>
        m (float[1,2,4] x, float[2,1,3] w, float[1,2,P] past) => (y, state) {
        y, state = CausalConvWithState(x, w, "", past)}""")
    feeds = [{"x": floats(1, 2, 4), "w": floats(2, 1, 3), "past": floats(1, 2, size)} for size in (2, 3)]
    fitting, too_long = run_compiled(model, feeds)
    assert_same(fitting, run_ort(model, feeds)[0])
    assert "its past state must be as long" in too_long
