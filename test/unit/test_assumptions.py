import re
import shlex

import onnx
import pytest

from support.models import CHECKED, CONSTANTS, TWO_RANKS, UNREPAIRABLE, if_, squeeze_if_one
from support.running import floats, lower, parse, run_iree, to_mlir

IMAGE = "m (float[N,3,?,?] x) => (float[N,3,?,?] y) {y = Neg(x)}"


@pytest.mark.parametrize(
    "shape", ["1,3,224,?", "1x3x224x?", "[1, 3, 224, ?]", "(1, 3, 224, -1)", "1 3 224 None"]
)
def test_shapes_as_people_type_them(shape, cli, save):
    assert "%arg0: !torch.vtensor<[1,3,224,?],f32>" in cli(save(IMAGE), "--input-shape", f"x={shape}").stdout


@pytest.mark.parametrize("name", ["input:0", "a.b/c", "größe 1", "a=b"])
def test_any_input_name(name, cli, save):
    model = parse(IMAGE)
    model.graph.input[0].name = model.graph.node[0].input[0] = name
    assert "<[2,3,4,4],f32>" in cli(save(model), "--input-shape", f"{name}=2,3,4,4").stdout


@pytest.mark.parametrize(
    ("value", "op"), [("true", "Tanh"), ("True", "Tanh"), ("1", "Tanh"), ("FALSE", "Neg")]
)
def test_a_frozen_flag_takes_its_branch_and_only_its_weights(value, op, cli, save):
    arms = if_("y", "c", "y_a = Tanh(a)", "y_b = Neg(b)")
    model = parse(f"m (bool[1] c) => (float[300] y) {{{arms}}}")
    model.graph.initializer.extend(onnx.numpy_helper.from_array(floats(300), name) for name in "ab")
    cli(save(model), "--input-value", f"c={value}", "-o", "out.onnx")
    graph = onnx.load("out.onnx").graph
    assert ([node.op_type for node in graph.node], len(graph.input), len(graph.initializer)) == ([op], 0, 1)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--input-shape y=1", "no input 'y'; the valid names are: 'x'"),
        ("--dim batch=1", "no symbolic dimension 'batch'; the valid names are: 'N'"),
        ("--input-shape x=1,4,2,2", "contradicts the declared type f32[N,3,?,?]"),
        ("--input-shape x=1,3", "contradicts the declared type f32[N,3,?,?]"),
        ("--dim N=2 --input-shape x=1,3,2,2", "contradicts the declared type f32[2,3,?,?]"),
        ("--dim N=two", "'two' is no size"),
        ("--dim N", "takes NAME=VALUE"),
        ("--input-value x=none", "not optional"),
        ("--input-value x=abc", "no value of the declared element type f32"),
    ],
)
def test_a_bad_assumption_says_what_is_valid(flags, message, cli, save):
    done = cli(save(IMAGE), *flags.split())
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr


def test_an_input_that_breaks_an_assumption_fails_at_run_time():
    good, bad = run_iree(lower(to_mlir(parse(TWO_RANKS), dims={"C": 1})), [[floats(2, 1)], [floats(2, 3)]])
    assert good[0].shape == (2,)
    assert "shape dimension 1 mismatch" in bad


@pytest.mark.parametrize(("model", "flags"), [(UNREPAIRABLE, []), (CHECKED, ["--strict"])])
def test_the_flag_in_a_refusal_can_be_pasted(model, flags, cli, save):
    done = cli(path := save(model), *flags, "-o", "out.mlir")
    assert "size 1 ('C') of input 'x'" in done.stderr
    advice = re.search(r"decide it with (--\S+ \S+)", done.stderr)[1]
    assert cli(path, *flags, *shlex.split(advice), "-o", "out.mlir").returncode == 0


def test_a_refusal_gives_the_node_and_both_types_and_leaves_no_file(cli, save, tmp_path):
    done = cli(save(UNREPAIRABLE), "-o", "out.mlir")
    assert "cannot repair If 'y'" in done.stderr
    assert "f32[N] in the then branch, and f32[N,C] in the else branch" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["model.onnx"]


def test_strict_sinks_where_a_check_would_prune(cli, save):
    choice = if_(
        "t", "c", "t_a = Constant <value_ints = [2, 3]> ()", "t_b = Constant <value_ints = [4, 2]> ()"
    )
    path = save(f"m (bool c, float[6] x) => (float[?,?] y) {{{choice} y = Reshape(x, t)}}")
    assert "runtime.assert" in cli(path).stdout
    strict = cli(path, "--strict")
    assert (strict.returncode, "runtime.assert" in strict.stdout, "prim.If" in strict.stdout) == (
        0,
        False,
        True,
    )


def test_past_the_sink_budget_the_if_is_named(cli, save):
    ifs = "".join(squeeze_if_one(f"r{i}", f"x{i}") for i in range(8))
    inputs, results = (", ".join(form.format(i) for i in range(8)) for form in ("float[?,?] x{}", "r{}"))
    text = f"m ({inputs}) => (float[?] y) {CONSTANTS} {{{ifs} s = Sum({results}) y = Reshape(s, flat)}}"
    done = cli(save(text), "--sink-budget", "5")
    assert re.search(r"If 'r\d' yields two ranks.*budget of 5 ops(.|\n)*--sink-budget", done.stderr)
