"""What only MLIR for stock IREE gets: fences at its joins, and a version for sizes that agree."""

import itertools

import numpy as np
import pytest

from support.models import PLAIN_IF, TWO_RESULTS, if_
from support.running import assert_same, compile_and_run, floats, lower, parse, run_iree, run_ort, to_mlir
from support.verdicts import run_with_no_flag
from torch_mlir_fixup.build.opaque import FENCED
from torch_mlir_fixup.passes import Report


def assert_equals_onnxruntime(model, feeds):
    """Also where that fails. Returns our MLIR."""
    mlir = to_mlir(model)
    assert to_mlir(mlir) == mlir
    results, traces = run_with_no_flag(lower(mlir), feeds)
    assert not traces
    for got, want in zip(results, run_ort(model, feeds), strict=True):
        if isinstance(want, str):
            assert isinstance(got, str), f"it returns a result where the original fails with: {want}"
        else:
            assert_same(got, want)
    return mlir


def test_sizes_that_agree_that_are_stretched_and_that_do_not_fit():
    model = parse("""main (float[N,M] a, float[P,Q] b, float[R] c) => (y, z) {
        s = Add(a, b) y = Mul(s, c) z = Tanh(s) }""")
    sizes = itertools.product((0, 1, 3), (1, 2), (0, 1, 3, 4), (1, 2), (1, 2, 5))
    feeds = [
        {"a": floats(n, m), "b": floats(p, q, seed=1), "c": floats(r, seed=2)} for n, m, p, q, r in sizes
    ]
    assert "torch.prim.If" in assert_equals_onnxruntime(model, feeds)


def test_versions_before_inside_and_behind_an_if():
    choice = if_("r", "c", "r_a = Mul(s, z)", "r_b = Neg(s)")
    model = parse(f"""main (bool c, float[N] x, float[M] z, float[K] w) => (y) {{
        s = Add(x, w) {choice} y = Sub(r, z) }}""")
    feeds = [
        {"c": np.array(c), "x": floats(n), "z": floats(m, seed=1), "w": floats(k, seed=2)}
        for c, n, m, k in itertools.product((True, False), (0, 1, 3), (1, 2, 3), (1, 3))
    ]
    assert_equals_onnxruntime(model, feeds)


def test_attention_whose_launch_is_split():
    model = parse("""main (float[B,2,T,4] q, float[B,2,4,T] k, float[B,1,1,T] mask) => (y)
        <int64[3] rows = {0, 2, -1}> { s = MatMul(q, k) m = Add(s, mask) y = Reshape(m, rows) }""")
    feeds = [
        {"q": floats(b, 2, t, 4), "k": floats(c, 2, 4, t, seed=1), "mask": floats(d, 1, 1, u)}
        for b, c, d, t, u in [
            (2, 2, 2, 3, 3),
            (1, 1, 1, 1, 1),
            (2, 1, 1, 3, 1),
            (1, 1, 3, 1, 4),
            (2, 3, 1, 2, 2),
        ]
    ]
    assert "it keeps its batch size" in assert_equals_onnxruntime(model, feeds)


def test_a_matmul_of_zeros_as_in_the_first_layer_of_detrs_decoder():
    model = parse("""main (float[B,100,256] x, float[256,256] w) => (y) {
        sizes = Shape(x) zeros = ConstantOfShape(sizes) y = MatMul(zeros, w) }""")
    assert_equals_onnxruntime(model, [{"x": floats(2, 100, 256), "w": floats(256, 256)}])


def test_copies_keep_every_element_type():
    types = ["bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64", "float16"]

    def each(text, separator=", "):
        return separator.join(text.replace("#", name) for name in types)

    model = parse(f"""main (bool c, {each("#[N] x_#")}) => ({each("y_#")}) {{
        {each("y_#")} = If(c) <then_branch = t () => ({each("a_#")})
            {{ {each("a_# = Concat <axis = 0> (x_#, x_#)", " ")} }},
        else_branch = e () => ({each("b_#")}) {{ {each("b_# = Identity(x_#)", " ")} }}> }}""")
    data = np.array([0, 200, -3, 2**40 + 1])
    with np.errstate(over="ignore"):
        feeds = [
            {"c": np.array(c)} | {f"x_{name}": data[:count].astype(name) for name in types}
            for c in (True, False)
            for count in (0, 1, 4)
        ]
    assert_equals_onnxruntime(model, feeds)


def test_a_while_loop_passes_no_registers_of_two_widths():
    model = parse("""main (int64 n, float[N,M] x) => (y) {
        y = Loop(n, "", x) <body = b (int64 i, bool go, float[?,?] v) => (bool more, float[?,?] next) {
            more = Identity(go) next = Concat <axis = 0> (v, v) }> }""")
    feeds = [{"n": np.array(trips), "x": floats(rows, 2)} for trips in (0, 1, 3) for rows in (0, 1, 3)]
    assert_equals_onnxruntime(model, feeds)
    assert "registers of two widths" in run_with_no_flag(lower(to_mlir(model, skip=[FENCED])), [])[1]


SCALARS = """func.func @f(%x: !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32> {
  %true = torch.constant.bool true
  %zero = torch.constant.int 0
  %half = torch.constant.float 0.5
  %n = torch.aten.size.int %x, %zero : !torch.vtensor<[?],f32>, !torch.int -> !torch.int
  %r:3 = torch.prim.Loop %n, %true, init(%true, %half, %x) {
  ^bb0(%i: !torch.int, %even: !torch.bool, %f: !torch.float, %v: !torch.vtensor<[?],f32>):
    %odd = torch.aten.ne.bool %even, %true : !torch.bool, !torch.bool -> !torch.bool
    %g = torch.prim.If %even -> (!torch.float) {
      %less = torch.aten.mul.float %f, %half : !torch.float, !torch.float -> !torch.float
      torch.prim.If.yield %less : !torch.float
    } else {
      torch.prim.If.yield %f : !torch.float
    }
    %w = torch.aten.mul.Scalar %v, %g : !torch.vtensor<[?],f32>, !torch.float -> !torch.vtensor<[?],f32>
    torch.prim.Loop.condition %true, iter(%odd, %g, %w : !torch.bool, !torch.float, !torch.vtensor<[?],f32>)
  } : (!torch.int, !torch.bool, !torch.bool, !torch.float, !torch.vtensor<[?],f32>)
    -> (!torch.bool, !torch.float, !torch.vtensor<[?],f32>)
  return %r#2 : !torch.vtensor<[?],f32>
}"""


def test_a_scripted_loop_that_carries_a_bool_and_a_float():
    factors = {0: 1, 1: 1 / 4, 3: 1 / 128}
    lowered = lower(to_mlir(SCALARS), "torch-function-to-torch-backend-pipeline")
    results, traces = run_with_no_flag(lowered, [[floats(count)] for count in factors])
    assert not traces
    for got, (count, factor) in zip(results, factors.items(), strict=True):
        assert_same(got, [floats(count) * np.float32(factor)])


def test_the_only_flag_left_is_the_one_for_higher_levels_of_optimisation():
    to_mlir(parse(TWO_RESULTS), report := Report())
    assert report.iree_flags == ["--iree-opt-strip-assertions=false"]
    assert len(report.warnings) == 1


def test_the_fences_hold_at_the_highest_level_with_that_flag():
    model, feed = parse(TWO_RESULTS), {"c": np.array(True), "x": floats(3, 2), "z": floats(4, 2, seed=1)}
    lowered = lower(to_mlir(model, report := Report()))
    [got] = run_iree(lowered, [feed], "--iree-opt-level=O3", *report.iree_flags)
    assert_same(got, run_ort(model, [feed])[0])
    assert "wrong numbers" in report.warnings[0]


@pytest.mark.parametrize("is_fenced", [False, True])
def test_strict_output_has_no_check_and_names_the_flags(is_fenced):
    source = to_mlir(parse(TWO_RESULTS)) if is_fenced else parse(TWO_RESULTS)
    assert "runtime.assert" not in to_mlir(source, report := Report(), strict=True)
    assert len(report.iree_flags) == 3


def test_our_own_compile_trades_the_fences_for_the_flags():
    model, feed = parse(TWO_RESULTS), {"c": np.array(True), "x": floats(3, 2), "z": floats(4, 2, seed=1)}
    fenced = to_mlir(model)
    assert "fence" not in to_mlir(fenced, for_iree=True)
    [got], report = compile_and_run(fenced, [feed])
    assert_same(got, run_ort(model, [feed])[0])
    assert "--iree-stream-resource-min-offset-alignment=1" in report.iree_flags


def test_fenced_output_still_goes_to_stablehlo_whole(cli, tmp_path):
    (tmp_path / "fenced.mlir").write_text(to_mlir(parse(PLAIN_IF.replace("[N]", "[3]"))))
    assert cli("fenced.mlir", "--to", "stablehlo", "--no-fallback", "-o", "out.mlir").returncode == 0
    assert "stablehlo.select" in (tmp_path / "out.mlir").read_text()


def test_a_size_from_the_data_names_its_flag_in_a_second_run_too():
    mlir = to_mlir(parse("m (int64[2] sizes) => (y) {y = ConstantOfShape(sizes)}"), first := Report())
    to_mlir(mlir, second := Report())
    assert "--iree-llvmcpu-disable-distribution" in {*first.iree_flags} & {*second.iree_flags}
