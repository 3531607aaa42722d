"""One clear message, a non-zero status, and nothing written."""

import os
import signal
import subprocess
import zipfile
from pathlib import Path

import onnx
import pytest

from support.models import PLAIN_IF, UNREPAIRABLE, if_, tanh_or_neg
from support.running import BIN, fixup, floats, parse
from torch_mlir_fixup.compiler import steps


def assert_refused(done, message):
    assert (done.returncode, done.stdout, done.stderr.count("error:")) == (1, "", 1), done.stderr
    assert message in done.stderr
    assert not [path for path in Path().iterdir() if path.name.startswith(("out.", "."))]


def nested(depth):
    code = "y0 = Neg(x)"
    for level in range(depth):
        other = "else_branch = e () => (z) {z = Abs(x)}"
        code = f"y{level + 1} = If(c) <then_branch = t () => (y{level}) {{{code}}}, {other}>"
    return (
        f'<ir_version: 10, opset_import: ["": 17]> m (bool c, float[2] x) => (float[2] y{depth}) {{{code}}}'
    )


WHOLE = parse(PLAIN_IF).SerializeToString()
FILES = {
    "empty.onnx": (b"", "is empty"),
    "truncated.onnx": (WHOLE[: len(WHOLE) // 2], "truncated"),
    "pointer.onnx": (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "git lfs pull"),
    "legacy.pt": (b"\x80\x02\x8a\x0al\xfc", "PyTorch checkpoint"),
    "prose.onnxtxt": (b"not a model", "not valid ONNX text"),
    "prose.mlir": (b"not a module", "not valid MLIR: line 1"),
    "comments.mlir": (b"// nothing\n", "holds no function"),
    "truncated.mlirbc": (b"ML\xefR\x0d", "not valid MLIR"),
    "deep.mlir": (b"module {" * 100_000, "nested more than 64 levels"),
    "deep.onnxtxt": (nested(600).encode(), "recursion depth"),
    "fairly_deep.onnxtxt": (nested(70).encode(), "nested more than"),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_that_is_no_model(name, cli):
    content, message = FILES[name]
    Path(name).write_bytes(content)
    assert_refused(cli(name, "-o", "out.mlir"), message)


def test_a_checkpoint_a_folder_and_a_missing_file(cli):
    with zipfile.ZipFile("weights.onnx", "w") as archive:
        archive.writestr("data.pkl", "")
    assert_refused(cli("weights.onnx"), "a zip archive")
    assert_refused(cli("."), "Is a directory")
    assert_refused(cli("missing.onnx"), "No such file")


TWO_RESULTS = (
    "y = If(c) <then_branch = t () => (a, b) {a = Neg(x) b = Abs(x)}, else_branch = e () => (d) {d = Neg(x)}>"
)
GRAPHS = {
    "the graph has a cycle": "a = Neg(y) y = Neg(a)",
    "reads 'ghost', which nothing defines": "y = Neg(ghost)",
    "the element types must be the same": if_("y", "c", "y_a = Neg(x)", "y_b = Cast <to = 7> (x)"),
    "its branches yield 2 and 1 values": TWO_RESULTS,
    "a then branch and an else branch": "y = If(c) <then_branch = t () => (a) {a = Neg(x)}>",
    "fails for every input": f"{tanh_or_neg('r')} y = Transpose <perm = [1, 0]> (r)",
}


@pytest.mark.parametrize("message", GRAPHS)
def test_a_malformed_graph(message, cli, save):
    assert_refused(
        cli(save(f"m (bool c, float[2] x) => (float[2] y) {{{GRAPHS[message]}}}"), "-o", "out.mlir"), message
    )


@pytest.mark.parametrize(
    ("location", "message"),
    [
        ("../w.bin", "outside the model's folder"),
        ("link.bin", "outside the model's folder"),
        ("gone.bin", "gone.bin is missing"),
        ("short.bin", "is truncated"),
    ],
)
def test_bad_external_data(location, message, cli):
    Path("inner").mkdir()
    Path("w.bin").write_bytes(floats(4).tobytes())
    Path("inner/link.bin").symlink_to("../w.bin")
    Path("inner/short.bin").write_bytes(b"1234")
    model = parse("m () => (float[4] y) {y = Neg(w)}")
    weights = model.graph.initializer.add(name="w", data_type=1, dims=[4], data_location=1)
    weights.external_data.add(key="location", value=location)
    Path("inner/m.onnx").write_bytes(model.SerializeToString())
    assert_refused(cli("inner/m.onnx", "-o", "out.mlir"), message)


def test_huge_constants_and_trip_counts_are_never_computed(cli, save):
    text = """m (bool c) => (float y)
        <int64[2] s = {1000000, 1000000}, int64 n = {1000000000000000000}, float zero = {0}> {
        big = ConstantOfShape(s) total = ReduceSum <keepdims = 0> (big)
        y = Loop(n, "", zero) <body = b (int64 i, bool go, float v) => (bool on, float w)
            {on = Identity(go) w = Add(v, total)}> }"""
    output = cli(save(text)).stdout
    assert "<[1000000,1000000],f32>" in output
    assert "torch.constant.int 1000000000000000000" in output


def test_a_bad_output_path(cli, save):
    assert_refused(cli(save(PLAIN_IF), "-q", "-o", "no/such/folder.mlir"), "cannot write")
    assert_refused(cli("model.onnx", "-q", "-o", "out.mlir", "--report", "no/report.json"), "cannot write")


@pytest.mark.parametrize("suffix", ["onnx", "mlir", "mlirbc"])
def test_the_output_may_be_the_input(suffix, cli, save):
    model = parse("m (float[300] x) => (float[300] y) {y = Add(x, w)}")
    model.graph.initializer.append(onnx.numpy_helper.from_array(floats(300), "w"))
    cli(save(model), "-o", path := f"same.{suffix}")
    assert cli(path, "-o", path).returncode == 0
    assert floats(300).tobytes().hex().upper() in cli(path).stdout


def test_a_refusal_leaves_an_older_output_whole(cli, save):
    Path("out.mlir").write_text("older")
    assert cli(save(UNREPAIRABLE), "-o", "out.mlir").returncode == 1
    assert Path("out.mlir").read_text() == "older"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_write_leaves_nothing(number, cli, save, monkeypatch):
    class Interrupting:
        def get_asm(self, **options):
            os.kill(os.getpid(), number)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    monkeypatch.setattr(steps, "_to_mlir", lambda *_, **__: type("Module", (), {"operation": Interrupting()}))
    assert cli(save(PLAIN_IF), "-o", "out.mlir").returncode == 130
    assert os.listdir() == ["model.onnx"]


def test_the_real_process_prints_no_traceback(save, tmp_path):
    done = fixup(save(UNREPAIRABLE))
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    with subprocess.Popen(
        [BIN / "torch-mlir-fixup", "-q", save(PLAIN_IF)], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as child:
        child.stdout.close()
        assert child.stderr.read() == b""
