"""Rewrites against onnxruntime, over both branches, sizes 0, 1 and more, and zero, one and many trips."""

import itertools

import numpy as np
import pytest

from support.models import CHECKED, CONSTANTS, TWO_RANKS, TWO_RESULTS, if_, squeeze_if_one, tanh_or_neg
from support.running import (
    assert_repaired_equals_original,
    assert_same,
    compile_and_run,
    floats,
    lower,
    parse,
    run_as_mlir,
    run_iree,
    run_ort,
    to_mlir,
)

SIZES, FLAGS, TRIPS = (0, 1, 3), (True, False), (0, 1, 5, 40)


def feeds(**choices):
    """Every combination. A tuple stands for random floats of that shape."""
    return [
        {
            name: floats(*v, seed=i) if isinstance(v, tuple) else np.array(v)
            for i, (name, v) in enumerate(zip(choices, row))
        }
        for row in itertools.product(*choices.values())
    ]


def check(text, inputs, opset=17, may_fail=False):
    wanted = assert_repaired_equals_original(parse(text, opset), inputs)
    failures = [want for want in wanted if isinstance(want, str)]
    assert len(failures) < len(wanted) if may_fail else not failures


def vectors(*sizes):
    return [(size,) for size in sizes or SIZES]


def test_branches_of_different_sizes():
    arms = if_("y", "c", "y_a = Neg(z)", "y_b = Concat <axis = 0> (x, z)")
    check(
        f"m (bool c, float[N] x, float[1] z) => (float[?] y) {{{arms}}}",
        feeds(c=FLAGS, x=vectors(), z=vectors(1)),
    )


@pytest.mark.parametrize("rest", [[1], [2], [4], [2, 2]], ids=str)
@pytest.mark.parametrize("first", ["Constant <value_ints = [-1]> ()", "Identity(n)"])
def test_a_reshape_of_several_dynamic_sizes(first, rest):
    arms = if_("r", "c", "r_a = Reshape(x, t)", "minus = Neg(x) r_b = Reshape(minus, t)")
    text = f"""m (bool c, float[?,?,4] x, int64[1] n) => (float[?{",?" * len(rest)}] y) {{
        first = {first} rest = Constant <value_ints = {rest}> () t = Concat <axis = 0> (first, rest)
        {arms} y = Tanh(r) }}"""
    inputs = feeds(c=FLAGS, x=[(0, 2, 4), (1, 1, 4), (3, 2, 4)])
    check(text, [feed | {"n": np.array([feed["x"].size // np.prod(rest)])} for feed in inputs])


def test_two_results_of_unbounded_size():
    check(TWO_RESULTS, feeds(c=FLAGS, x=[(0, 2), (1, 1), (3, 2)], z=[(4, 2)]))


@pytest.mark.parametrize("stop", ["Identity(go)", "Less(i, last)"])
def test_two_carried_tensors_of_unbounded_size(stop):
    text = f"""m (int64 n, int64 last, float[?,?] x, float[?,?] z) => (float[?,?] y, float[?,?] u) {{
        y, u = Loop(n, "", x, z) <body = b (int64 i, bool go, float[?,?] v, float[?,?] p)
            => (bool on, float[?,?] w, float[?,?] q) {{on = {stop} w = Tanh(v) q = Sin(p)}}> }}"""
    check(text, feeds(n=TRIPS, last=[9], x=[(0, 2), (1, 1), (3, 2)], z=[(4, 2)]))


@pytest.mark.parametrize(
    ("before", "second"),
    [("a = Expand(x, k) t = Identity(a)", "Sin(p)"), ("a = Neg(x) t = Tanh(a) e = Neg(z)", "Identity(e)")],
    ids=["a size that IREE cannot tell from a negative one", "a captured tensor before the carried ones"],
)
def test_carried_tensors_that_share_a_buffer(before, second):
    tensor = "float[?,?,?]"
    text = f"""m (int64 n, int64[1] k, {tensor} x, {tensor} z) => ({tensor} y, {tensor} u) {{ {before}
        y, u = Loop(n, "", a, t) <body = b (int64 i, bool go, {tensor} v, {tensor} p)
            => (bool on, {tensor} w, {tensor} q) {{on = Identity(go) w = Tanh(v) q = {second}}}> }}"""
    check(text, feeds(n=TRIPS, k=[[1]], x=[(0, 1, 1), (2, 1, 1)], z=[(2, 1, 2)]))


@pytest.mark.parametrize(
    "body",
    [
        """u = Neg(z) a = Neg(x) y = Loop(n, "", a)
        <body = b (int64 i, bool go, float[?] v) => (bool on, float[?] w) {on = Identity(go) w = Tanh(v)}>""",
        """y, u = If(c) <then_branch = t () => (float[?] a, float[?,?] b) {b = Softmax(z) a = Softmax(x)},
        else_branch = e () => (float[?] p, float[?,?] q) {p = Sin(x) q = Identity(z)}>""",
    ],
    ids=["loop", "if"],
)
def test_a_bounded_tensor_behind_an_unbounded_one(body):
    text = f"m (bool c, int64 n, float[N] x, float[?,?] z) => (float[?] y, float[?,?] u) {{{body}}}"
    check(text, feeds(c=FLAGS, n=TRIPS, x=vectors(), z=[(2, 3)]))


def test_sunk_consumers():
    check(TWO_RANKS, feeds(x=[(1, 1), (3, 1), (1, 2), (3, 4), (0, 1), (0, 3)]))


def test_a_checked_prune_fails_with_the_node_and_the_condition():
    [good, bad] = run_iree(lower(to_mlir(parse(CHECKED))), inputs := feeds(x=[(2, 1, 4), (2, 3, 4)]))
    assert_same(good, run_ort(parse(CHECKED), inputs)[0])
    assert "If 'r': condition 'r_is_one' must be true" in bad


def test_a_squeeze_without_axes_has_every_rank():
    body = f"{tanh_or_neg('r')} s = Squeeze(r) k = Shape(s) y = Size(k)"
    check(
        f"m (bool c, float[N,1,M] x) => (int64 y) {{{body}}}",
        feeds(c=FLAGS, x=[(1, 1, 1), (1, 1, 2), (3, 1, 1), (0, 1, 2)]),
    )


def test_thirty_live_ifs_cost_thirty_times_one():
    def size(count):
        steps = "".join(
            f"{squeeze_if_one(f'r{i}', f'x{i}')} p{i} = Softmax(r{i}) x{i + 1} = Reshape(p{i}, shape)\n"
            for i in range(count)
        )
        text = f"m (float[N,C] x0) => (float[N,C] x{count}) {CONSTANTS} {{shape = Shape(x0) {steps}}}"
        return text, to_mlir(parse(text)).count("\n")

    text, lines = size(30)
    # The last If needs fewer fences than the others.
    first, second = size(2)[1], size(3)[1]
    assert lines <= first + 28 * (second - first)
    check(text, feeds(x0=[(2, 1), (2, 3)]))


@pytest.mark.parametrize("limit", ["n", "three", "largest", ""])
@pytest.mark.parametrize("start", ["c", "yes", ""])
def test_every_form_of_loop(limit, start):
    stop = "on = Identity(go)" if limit in ("n", "three") and not start else "on = Less(i, last)"
    text = f"""m (int64 n, bool c, int64 last, float[N] x) => (float[?] y, float[?,2] rows)
        <int64 three = {{3}}, int64 largest = {{{2**63 - 1}}}, bool yes = {{1}}, float[2] w = {{1, 2}}> {{
        y, rows = Loop({limit or '""'}, {start or '""'}, x) <body = b (int64 i, bool go, float[?] v)
            => (bool on, float[?] next, float[2] row) {{
            {stop} f = Cast <to = 1> (i) row = Mul(w, f) moved = Add(v, f) next = Tanh(moved) }}> }}"""
    check(text, feeds(n=TRIPS, c=FLAGS, last=(0, 20), x=vectors(1, 3)))


@pytest.mark.parametrize(
    "step", ["w = Concat <axis = 0> (v, x)", "w = Concat <axis = 0> (x, v)", "w = Slice(v, one, far)"]
)
def test_carried_tensors_that_grow_or_shrink(step):
    text = f"""m (int64 n, bool c, float[N] x) => (float[?] y)
        <int64[1] one = {{1}}, int64[1] far = {{999}}> {{
        y = Loop(n, c, x) <body = b (int64 i, bool go, float[?] v) => (bool on, float[?] w)
            {{ on = Less(i, n) {step} }}> }}"""
    check(text, feeds(n=TRIPS, c=[True], x=vectors()))


def test_a_sequence_of_pieces_of_every_size():
    text = """m (int64 n, float[N] x) => (float[?] y) <int64[1] zero = {0}> {
        empty = SequenceEmpty()
        all = Loop(n, "", empty) <body = b (int64 i, bool go, seq(float[?]) parts)
            => (bool on, seq(float[?]) more) {
            on = Identity(go) end = Unsqueeze(i, zero) piece = Slice(x, zero, end)
            more = SequenceInsert(parts, piece) }>
        y = ConcatFromSequence <axis = 0> (all) }"""
    check(text, feeds(n=TRIPS, x=vectors(1, 3)), may_fail=True)


SCAN = """m (float[2] s, float[2,T] x) => (float[2] y, float[2,T] rows) {{
    y, rows = Scan(s, x) <num_scan_inputs = 1, scan_input_axes = [-1], scan_output_axes = [-1],
        scan_input_directions = [{}], scan_output_directions = [{}],
        body = b (float[2] sum, float[2] item) => (float[2] next, float[2] row)
        {{ next = Add(sum, item) row = Neg(next) }}> }}"""


@pytest.mark.parametrize("directions", list(itertools.product((0, 1), repeat=2)))
def test_scan_directions(directions):
    check(SCAN.format(*directions), feeds(s=vectors(2), x=[(2, 1), (2, 2), (2, 7)]))


def test_a_scan_of_no_trips_keeps_its_state():
    """onnxruntime crashes on this one."""
    [got] = run_iree(lower(to_mlir(parse(SCAN.format(0, 0)))), [[floats(2), floats(2, 0)]])
    assert_same(got, [floats(2), floats(2, 0)])


def test_the_batched_scan_of_opset_8():
    text = """m (int64[2] lengths, float[2,2] s, float[2,3,2] x) => (float[2,2] y, float[2,3,2] rows) {
        y, rows = Scan(lengths, s, x) <num_scan_inputs = 1, directions = [1],
            body = b (float[2] sum, float[2] item) => (float[2] next, float[2] row)
            { next = Add(sum, item) row = Neg(next) }> }"""
    check(text, feeds(lengths=[[3, 3], [1, 2]], s=[(2, 2)], x=[(2, 3, 2)]), opset=8)


@pytest.mark.parametrize("op", ["Add", "Max", "MatMul"])
def test_dynamic_sizes_of_one_broadcast(op):
    shapes = [(size, 2, 2) for size in (1, 2, 3)]
    text = f"m (float[N,2,2] x, float[M,2,2] z) => (float[?,2,2] y) {{y = {op}(x, z)}}"
    check(text, feeds(x=shapes, z=shapes), may_fail=True)


def test_expand_of_a_dynamic_size():
    text = "m (float[2,N] x, int64[1] s) => (float[2,?] y) {y = Expand(x, s)}"
    check(text, feeds(x=[(2, 0), (2, 1), (2, 3)], s=[[1], [3]]), may_fail=True)


def test_reflect_pad():
    text = 'm (float[N] x) => (float[?] y) <int64[2] p = {2, 1}> {y = Pad <mode = "reflect"> (x, p)}'
    check(text, feeds(x=vectors(3, 6)))


def test_dynamic_squeeze():
    text = f"m (float[M,N] x) => (float[M] y) {CONSTANTS} {{y = Squeeze(x, one)}}"
    check(text, feeds(x=[(0, 1), (1, 1), (3, 1), (3, 0), (3, 2)]), may_fail=True)


@pytest.mark.parametrize("reduction", ["none", "add"])
@pytest.mark.parametrize(("op", "index"), [("ScatterElements", "[1]"), ("ScatterND", "[1,1]")])
def test_a_scatter_of_one_constant(op, index, reduction):
    text = f"""m (int64[N] x) => (int64[N] y) <int64{index} i = {{0}}, int64[1] u = {{7}}>
        {{y = {op} <reduction = "{reduction}"> (x, i, u)}}"""
    check(text, feeds(x=[[3], [3, 4, 5]]))


def test_the_first_element_does_not_move_a_constant_index():
    text = """m (float[N] x) => (float[N] y) <int64[1] i = {1}, float[1] u = {7}>
        {y = ScatterElements(x, i, u)}"""
    check(text, [{"x": np.float32([first, 1, 2])} for first in (np.nan, np.inf, -1, 0)])


@pytest.mark.parametrize("data", ["x", "table"])
def test_a_scatter_of_constants_that_another_op_shares(data):
    text = f"""m (int64[2] x) => (int64[2] y, int64[2] z)
        <int64[2] table = {{4, 5}}, int64[2] zeros = {{0, 0}}, int64[2] u = {{7, 7}}> {{
        s = ScatterElements({data}, zeros, u) y = Add(x, s) z = ScatterElements(zeros, x, y)}}"""
    check(text, feeds(x=[[1, 0]]))


def test_vectors_of_dynamic_length():
    check(
        "m (float[2,3] x, int64[K] r) => (float[?,?] y) {y = Tile(x, r)}",
        feeds(x=[(2, 3)], r=[[2, 1], [1, 3], [2]]),
        may_fail=True,
    )
    cuts = [{"x": floats(2, 3), "a": np.ones(k, np.int64), "b": np.full(k, 2)} for k in (1, 2)]
    check("m (float[2,3] x, int64[K] a, int64[K] b) => (float[?,?] y) {y = Slice(x, a, b)}", cuts)


@pytest.mark.parametrize("start", ["%true", "%go"])
@pytest.mark.parametrize("condition", ["%true", "%below"])
def test_a_loop_that_arrives_converted(start, condition):
    tensor = "!torch.vtensor<[2],f32>"
    source = f"""
    func.func @main(%x: {tensor}, %limit: !torch.vtensor<[],si64>, %flag: !torch.vtensor<[],i1>)
        -> {tensor} {{
      %true = torch.constant.bool true
      %one = torch.constant.int 1
      %three = torch.constant.int 3
      %n = torch.aten.Int.Tensor %limit : !torch.vtensor<[],si64> -> !torch.int
      %go = torch.aten.Bool.Tensor %flag : !torch.vtensor<[],i1> -> !torch.bool
      %y = torch.prim.Loop %n, {start}, init(%x) {{
      ^bb0(%i: !torch.int, %v: {tensor}):
        %w = torch.aten.add.Scalar %v, %i, %one : {tensor}, !torch.int, !torch.int -> {tensor}
        %below = torch.aten.lt.int %i, %three : !torch.int, !torch.int -> !torch.bool
        torch.prim.Loop.condition {condition}, iter(%w : {tensor})
      }} : (!torch.int, !torch.bool, {tensor}) -> {tensor}
      return %y : {tensor}
    }}"""
    inputs = feeds(x=vectors(2), n=TRIPS, go=FLAGS)
    for feed, got in zip(inputs, run_iree(to_mlir(source), inputs)):
        trips = min(feed["n"], 4 if condition == "%below" else 99) * (feed["go"] or start == "%true")
        assert_same(got, [feed["x"] + sum(range(trips))])


@pytest.mark.parametrize("skip", [[], ["recurrent-kernel"]])
def test_a_recurrent_layer_of_no_steps_forgets_its_first_state(skip):
    model = parse("""m (float[T,2,1] x, float[1,2,1] h) => (y, z) <float[1,1,1] w = {0.5}> {
        y, z = RNN <hidden_size = 1> (x, w, w, "", "", h)}""")
    feeds = [{"x": floats(steps, 2, 1), "h": floats(1, 2, 1)} for steps in (0, 1, 3)]
    wanted = assert_repaired_equals_original(model, feeds, skip=skip)
    assert not wanted[0][1].any()


def test_an_if_that_picks_a_flag():
    arms = if_("y", "c", "y_a = Identity(p)", "y_b = Constant <value = bool {0}> ()")
    check(f"m (bool[1] c, bool p) => (bool y) {{{arms}}}", feeds(c=[[True], [False]], p=FLAGS))


def test_an_absent_frequency_has_a_phase():
    """A vocoder divides the two parts of a spectrum, and 0 / 0 would spoil its whole waveform."""
    model = parse("""m (float[1,T,1] x, float[20] window) => (ratio)
        <int64 step = {5}, int64 real = {0}, int64 imaginary = {1}> {
        spectrum = STFT(x, step, window)
        a = Gather <axis = 3> (spectrum, real) b = Gather <axis = 3> (spectrum, imaginary)
        ratio = Div(b, a)}""")
    feed = {"x": np.ones((1, 40, 1), np.float32), "window": np.ones(20, np.float32)}
    assert not np.isnan(run_ort(model, [feed])[0][0]).any()
    for [[ratio]] in (compile_and_run(model, [feed])[0], run_as_mlir(model, [feed])):
        assert not np.isnan(ratio).any()
