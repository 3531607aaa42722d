"""The layer that decompositions are written in, and `--load` and `--skip`."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from torch_mlir.passmanager import PassManager

from support.models import if_
from support.running import assert_same, command, floats, lower, parse, run_iree, run_ort, to_mlir
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.onnx_io import import_onnx
from torch_mlir_fixup.passes import Report, add_fixup_pass, add_fixup_pipeline

HEADER = '<ir_version: 10, opset_import: ["": 17, "com.example": 1]>'
PLAIN = HEADER + "m (float[N,4] x) => (float[] y) {y = com.example.Mine <scale = 0.5> (x)}"
IN_AN_IF = HEADER + "m (bool c, float[N,4] x) => (float[?,4] y) {%s y = Relu(r)}"
IN_AN_IF %= if_("r", "c", "r_a = com.example.Mine <scale = 0.5> (x)", "r_b = Neg(x)")
IMPORTS = "from torch_mlir_fixup.decompositions import decomposes, op, require, scan\n"


@pytest.fixture
def mine(tmp_path):
    """Writes a file whose decomposition has this body, which starts at line 4."""

    def write(*body, parameters="x, *, scale", encoding="utf-8", newline=None):
        lines = "".join(f"    {line}\n" for line in body)
        text = f'{IMPORTS}@decomposes("com.example.Mine", because="ours")\ndef my_op({parameters}):\n{lines}'
        (tmp_path / "mine.py").write_text(text, encoding, newline=newline)
        return tmp_path / "mine.py"

    return write


def test_an_op_of_the_users_own_inside_an_if(mine, cli, save):
    file = mine("return op.Tanh(x) * scale")
    assert cli(save(IN_AN_IF), "--load", file, "-o", "m.mlir", "--report", "r.json").returncode == 0
    feeds = [{"c": np.array(c), "x": floats(n, 4)} for c in (True, False) for n in (0, 1, 3)]
    for feed, got in zip(feeds, run_iree(lower(Path("m.mlir").read_text()), feeds)):
        assert_same(got, [np.maximum(np.tanh(feed["x"]) / 2 if feed["c"] else -feed["x"], 0)])
    first = json.loads(Path("r.json").read_text())["decisions"][0]
    assert (first["node"], first["action"], first["reason"]) == ("r_a", "decomposed", "ours")


def test_onnx_output_keeps_the_op_and_takes_its_type(mine, cli, save):
    assert cli(save(PLAIN), "--load", mine("return x.sum(1)"), "-o", "out.onnx").returncode == 0
    graph = onnx.load("out.onnx").graph
    assert [node.op_type for node in graph.node] == ["Mine"]
    assert len(graph.output[0].type.tensor_type.shape.dim) == 1


def test_operators_and_indexing_mean_what_they_do_in_numpy(mine):
    expressions = [
        "x[1:, ::2] * 0.5 - 1",
        "2 / (abs(x[-1]) + 1)",
        "x[..., None, 0] ** 2",
        "x[:, ::-1] @ x.T",
        "(x * 9) // 2 + (x * 9) % 2",
        "(x > 0) & ~(x >= 1) | (x == 7)",
        "x[None, :, [3, 0]]",
    ]
    names = ", ".join(f"y{index}" for index in range(len(expressions)))
    outputs = ", ".join(f"{'bool' if '&' in e else 'float'}[] y{i}" for i, e in enumerate(expressions))
    model = parse(f"{HEADER} m (float[N,4] x) => ({outputs}) {{{names} = com.example.Mine(x)}}")
    mlir = to_mlir(model, load=mine(f"return {', '.join(expressions)}", parameters="x"))
    [got] = run_iree(lower(mlir), [[floats(3, 4)]])
    assert_same(got, [eval(expression, {"x": floats(3, 4)}) for expression in expressions])


def test_a_scan_is_converted_like_any_loop(mine):
    body = "last, rows = scan(lambda t, s: (op.Tanh(s + x[t]), s), op.Expand(0.0, [4]), trips=x.size(0))"
    mlir = to_mlir(parse(PLAIN), load=mine(body, "return rows + last"))
    assert "onnx.Loop" not in mlir
    for count, got in zip((0, 1, 9), run_iree(lower(mlir), [[floats(n, 4)] for n in (0, 1, 9)])):
        states = [np.zeros(4, np.float32)]
        for row in floats(count, 4):
            states.append(np.tanh(states[-1] + row))
        assert_same(got, [np.array(states)[:-1] + states[-1]])


def test_a_condition_on_a_tensor_is_checked_at_run_time(mine):
    file = mine('require(x.size(0) > 1, "it needs two rows")', "return x")
    good, bad = run_iree(lower(to_mlir(parse(PLAIN), load=file)), [[floats(2, 4)], [floats(1, 4)]])
    assert_same(good, [floats(2, 4)])
    assert "Mine 'y': it needs two rows" in bad


@pytest.mark.parametrize(
    ("parameters", "body", "reason"),
    [
        ("x", "return x", "no parameter for the attribute 'scale'"),
        ("*, scale", "return 1", "no parameter for operand 0"),
        ("x, scale", "return x", "after a *"),
        ("x, *, scale, shift", "return x", "lacks the attribute 'shift'"),
        ("x, bias, *, scale", "require(bias is not None, 'only with a bias')", "only with a bias"),
    ],
)
def test_nothing_is_ignored(parameters, body, reason, mine):
    mlir = to_mlir(parse(PLAIN), report := Report(), load=mine(body, parameters=parameters))
    assert "onnx.Mine" in mlir
    assert reason in report.declined[0].reason


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("y = op.Tnah(x)", "the nearest is 'Tanh'"),
        ("y = op.Tanh(x, x)", "cannot take 2 operands"),
        ("y = op.Softmax(x, axes=1)", "no attribute 'axes'"),
        ("y = x.size(0) * 0.5", "si64 cannot hold 0.5"),
        ("y = x + x.size(0)", "cannot mix f32 and si64"),
        ("y = x + x[:, :3]", "cannot broadcast"),
        ("y = 1 if x > 0 else 2", "no truth value"),
        ("y = undefined", "NameError"),
        ("y = = 1", "SyntaxError"),
    ],
)
def test_an_error_names_the_users_line(line, message, mine, cli, save):
    done = cli(save(PLAIN), "--load", mine("pass", line, "return y"), "-o", "out.mlir")
    assert (done.returncode, Path("out.mlir").exists()) == (1, False)
    assert "mine.py:5: " in done.stderr
    assert message in done.stderr


@pytest.mark.parametrize("saved", [{"encoding": "utf-8-sig", "newline": "\r\n"}, {"encoding": "utf-16"}])
def test_a_file_as_editors_save_it(saved, mine):
    assert "onnx.Tanh" in to_mlir(parse(PLAIN), load=mine("return op.Tanh(x)  # größer", **saved))


def test_a_loaded_file_holds_for_its_own_run_only(mine):
    to_mlir(parse(PLAIN), load=mine("return x"))
    assert "onnx.Mine" in to_mlir(parse(PLAIN))


def test_the_opt_command_takes_both_flags_and_hands_on_neither(mine, save):
    file = mine("return op.Tanh(x) * scale")
    stock = command("torch-mlir-import-onnx", save(PLAIN.replace("float[] y", "float[N,4] y"))).stdout

    def opt(*flags):
        done = command("torch-mlir-fixup-opt", *flags, input=stock)
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert "onnx.Tanh" in opt("--load", file, "--onnx-fixup-pipeline", "--cse")
    assert "onnx.Mine" in opt(f"--load={file}", "--skip", "my-op", "--onnx-fixup-pipeline")
    assert "onnx.Mine" in opt("--load", file, "--skip=reflect-pad", "--cse")


def test_an_unknown_name_gets_the_nearest(cli, save):
    assert "nearest names are 'reflect-pad'" in cli(save(PLAIN), "--skip", "reflectpad").stderr


@pytest.mark.parametrize(
    "options",
    [
        {"colour": 1},
        {"dims": 3},
        {"strict": "no"},
        {"sink_budget": "many"},
        {"load": 3},
        {"load": ["missing.py"]},
        {"skip": [None]},
        {"input_shapes": {"x": 3}},
    ],
    ids=str,
)
def test_a_bad_option_is_a_fixup_error(options):
    module = import_onnx(parse(PLAIN))
    pm = PassManager("builtin.module", context=module.context)
    with pytest.raises(FixupError):
        add_fixup_pipeline(pm, **options)
        pm.run(module.operation)
    with pytest.raises(FixupError, match="has no option 'budget'"):
        add_fixup_pass(pm, "fixup-convert-if", budget=1)


def test_a_standard_op_can_be_replaced_by_itself(tmp_path):
    (tmp_path / "f.py").write_text(IMPORTS + "@decomposes('Relu')\ndef relu(x): return op.Relu(x * 2) / 2")
    model = parse("m (float[3] x) => (float[3] y) {y = Relu(x)}")
    mlir = to_mlir(model, load=[tmp_path / "f.py"])
    assert (mlir.count("onnx.Relu"), mlir.count("onnx.Mul")) == (1, 1)
    assert_same(run_iree(mlir, [[floats(3)]])[0], run_ort(model, [{"x": floats(3)}])[0])
