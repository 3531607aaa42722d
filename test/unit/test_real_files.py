"""Models as exporters write them, and files as people save them."""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest

from support.models import CHECKED, PLAIN_IF, if_, tanh_or_neg
from support.running import assert_same, command, floats, lower, parse, run_ort, to_mlir, to_onnx
from torch_mlir_fixup.onnx_io import exporter

HEADER = '<ir_version: 10, opset_import: ["": 17]>\n'


def with_weights():
    model = parse(
        f"m (bool c, float[300] x) => (float[300] y) {{{if_('y', 'c', 'y_a = Add(x, w)', 'y_b = Neg(x)')}}}"
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(floats(300), "w"))
    return model


def assert_onnx_output_equal(model, **inputs):
    feeds = [{"c": np.array(flag), **inputs} for flag in (True, False)]
    onnx.checker.check_model(repaired := to_onnx(model), full_check=True)
    for got, want in zip(run_ort(repaired, feeds), run_ort(model, feeds)):
        assert_same(got, want)


def test_external_data_in_a_read_only_folder(cli, save, tmp_path):
    inline = cli(save(with_weights())).stdout
    (folder := tmp_path / 'it\'s "my" modèle').mkdir()
    path = save(with_weights(), f"{folder.name}/M.ONNX", save_as_external_data=True, location="w.bin")
    folder.chmod(0o555)
    assert cli(path).stdout == inline
    assert cli(path, "--check").returncode == 0
    assert sorted(os.listdir(folder)) == ["M.ONNX", "w.bin"]


def test_weights_past_the_protobuf_limit_go_beside_the_output(cli, save, monkeypatch):
    monkeypatch.setattr(exporter, "MAX_INLINE_BYTES", 1000)
    assert cli(save(with_weights()), "-o", "out.onnx", "--check").returncode == 0
    assert Path("out.onnx.data").read_bytes() == floats(300).tobytes()
    onnx.checker.check_model("out.onnx", full_check=True)


def test_onnx_output_keeps_names_and_metadata():
    model = parse(CHECKED)
    model.doc_string, model.producer_name, model.graph.node[-1].name = "about", "exporter", "the relu"
    onnx.helper.set_model_props(model, {"licence": "MIT"})
    repaired = to_onnx(model)
    assert (repaired.doc_string, repaired.producer_name) == ("about", "exporter")
    assert repaired.metadata_props == model.metadata_props
    assert (repaired.graph.input, repaired.graph.output) == (model.graph.input, model.graph.output)
    assert "the relu" in [node.name for node in repaired.graph.node]
    typed = {info.name for info in repaired.graph.value_info if info.type.tensor_type.HasField("shape")}
    assert {name for node in repaired.graph.node for name in node.output} - typed == {"y"}


def test_a_check_becomes_an_onnx_op_that_fails():
    arms = if_("r", "c", "r_a = Neg(x)", "r_b = Transpose <perm = [1, 0]> (x)")
    repaired = to_onnx(parse(f"m (bool c, float[2] x) => (float[2] y) {{{arms} y = Abs(r)}}"))
    assert (
        "If 'r': condition 'c' must be true" in run_ort(repaired, [{"c": np.array(False), "x": floats(2)}])[0]
    )


def test_model_local_functions():
    header = '<ir_version: 10, opset_import: ["": 17, "local": 1]>'
    function = f'<domain: "local", opset_import: ["": 17]> pick (c, x) => (y) {{{tanh_or_neg()}}}'
    model = parse(
        f"{header} m (bool c, float[2] x) => (float[2] y) "
        f"{{a = local.pick(c, x) y = local.pick(c, a)}} {function}"
    )
    assert_onnx_output_equal(model, x=floats(2))
    assert lower(to_mlir(model, skip=["fence-joins"])).count("torch.prim.If ") == 2


@pytest.mark.parametrize("opset", range(7, onnx.defs.onnx_opset_version() + 1))
def test_every_opset(opset):
    def with_axes(op, source):
        return f"{op} <axes = [0]> ({source})" if opset < 13 else f"{op}({source}, zero)"

    arms = if_(
        "y",
        "c",
        f"u = {with_axes('Unsqueeze', 'x')} s = Softmax <axis = 1> (u) y_a = {with_axes('Squeeze', 's')}",
        "y_b = Neg(x)",
    )
    model = parse(f"m (bool c, float[2,3] x) => (float[2,3] y) <int64[1] zero = {{0}}> {{{arms}}}", opset)
    assert "torch.operator" not in lower(to_mlir(model))
    if opset <= 25:
        assert_onnx_output_equal(model, x=floats(2, 3))


@pytest.mark.parametrize(("name", "dtype"), [("float16", "f16"), ("bfloat16", "bf16")])
def test_half_precision_constants_that_are_not_raw_data(name, dtype, cli, save):
    arms = if_("y", "c", "y_a = Add(x, k)", "y_b = Identity(x)")
    model = parse(f"m (bool c, {name}[2] x) => ({name}[2] y) {{{arms}}}")
    model.graph.initializer.append(
        onnx.helper.make_tensor("k", getattr(onnx.TensorProto, name.upper()), [2], [1.5, -2])
    )
    cli(save(model), "--input-value", "c=true", "-o", "out.mlir")
    assert f"<[2],{dtype}>" in lower(Path("out.mlir").read_text())
    cli("out.mlir", "-o", "out.onnx")
    graph = onnx.load("out.onnx").graph
    [stored] = [
        *graph.initializer,
        *(node.attribute[0].t for node in graph.node if node.op_type == "Constant"),
    ]
    assert onnx.numpy_helper.to_array(stored).tolist() == [1.5, -2]


def test_a_quantised_model(cli, save):
    arms = if_(
        "y", "c", "q = QuantizeLinear(x, scale, zero) y_a = DequantizeLinear(q, scale, zero)", "y_b = Neg(x)"
    )
    path = save(
        f"m (bool c, float[4] x) => (float[4] y) <float scale = {{0.125}}, int8 zero = {{3}}> {{{arms}}}"
    )
    assert [cli(path, "--check", "-o", f"out.{suffix}").returncode for suffix in ("onnx", "mlir")] == [0, 0]


def test_an_op_of_another_domain_keeps_its_declared_type():
    header = '<ir_version: 10, opset_import: ["": 17, "com.microsoft": 1]>'
    model = parse(
        f"{header} m (bool c, float[2] x) => (float[2] y) <float[2] g>"
        f"{{g = com.microsoft.Gelu(x) {tanh_or_neg(source='g')}}}"
    )
    assert_onnx_output_equal(model, x=floats(2))
    assert (
        '"onnx.Gelu@com.microsoft"(%arg1) {fixup.domain = "com.microsoft"} '
        ": (!torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32>" in to_mlir(model, skip=["bias-gelu"])
    )


def test_an_initializer_that_is_an_input_becomes_a_constant(cli, save):
    done = cli(save("m (float[2] x, float[2] w = {1, 2}) => (float[2] y) {y = Add(x, w)}"))
    assert "%arg1" not in done.stdout
    assert "1 inputs have initializers" in done.stderr


def test_the_stock_importers_output_with_elided_weights(cli, save):
    command("torch-mlir-import-onnx", save(with_weights()), "-o", "stock.mlir")
    command("torch-mlir-opt", "stock.mlir", "--mlir-elide-resource-strings-if-larger=8", "-o", "elided.mlir")
    assert "torch.prim.If" in cli("elided.mlir").stdout
    assert cli("stock.mlir", "-o", "whole.onnx").returncode == 0
    assert onnx.load("whole.onnx").graph.initializer[0].raw_data == floats(300).tobytes()
    assert "elided" in cli("elided.mlir", "-o", "out.onnx").stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("suffix", ["onnxtxt", "mlir"])
def test_text_saved_on_windows(suffix, encoding, cli):
    text = HEADER + PLAIN_IF if suffix == "onnxtxt" else to_mlir(parse(PLAIN_IF))
    Path(f"clean.{suffix}").write_text(text)
    Path(f"windows.{suffix}").write_text(text, encoding, newline="\r\n")
    assert cli(f"windows.{suffix}").stdout == cli(f"clean.{suffix}").stdout != ""


def test_a_node_name_stays_text(cli, save):
    model = parse(CHECKED)
    model.graph.node[2].name = name = 'wenn "größer" \\ [red]\x1b[2J\n{{x}}'
    done = cli(save(model), "-o", "out.mlir", "--report", "report.json")
    assert 'wenn "größer" \\ [red]\\x1b[2J\\n{{x}}' in done.stderr
    assert cli("out.mlir", "-o", "out.onnx").returncode == 0
    assert any(name in node.name for node in onnx.load("out.onnx").graph.node)


def test_the_flags_of_the_stock_importer(cli, save):
    flags = "--no-verify --data-prop --keep-temps --temp-dir . --data-dir . --opset-version 18 --clear-domain"
    done = cli(
        save("m (float[2] x) => (float[2] y) {y = HardSwish(x)}"),
        *flags.split(),
        "--disable-function-expansion-allowlist",
    )
    assert "opset_version = 18" in done.stdout
    assert "HardSwish" not in done.stdout
