"""TorchScript-form input, lowered to each backend and run against NumPy."""

import itertools
import json
import re
from pathlib import Path

import numpy as np
import pytest

from support.models import PLAIN_IF
from support.running import assert_same, floats
from support.targets import run_lowered

FILES = Path(__file__).with_name("torchscript")
TARGETS = ["linalg", "tosa", "stablehlo"]
VECTOR = "!torch.vtensor<[2],f32>"


def lowered(cli, source, target, *flags):
    done = cli(source, "--to", target, *flags, "-o", "out.mlir", "--report", "report.json")
    assert done.returncode == 0, done.stderr
    return Path("out.mlir").read_text(), json.loads(Path("report.json").read_text())


def run(text, target, feeds):
    return run_lowered(text, target, [dict(enumerate(feed)) for feed in feeds])


X, W, B = floats(2, 3, 4), floats(5, 4, seed=1), floats(5, seed=2)
IMAGE, BLOCK = floats(1, 2, 4, 4), floats(2, 3, 4, 5)
STRAIGHT = {
    "interpolate": ("interpolate_by_rank", [], [IMAGE], IMAGE.clip(0).repeat(2, 2).repeat(2, 3)),
    "bias": ("linear_optional_bias", [], [X, W, B], X @ W.T + B),
    "no bias": ("linear_optional_bias", ["--input-value", "arg2=none"], [X, W], X @ W.T),
    "loop": ("loop_over_sizes", [], [BLOCK], BLOCK.reshape(2, 60).clip(0)),
}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", STRAIGHT)
def test_no_control_flow_is_left(name, target, cli):
    file, flags, inputs, want = STRAIGHT[name]
    text, _ = lowered(cli, FILES / f"{file}.mlir", target, *flags, "--no-fallback")
    assert not re.search(r"scf\.|torch\.prim", text)
    assert_same(run(text, target, [inputs])[0], [want])


def data_dependent(x, flag, n):
    a = np.tanh(x @ x) if flag else 1 / (1 + np.exp(-(x @ x)))
    state = a * a[n] if n < 4 else a
    for _ in range(n):
        state = np.tanh(state @ x + np.float32(n))
    return (state * np.float32(n)).clip(0)


def assert_is_data_dependent(text, target):
    choices = itertools.product((True, False), (0, 1, 3, 6))
    feeds = [(floats(4, 4) / 4, np.array(flag), np.array(n)) for flag, n in choices]
    for feed, got in zip(feeds, run(text, target, feeds)):
        assert_same(got, [data_dependent(*feed)])


def with_a_check():
    """Only a host can make a run-time check."""
    check = """%is_count = torch.aten.ge.int %count, %zero : !torch.int, !torch.int -> !torch.bool
      torch.runtime.assert %is_count, "n must not be negative"
      return"""
    Path("in.mlir").write_text((FILES / "data_dependent.mlir").read_text().replace("return", check))
    return "in.mlir"


@pytest.mark.parametrize(("target", "product"), [("tosa", "tosa.matmul"), ("stablehlo", "stablehlo.dot")])
def test_a_host_keeps_what_cannot_be_flattened(target, product, cli):
    text, report = lowered(cli, with_a_check(), target)
    host, *segments = text.split("func.func ")[1:]
    assert (host.count("scf.if"), host.count("scf.for"), "matmul" in host) == (1, 1, False)
    assert f"{target}.select" in segments[0]
    assert "".join(segments).count(product) == 2
    for segment in segments:
        assert re.fullmatch(
            r"private @[\w.]+\((%arg\d: tensor<\w+>(, )?)+\) -> tensor<\w+> \{", segment.split("\n")[0]
        )
    reasons = {segment["name"]: segment["reason"] for segment in report["segments"]}
    assert "not safe for every input" in reasons["prim.If 'line 20'"]
    assert "trip count is unknown" in reasons["prim.Loop 'line 27'"]
    assert_is_data_dependent(text, target)


@pytest.mark.parametrize("target", ["tosa", "stablehlo"])
def test_run_time_scalars_need_no_host(target, cli):
    text, _ = lowered(cli, FILES / "data_dependent.mlir", target, "--no-fallback")
    assert not re.search(r"(scf|linalg|arith|tensor)\.", text)
    assert_is_data_dependent(text, target)


def test_small_segments_stay_in_the_host(cli):
    text, report = lowered(cli, FILES / "data_dependent.mlir", "stablehlo", "--min-segment-size", "3")
    assert text.count("func.func private") == 1
    assert any("--min-segment-size" in (segment["reason"] or "") for segment in report["segments"])


def test_a_fallback_can_be_an_error(cli):
    done = cli(with_a_check(), "--to", "tosa", "--no-fallback", "-o", "out.mlir")
    assert done.returncode == 1
    assert "cannot go to tosa" in done.stderr
    assert not Path("out.mlir").exists()


def test_an_op_that_the_target_rejects_falls_back_alone(cli, save):
    model = save("m (float[4] x) => (float[4] y) {a = Tanh(x) b = Atanh(a) c = Asin(a) y = Add(b, c)}")
    text, report = lowered(cli, model, "tosa", "--check")
    assert {segment["target"] for segment in report["segments"]} == {"tosa", "linalg"}
    assert "tosa.tanh" in text


@pytest.mark.parametrize("target", ["torch", *TARGETS])
def test_onnx_input_reaches_every_target(target, cli, save):
    text, _ = lowered(cli, save(PLAIN_IF), target, "--check")
    assert "torch.operator" not in text


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", ["loop_scan_output_early_exit", "scan_reverse_input"])
def test_onnx_loops_reach_every_target(name, target, cli):
    text, _ = lowered(cli, FILES.with_name("cases") / f"{name}.onnxtxt", target, "--check")
    assert "torch." not in text.replace("torch.onnx_meta", "")


def test_a_stock_failure_names_the_node(cli, save):
    done = cli(
        save(
            "m (float[2] x) => (float[2] y) {inner = Unheard(x) y = Neg(x)}".replace(
                "Neg(x)", "Add(x, inner)"
            )
        ),
        "--to",
        "torch",
    )
    assert done.returncode == 1
    assert re.search(r"at node '(inner|y)': .*onnx\.(Unheard|Add)", done.stderr)


def test_list_appends_in_a_loop_are_evaluated(cli):
    Path("in.mlir").write_text("""
    func.func @main(%x: !torch.vtensor<[2,3],f32>) -> !torch.vtensor {
      %true = torch.constant.bool true
      %one = torch.constant.int 1
      %rank = torch.aten.dim %x : !torch.vtensor<[2,3],f32> -> !torch.int
      %sizes = torch.prim.ListConstruct : () -> !torch.list<int>
      torch.prim.Loop %rank, %true, init() {
      ^bb0(%i: !torch.int):
        %axis = torch.aten.sub.int %one, %i : !torch.int, !torch.int -> !torch.int
        %size = torch.aten.size.int %x, %axis : !torch.vtensor<[2,3],f32>, !torch.int -> !torch.int
        %same = torch.aten.append.t %sizes, %size : !torch.list<int>, !torch.int -> !torch.list<int>
        torch.prim.Loop.condition %true, iter()
      } : (!torch.int, !torch.bool) -> ()
      %y = torch.aten.view %x, %sizes : !torch.vtensor<[2,3],f32>, !torch.list<int> -> !torch.vtensor
      return %y : !torch.vtensor
    }""")
    text, _ = lowered(cli, "in.mlir", "stablehlo", "--no-fallback")
    assert_same(run(text, "stablehlo", [[floats(2, 3)]])[0], [floats(2, 3).reshape(3, 2)])


@pytest.mark.parametrize("target", TARGETS)
def test_in_place_ops_and_raises_survive_lowering(target, cli):
    Path("in.mlir").write_text(f"""
    func.func @main(%v: {VECTOR}, %count: !torch.vtensor<[],si64>) -> !torch.vtensor {{
      %true = torch.constant.bool true
      %zero = torch.constant.int 0
      %one = torch.constant.int 1
      %n = torch.aten.Int.Tensor %count : !torch.vtensor<[],si64> -> !torch.int
      %negative = torch.aten.lt.int %n, %zero : !torch.int, !torch.int -> !torch.bool
      torch.prim.If %negative -> () {{
        %message = torch.constant.str "count must not be negative"
        %none = torch.constant.none
        torch.prim.RaiseException %message, %none : !torch.str, !torch.none
        torch.prim.If.yield
      }} else {{
        torch.prim.If.yield
      }}
      %erased = torch.tensor_static_info_cast %v : {VECTOR} to !torch.vtensor
      %x = torch.copy.to_tensor %erased : !torch.tensor
      torch.prim.Loop %n, %true, init() {{
      ^bb0(%i: !torch.int):
        %later = torch.aten.gt.int %i, %zero : !torch.int, !torch.int -> !torch.bool
        torch.prim.If %later -> () {{
          %same = torch.aten.add_.Scalar %x, %i, %one : !torch.tensor, !torch.int, !torch.int -> !torch.tensor
          torch.prim.If.yield
        }} else {{
          torch.prim.If.yield
        }}
        torch.prim.Loop.condition %true, iter()
      }} : (!torch.int, !torch.bool) -> ()
      %y = torch.copy.to_vtensor %x : !torch.vtensor
      return %y : !torch.vtensor
    }}""")
    text, _ = lowered(cli, "in.mlir", target)
    refused, *results = run(text, target, [[floats(2), np.array(n)] for n in (-1, 0, 1, 4)])
    assert "count must not be negative" in refused
    for n, got in zip((0, 1, 4), results):
        assert_same(got, [floats(2) + sum(range(n))])


def test_an_assumed_shape_decides_a_rank_test(cli):
    typed = "!torch.vtensor<[1,2,4,4],f32>"
    source = (FILES / "interpolate_by_rank.mlir").read_text().replace(typed, "!torch.vtensor<*,f32>")
    Path("in.mlir").write_text(source)
    assert "--input-shape" in cli("in.mlir").stderr
    text, _ = lowered(cli, "in.mlir", "linalg", "--input-shape", "arg0=1x2x4x4")
    assert_same(run(text, "linalg", [[IMAGE]])[0], [STRAIGHT["interpolate"][3]])
