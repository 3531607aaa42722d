"""Values that a compiler gets wrong unless it rounds, masks and underflows as onnxruntime does."""

import numpy as np
import pytest

from support.running import (
    BOTH_DRIVERS,
    assert_same,
    floats,
    lower,
    parse,
    run_compiled,
    run_iree,
    run_ort,
    to_mlir,
)
from torch_mlir_fixup.compiler import compile_model

HOST = ["--iree-llvmcpu-target-cpu=host"]
WITH_MICROSOFT = '<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>'


def in_a_module(model, feeds):
    return run_compiled(model, feeds, iree_flags=HOST)


def as_mlir(model, feeds):
    return run_iree(lower(to_mlir(model)), feeds, *HOST)


ROUTES = pytest.mark.parametrize("run", [in_a_module, as_mlir])


def assert_equal_bits(got, want):
    for a, b in zip(got, want, strict=True):
        np.testing.assert_array_equal(a, b, strict=True)
        np.testing.assert_array_equal(np.signbit(a[a == a]), np.signbit(b[b == b]))


@ROUTES
def test_a_product_is_rounded_before_another_node_adds_it(run):
    model = parse("""main (float[N,1] a, float[N,1] b, int8[N,1] q) => (spread, cross, turned, square, left)
        <float two = {2}, float scale = {0.1}> {
        aa = Mul(a, a) second = ReduceMean <axes = [1]> (aa) first = ReduceMean <axes = [1]> (a)
        squared = Mul(first, first) spread = Sub(second, squared)
        ab = Mul(a, b) minus = Neg(ab) cross = Sum(minus, b)
        row = Transpose(ab) other = Transpose(a) turned = Add(other, row)
        bb = Pow(b, two) square = Sub(bb, a)
        wide = DequantizeLinear(q, scale) left = Sub(wide, a)}""")
    edges = np.float32([[0], [-0.0], [np.inf], [np.nan], [3e38]])
    a, b = np.concatenate([edges, floats(60, 1)]), np.concatenate([-edges, floats(60, 1, seed=1)])
    q = np.arange(65, dtype=np.int8)[:, None]
    feeds = [{"a": a[:size], "b": b[:size], "q": q[:size]} for size in (65, 1)]
    for got, want in zip(run(model, feeds), run_ort(model, feeds)):
        assert_equal_bits(got, want)


def test_an_overlap_at_the_threshold_suppresses_nothing():
    model = parse("""main (float[1,2,4] boxes, float[1,1,2] scores) => (y)
        <int64 most = {9}, float overlap = {0.5}> {y = NonMaxSuppression(boxes, scores, most, overlap)}""")
    feeds = [{"boxes": np.float32([[[0, 0, 0.2, 0.7], [0, 0, 0.1, 0.7]]]), "scores": np.float32([[[2, 1]]])}]
    assert_same(as_mlir(model, feeds)[0], run_ort(model, feeds)[0])


def test_subnormal_floats_are_kept():
    model = parse("""main (float[N] p, double[N] d, float[N] z)
        => (terms, logs, back, positive, scaled, sum, e)
        <float floor = {0}, float huge = {1e30}, float zero = {0}, float[1,1] w = {1e30}, int64[1] last = {1}>
        {kept = Add(p, floor) logs = Log(kept) terms = Mul(p, logs) back = Mul(p, huge)
        positive = Greater(p, zero) column = Unsqueeze(p, last)
        scaled = MatMul(column, w) sum = Add(d, d) e = Exp(z)}""")
    # ONNX's parser takes no subnormal number.
    model.graph.initializer[0].float_data[0] = 1e-38
    p, z = np.float32([0, 1e-45, 3e-41, 1e-38, 0.25]), np.float32([-np.inf, -110, -92, -87.5, 3])
    feeds = [{"p": p, "d": np.full(5, 1e-320), "z": z}]
    [got], [want] = run_compiled(model, feeds, threads=BOTH_DRIVERS, iree_flags=HOST), run_ort(model, feeds)
    for a, b in zip(got, want, strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-4, atol=3e-45 * (a is got[-1]))
    assert np.float32(1e-38) * np.float32(0.5) > 0, "this thread has been left flushing"


def test_kernels_for_arm_keep_them_too(tmp_path):
    flags = [
        "--iree-llvmcpu-target-triple=aarch64-linux-gnu",
        f"--iree-hal-dump-executable-files-to={tmp_path}",
    ]
    with compile_model(parse("main (float[N] x) => (y) {y = Add(x, x)}"), iree_flags=flags):
        assert "FPCR" in "".join(path.read_text() for path in tmp_path.glob("*.s")).upper()


def test_every_half_is_reached_on_a_generic_cpu():
    model = parse("main (float[N] x) => (y) {y = Cast <to = 10> (x)}")
    small = np.arange(-4200, 4200, dtype=np.float32) * np.float32(2**-26)
    feeds = [{"x": np.concatenate([small, np.float32([-0.0, 1e-40, np.nan, -np.inf, 1, 7e4])])}]
    assert_equal_bits(run_compiled(model, feeds)[0], run_ort(model, feeds)[0])


@ROUTES
def test_a_cast_to_float16_rounds_only_where_onnxruntime_does(run):
    model = parse("""main (float[N] x, int64[N] n) => (root, largest, moved, wide, of_integers, both, shown) {
        h = Cast <to = 10> (x) r = Sqrt(h) root = Cast <to = 1> (r)
        m = Max(h, h) largest = Cast <to = 1> (m)
        t = Transpose(h) s = Sqrt(t) moved = Cast <to = 1> (s)
        p = Mul(h, h) wide = Cast <to = 7> (p)
        i = Cast <to = 10> (n) j = Sqrt(i) of_integers = Cast <to = 1> (j)
        minus = Neg(x) g = Cast <to = 10> (minus) a = Abs(g) both = Cast <to = 1> (a)
        b = Cast <to = 1> (g) shown = Neg(b)}""")
    feeds = [{"x": np.float32([1.0001, 7e4, 0]), "n": np.array([2049, 70_000, 0])}]
    for got, want in zip(run(model, feeds)[0], run_ort(model, feeds)[0], strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-6)


@ROUTES
def test_views_of_a_float16_result_keep_its_rounding(run):
    model = parse("""main (float16[2,N] x, int64[2,N] n) => (y, shown, whole) <int64[2] s = {-1, 2}> {
        p = Mul(x, x) r = Reshape(p, s) t = Transpose(r) d = Sub(t, x) shown = Cast <to = 1> (r)
        i = Cast <to = 10> (n) y = Add(d, i) whole = Cast <to = 6> (n)}""")
    feeds = [{"x": np.float16([[1.001, 300], [1.001, 1.003]]), "n": np.array([[0, 1], [0, 2**24 + 1]])}]
    for got, want in zip(run(model, feeds)[0], run_ort(model, feeds)[0], strict=True):
        np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize(("type", "dtype"), [("float", np.float32), ("float16", np.float16)])
def test_a_query_that_sees_no_key_gives_zeros(type, dtype):
    model = parse(
        f"""main ({type}[1,2,Q,8] q, {type}[1,1,K,8] k, {type}[Q,K] mask) => (y, causal) {{
        y = Attention(q, k, k, mask) causal = Attention <is_causal = 1> (q, k, k, mask)}}""",
        23,
    )
    low = np.finfo(dtype).min
    mask = np.array([[low, 0, 0], [low, -np.inf, low], [low, 0, low]], dtype)
    feeds = [{"q": floats(1, 2, 3, 8).astype(dtype), "k": floats(1, 1, 3, 8).astype(dtype), "mask": mask}]
    assert_same(in_a_module(model, feeds)[0], run_ort(model, feeds)[0], 2e-3)


def test_nan_in_the_padding_of_a_prompt_reaches_no_real_row():
    model = parse(f"""{WITH_MICROSOFT} main (float[B,S,32] q, float[B,S,16] k, float[B,S,16] v,
        float[B,1,P,16] past, int32[B] last, int32 total) => (y, keys, values) {{y, keys, values =
        com.microsoft.GroupQueryAttention <num_heads = 2, kv_num_heads = 1>
        (q, k, v, past, past, last, total)}}""")
    k, v = floats(2, 4, 16), floats(2, 4, 16, seed=1)
    k[1, 2:] = v[1, 2:] = np.nan
    lengths = {"last": np.int32([3, 1]), "total": np.array(4, np.int32)}
    feeds = [{"q": floats(2, 4, 32), "k": k, "v": v, "past": floats(2, 1, 0, 16), **lengths}]
    assert_same(as_mlir(model, feeds)[0], run_ort(model, feeds)[0])


@ROUTES
def test_prelu_leaves_a_zero_alone_whatever_its_slope(run):
    model = parse("m (float[N] x, float[N] slope) => (y) {y = PRelu(x, slope)}")
    feeds = [{"x": np.array([0, 0, -0.0, 0, -2], "f"), "slope": np.array([np.nan, np.inf, -2, -1, 3], "f")}]
    assert_equal_bits(run(model, feeds)[0], run_ort(model, feeds)[0])
