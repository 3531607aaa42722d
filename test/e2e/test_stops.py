"""Kinds of model that onnxruntime runs, and that upstream stops on. What fails there must fail here."""

import itertools

import numpy as np
import pytest

from support.running import assert_same, floats, parse, run_as_mlir, run_compiled, run_ort
from torch_mlir_fixup import runtime
from torch_mlir_fixup.backends.iree import compiling
from torch_mlir_fixup.compiler import compile_model
from torch_mlir_fixup.errors import FixupError, Refusal
from torch_mlir_fixup.native import NativeFailure

ALL_DOMAINS = '<ir_version: 10, opset_import: ["": 17, "com.microsoft": 1, "ai.onnx.ml": 3]>'
ROUTES = pytest.mark.parametrize("run", [run_compiled, run_as_mlir])


def assert_agrees(run, model, feeds):
    wanted = run_ort(model, feeds)
    assert not isinstance(wanted[0], str), wanted[0]
    for got, want in zip(run(model, feeds), wanted, strict=True):
        if isinstance(want, str):
            assert isinstance(got, str), f"it returns a result where the original fails with: {want}"
        else:
            assert_same(got, want)


@ROUTES
def test_declared_sizes_may_be_stale(run):
    model = parse("""main (float[2,6] x, int64[1] k, int64[2] sizes)
        => (float[2,5] best, float[3,4] y, float[5] steps, float[3,4] zeros, float[2,5] cut)
        <float[3,4] inner, int64 first = {0}, int64 one = {1}, int64[1] start = {0}, int64[1] axis = {1}> {
        best, at = TopK(x, k) inner = Reshape(x, sizes) y = Softmax(inner) zeros = ConstantOfShape(sizes)
        count = Squeeze(k) range = Range(first, count, one) steps = Cast <to = 1> (range)
        cut = Slice(x, start, k, axis)}""")
    given = [(5, [3, 4]), (1, [12, 1]), (0, [2, 6]), (7, [3, 4])]
    assert_agrees(
        run, model, [{"x": floats(2, 6), "k": np.array([k]), "sizes": np.array(s)} for k, s in given]
    )


def test_a_column_pipeline():
    model = parse(f"""{ALL_DOMAINS} main (float[N,2] numbers, int64[N,1] category) => (y)
        <int64[2] s = {{-1,3}}> {{
        filled = ai.onnx.ml.Imputer <imputed_value_floats = [0.3, -0.4], replaced_value_float = 0.0> (numbers)
        hot = ai.onnx.ml.OneHotEncoder <cats_int64s = [0, 1, 2]> (category)
        flat = Reshape(hot, s) y = Concat <axis = 1> (filled, flat)}}""")
    feeds = [{"numbers": floats(n, 2).round(), "category": np.arange(n)[:, None] % 3} for n in (6, 1)]
    assert_agrees(run_compiled, model, feeds)


@pytest.mark.parametrize("link", ["Mul(s{}, k)", "Transpose(s{})"])
def test_a_chain_that_is_longer_than_pythons_stack(link):
    chain = " ".join(f"s{index + 1} = {link.format(index)}" for index in range(1100))
    model = parse(
        f"main (float[N,4] x) => (y) <float k = {{1.0001}}> "
        f"{{s0 = Transpose(x) {chain} y = MatMul(x, s1100)}}"
    )
    assert_agrees(run_compiled, model, [{"x": floats(5, 4)}])


def test_more_axes_than_a_kernel_can_be_told_of():
    model = parse("""main (float[A,B,C,D,E,F,S,K] a, float[A,B,C,D,E,F,K,T] b) => (y, z)
        {y = MatMul(a, b) turned = Transpose(y) z = Softmax(turned)}""")
    assert_agrees(
        run_compiled, model, [{"a": floats(2, 1, 2, 1, 2, 2, 5, 3), "b": floats(2, 1, 2, 1, 2, 2, 3, 4)}]
    )


@ROUTES
def test_parts_of_a_strided_slice(run):
    model = parse("""main (float[A,B,6] x, int64 i) => (row, last, picked, half, other, few, column)
        <int64[1] one = {1}, int64[1] end = {99}, int64[1] two = {2}, int64 first = {0},
        int64[2] some = {1, 0}> {odd = Slice(x, one, end, two, two)
        row = Gather <axis = 1> (odd, first) last = Gather <axis = 2> (odd, i)
        rows = Slice(x, one, end, one, two) picked = Gather(rows, i)
        a, b, c = Split <axis = 2> (odd) half = Gather(b, first) other = Gather <axis = 1> (c, i)
        few = Gather(rows, some)
        turned = Transpose <perm = [0, 2, 1]> (odd) column = Gather <axis = 2> (turned, first)}""")
    given = [(2, 5, 1), (2, 1, -1), (3, 2, 0), (2, 0, 0)]
    assert_agrees(run, model, [{"x": floats(a, b, 6), "i": np.array(i)} for a, b, i in given])


@ROUTES
def test_same_padding_that_a_wide_stride_makes_negative(run):
    ops = ["Conv (x, w)", "AveragePool (x)", "LpPool (x)", "MaxPool (x)"]
    nodes, outputs = [], []
    for index, (op, side) in enumerate(itertools.product(ops, ["UPPER", "LOWER"])):
        outputs += (results := [f"y{index}", f"at{index}"][: 1 + op.startswith("Max")])
        attrs = f' <kernel_shape = [2, 1], strides = [7, 4], auto_pad = "SAME_{side}"> '
        nodes.append(f"{', '.join(results)} = {op.replace(' ', attrs, 1)}")
    model = parse(
        f"main (float[1,2,H,W] x, float[3,2,2,1] w) => ({', '.join(outputs)}) {{{' '.join(nodes)}}}", 19
    )
    assert_agrees(run, model, [{"x": floats(1, 2, n, 16 - n), "w": floats(3, 2, 2, 1)} for n in range(1, 16)])


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool"])
def test_a_pool_that_takes_no_negative_padding(op):
    model = parse(
        f"main (float[1,1,L] x) => (y) "
        f'{{y = {op} <kernel_shape = [2], strides = [3], auto_pad = "SAME_UPPER"> (x)}}'
    )
    assert_agrees(run_compiled, model, [{"x": floats(1, 1, length)} for length in (4, 5, 6, 1)])


@ROUTES
def test_a_box_that_is_inverted_along_one_axis(run):
    model = parse("""main (float[1,3,12,12] x, float[K,4] boxes, int64[K] images) => (y)
        {y = RoiAlign <output_height = 2, output_width = 2> (x, boxes, images)}""")
    boxes = [[2, 2, 8, 8], [8, 2, 2, 8], [2, 4, 8, 2], [8, 8, 2, 2], [3, 2, 2, 8], [8, 2, 2, 2]]
    feeds = [
        {"x": floats(1, 3, 12, 12), "boxes": np.float32([box]), "images": np.array([0])} for box in boxes
    ]
    assert_agrees(run, model, feeds)


def test_blocks_that_are_no_power_of_two_are_refused():
    model = parse(f"""{ALL_DOMAINS} main (float[N,48] a, uint8[1,1,24] b, float[1] scales) => (y) {{
        y = com.microsoft.MatMulNBits <K = 48, N = 1, bits = 4, block_size = 48> (a, b, scales)}}""")
    with pytest.raises(FixupError, match=r"'y'.*power of two"):
        compile_model(model)


def test_a_crash_is_traced_to_its_node(monkeypatch):
    real = compiling.compile_module

    def crashing_on_atan(module, *args):
        if "aten.atan" in str(module):
            raise NativeFailure("iree-compile", "iree-compile crashed with status -11")
        return real(module, *args)

    monkeypatch.setattr(compiling, "compile_module", crashing_on_atan)
    model = parse("main (float[N] x) => (float[N] y) {a = Neg(x) [culprit] b = Atan(a) y = Add(a, b)}")
    with pytest.raises(Refusal, match=r"(?s)Atan 'culprit'.*crashed.*way out.*InferenceSession"):
        compile_model(model)
    feed = {"x": floats(3)}
    with pytest.warns(Warning, match="culprit"):
        session = runtime.InferenceSession(model.SerializeToString())
    assert_same(session.run(None, feed), run_ort(model, [feed])[0])
