"""Values at which a faster kernel would differ from the plain one."""

import numpy as np
import onnx
import pytest

from support.running import assert_same, floats, parse, run_compiled, run_ort
from torch_mlir_fixup.compiler import compile_model
from torch_mlir_fixup.fusion.candidates import forms_of
from torch_mlir_fixup.fusion.elementwise import ROWS
from torch_mlir_fixup.fusion.forms import CLAIMED
from torch_mlir_fixup.runtime import InferenceSession

HOST = ["--iree-llvmcpu-target-cpu=host"]


def with_weights(text, **weights):
    model = parse('<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>' + text)
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(array, name) for name, array in weights.items()
    )
    return model


def run(model, **feed):
    return run_compiled(model, [feed], iree_flags=HOST)[0]


def test_a_long_product_does_not_drift():
    model = with_weights("m (float[N,200000] x) => (y) {y = MatMul(x, w)}", w=np.full((200000, 2), 5e-6, "f"))
    np.testing.assert_allclose(run(model, x=np.full((1, 200000), 200, "f"))[0], 200, 2e-5)


@pytest.mark.parametrize("queries", [1, 5])
def test_attention_to_huge_values_gives_their_mean(queries):
    model = parse("""m (float[1,Q,8] q, float[1,8,K] k, float[1,K,8] v) => (y) {
        s = MatMul(q, k) p = Softmax(s) y = MatMul(p, v)}""")
    [y] = run(model, q=np.zeros((1, queries, 8), "f"), k=floats(1, 8, 100), v=np.full((1, 100, 8), 3e37, "f"))
    np.testing.assert_allclose(y, 3e37, 1e-5)


def test_a_box_at_the_threshold_stays():
    model = parse("""m (float[1,2,4] b, float[1,1,2] s) => (y) <int64[1] most = {9}, float[1] half = {0.5}> {
        y = NonMaxSuppression(b, s, most, half)}""")
    assert (
        len(
            run(model, b=np.array([[[0, 0, 0.2, 0.7], [0, 0, 0.1, 0.7]]], "f"), s=np.array([[[2, 1]]], "f"))[
                0
            ]
        )
        == 2
    )


def test_a_nan_in_the_padding_of_a_prompt_reaches_no_real_row():
    model = with_weights("""m (float[B,L,32] x, float[B,1,P,8] k, float[B,1,P,8] v, int32[B] last,
        int32 total) => (y, a, b) {y, a, b = com.microsoft.GroupQueryAttention
        <num_heads = 2, kv_num_heads = 1> (x, "", "", k, v, last, total)}""")
    x, past = floats(2, 6, 32), np.zeros((2, 1, 0, 8), "f")
    x[1, 4:] = np.nan
    feed = {"x": x, "k": past, "v": past, "last": np.array([5, 3], "i"), "total": np.array(6, "i")}
    got, wanted = run(model, **feed)[0], run_ort(model, [feed])[0][0]
    assert np.isfinite(got[:, :4]).all()
    assert_same([got[:, :4]], [wanted[:, :4]])


def test_an_infinite_weight_reaches_only_the_pixels_of_its_tap():
    weights = np.ones((2, 1, 3), np.float32)
    weights[:, :, 0] = np.inf
    model = with_weights("m (float[N,2,T] x) => (y) {y = ConvTranspose <group = 2> (x, w)}", w=weights)
    x = np.ones((1, 2, 3), np.float32)
    np.testing.assert_array_equal(run(model, x=x)[0], [[[np.inf, np.inf, np.inf, 2, 1]] * 2])


@pytest.mark.parametrize("outlier", [np.inf, np.nan, 1e30, 1e6, 3e38])
def test_winograd_keeps_an_outlier_to_the_pixels_that_see_it(outlier):
    model = with_weights(
        "m (float[N,16,H,W] x) => (y) {y = Conv <pads = [1, 1, 1, 1]> (x, w)}", w=floats(16, 16, 3, 3) / 8
    )
    x = floats(1, 16, 11, 13)
    x[0, 3, 5, 4] = outlier
    x[0, :, :, 8:] = 0
    got, wanted = run(model, x=x)[0], run_ort(model, [{"x": x}])[0][0]
    np.testing.assert_allclose(got, wanted, 1e-3, 2e-4 if outlier != 1e6 else 2)
    unseen = np.ones(x.shape, bool)
    unseen[..., 4:7, 3:6] = False
    np.testing.assert_allclose(got[unseen], wanted[unseen], 0, 2e-5)
    assert not got[..., 9:].any()


@pytest.mark.parametrize("taps", [(7,), (3, 3)], ids=["line", "image"])
def test_winograd_keeps_an_outlier_from_a_patch_in_which_it_meets_only_zeros(taps):
    weights, rank = np.zeros((16, 16, *taps), np.float32), len(taps)
    weights[(..., *[2] * rank)] = floats(16, 16)
    sizes, pads = ",".join("HW"[:rank]), [1] * 2 * rank
    model = with_weights(f"m (float[N,16,{sizes}] x) => (y) {{y = Conv <pads = {pads}> (x, w)}}", w=weights)
    feeds = [{"x": floats(1, 16, *[40] * rank)} for _ in range(12)]
    for place, (feed, outlier) in enumerate(zip(feeds, [1e8] * 8 + [np.inf, np.nan] * 2), 8):
        feed["x"][(0, 3, *[place] * rank)] = outlier
    for got, wanted in zip(run_compiled(model, feeds, iree_flags=HOST), run_ort(model, feeds)):
        assert_same(got, wanted)


@pytest.mark.parametrize("narrow", ["float16", "bfloat16", None])
def test_weights_are_stored_in_16_bits_only_if_that_is_exact(narrow):
    exact = floats(256, 512)
    if narrow == "float16":
        exact = exact.astype(np.float16).astype("f")
    elif narrow:
        exact = (exact.view(np.uint32) & 0xFFFF0000).view("f") * np.float32(2.0**40)
    model = with_weights("m (float[N,256] x) => (y) {y = MatMul(x, w)}", w=exact)
    with compile_model(model, iree_flags=HOST) as compiled:
        size = compiled.files()[0].stat().st_size
        np.testing.assert_array_equal(
            InferenceSession(compiled).run(None, {"x": np.eye(256, dtype="f")})[0], exact
        )
    assert (size < exact.nbytes * 0.7) == bool(narrow)


def test_functions_are_within_a_few_units_of_the_last_place():
    names = {"Tanh": np.tanh, "Exp": np.exp, "Sigmoid": lambda x: 1 / (1 + np.exp(-x))}
    model = parse(f"m (float[N] x) => ({', '.join(names)}) {{{' '.join(f'{op} = {op}(x)' for op in names)}}}")
    sizes = np.concatenate([np.geomspace(1e-30, 1e30, 3000), np.linspace(0, 110, 5000), [np.inf, np.nan]])
    x = np.concatenate([sizes, -sizes]).astype("f")
    with np.errstate(over="ignore"):
        for got, (name, function) in zip(run(model, x=x), names.items()):
            np.testing.assert_allclose(got, function(x.astype(float)).astype("f"), 6e-7, 1e-38, err_msg=name)


def test_a_seldom_taken_arm_is_right_in_any_lane():
    model = parse("m (float[N] x, float[N] p) => (s, c, y) {s = Sin(x) c = Cos(x) y = Pow(x, p)}")
    x, p = np.tile(np.linspace(0.1, 5999, 67, dtype="f"), 67), np.full(67 * 67, 1.5, "f")
    x[::68] = np.resize([6001, -1e9, 3e38, np.inf, np.nan, -2, 0, np.pi * 1000], 67)
    p[::136] = 3
    with np.errstate(all="ignore"):
        wanted = [np.sin(x.astype(float)), np.cos(x.astype(float)), (x.astype(float) ** p).astype("f")]
    for got, want in zip(run(model, x=x, p=p), wanted):
        np.testing.assert_allclose(got, want, 3e-6, 1e-9)


def test_an_epilogue_may_branch_on_its_anchor_or_gather_by_it():
    text = """m (float[N,19] x) => (y, z) {p = MatMul(x, w) y = Sin(p)
        q = MatMul(x, v) k = Cast <to = 7> (q) z = Gather(table, k)}"""
    eye = np.eye(19, dtype="f")
    model = with_weights(text, w=eye * 4096, v=eye, table=floats(9))
    feed = {"x": floats(7, 19)}
    for skip in ([], ["data-checks"]):
        assert_same(run_compiled(model, [feed], iree_flags=HOST, skip=skip)[0], run_ort(model, [feed])[0])


def test_a_strided_slice_reads_no_further_than_its_last_element():
    slices = " ".join(f"t{n} = Slice(x, one, end, axis, by{n}) y{n} = Neg(t{n})" for n in (2, 3, 4, 5))
    steps = {f"by{n}": np.array([n]) for n in (2, 3, 4, 5)}
    bounds = {"one": np.array([1]), "end": np.array([9999]), "axis": np.array([1])}
    model = with_weights(f"m (float[N,T] x) => (y2, y3, y4, y5) {{{slices}}}", **steps, **bounds)
    feeds = [{"x": floats(2, length)} for length in (0, 1, 2, 16, 17, 32, 33, 34, 130, 1024)]
    for got, want in zip(run_compiled(model, feeds, iree_flags=HOST), run_ort(model, feeds)):
        assert_same(got, want)


def test_a_grid_samples_many_channels_by_rows():
    model = with_weights("""m (float[N,19,H,W] x, float[N,P,3,2] g) => (y, z) {
        y = GridSample(x, g) z = GridSample <mode = "nearest", padding_mode = "border"> (x, g)}""")
    sizes = [(2, 5, 7, 9), (1, 1, 1, 1), (0, 2, 2, 2), (1, 3, 3, 0)]
    feeds = [{"x": floats(n, 19, h, w), "g": floats(n, p, 3, 2)} for n, h, w, p in sizes]
    for got, want in zip(run_compiled(model, feeds, iree_flags=HOST), run_ort(model, feeds)):
        assert_same(got, want)


def test_an_array_at_any_address_is_read_where_it_lies():
    model = parse("m (float[N,64] a, float[N,64] b) => (y, z) {y = Relu(a) z = Atan(b)}")
    session = InferenceSession(compile_model(model))
    assert session._description.unaligned_arguments == [0]
    for shift in range(1, 5):
        x = floats(512 * 64 + 4)[shift:][: 512 * 64].reshape(512, 64)
        assert_same(session.run(None, {"a": x, "b": x}), [np.maximum(x, 0), np.arctan(x)])


def test_a_node_that_fusion_claims_and_then_cannot_take_is_decomposed(monkeypatch):
    refused = []

    def without_claimed(node, *rest):
        if CLAIMED not in node.attrs:
            return forms_of(node, *rest)
        refused.append(node)

    monkeypatch.setattr("torch_mlir_fixup.fusion.survey.forms_of", without_claimed)
    model = parse("m (float[N,3] x, float[M,3] z) => (y) {c = Concat <axis = 0> (x, z) y = Softplus(c)}")
    feed = {"x": floats(2, 3), "z": floats(0, 3)}
    compiled = compile_model(model, iree_flags=HOST)
    assert refused
    assert_same(InferenceSession(compiled).run(None, feed), run_ort(model, [feed])[0])


EDGES = np.array([0, 1e-42, 1e-20, 0.5, 1, 1.5, 2.5, 3, 20, 100, 2**23 + 1, 3e38, np.inf, np.nan], "f")
OF_TWO = [
    "Add",
    "Div",
    "Equal",
    "Greater",
    "GreaterOrEqual",
    "Less",
    "LessOrEqual",
    "Max",
    "Mean",
    "Min",
    "Mul",
    "PRelu",
    "Sub",
    "Sum",
]


def test_each_formula_of_floats_on_every_pair_of_edge_values():
    names = [
        name for name, row in ROWS.items() if "f32" in row.dtypes and name not in ("Cast", "Pow", "Where")
    ]
    nodes = " ".join(f"y{name} = {name}({'a, b' if name in OF_TWO else 'a'})" for name in names)
    results = ", ".join(f"y{name}" for name in names)
    model = with_weights(f"m (float[N] a, float[N] b) => ({results}) {{{nodes}}}")
    a, b = np.meshgrid(*[np.concatenate([EDGES, -EDGES])] * 2)
    feed = {"a": a.ravel(), "b": b.ravel()}
    for name, got, want in zip(names, run(model, **feed), run_ort(model, [feed])[0], strict=True):
        np.testing.assert_allclose(got, want, 1e-5, 1e-6, err_msg=name)


def test_weights_that_grow_are_computed_once(tmp_path):
    text = "m (float[N,1024] x) => (y) {f = Cast <to = 1> (w) g = Floor(f) y = MatMul(x, g)}"
    model = with_weights(text, w=(floats(1024, 1024) * 40).astype(np.int8))
    compile_model(model, iree_flags=[*HOST, f"--iree-hal-dump-executable-configurations-to={tmp_path}"])
    kernels = {path.name: path.read_text() for path in tmp_path.iterdir()}
    [name] = [name for name, kernel in kernels.items() if "arith.sitofp" in kernel]
    assert "initializer" in name


def test_a_product_of_doubles_keeps_their_digits():
    x, w = np.random.default_rng(0).standard_normal((2, 70, 70))
    model = with_weights("m (double[N,70] x) => (y) {y = MatMul(x, w)}", w=w)
    np.testing.assert_allclose(run(model, x=x)[0], x @ w, 0, 1e-13)


@pytest.mark.parametrize("taps", [(7,), (3, 3)], ids=["line", "image"])
def test_a_conv_that_counts_is_exact(taps):
    sizes = ",".join("HW"[: len(taps)])
    model = with_weights(
        f"m (float[N,16,{sizes}] x) => (y) {{y = Conv(x, w)}}", w=np.ones((16, 16, *taps), "f") / 4
    )
    mask = (floats(1, 16, *[40] * len(taps)) > 0).astype("f")
    np.testing.assert_array_equal(run(model, x=mask)[0], run_ort(model, [{"x": mask}])[0][0])
