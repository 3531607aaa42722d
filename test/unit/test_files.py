"""Pipes, logs and modes."""

import os
import stat
import subprocess
from pathlib import Path

import onnx
import pytest

from support.models import PLAIN_IF
from support.running import BIN, fixup, floats, parse, to_mlir

TEXT = f'# A comment.\n<ir_version: 10, opset_import: ["": 17]> {PLAIN_IF}'


def content_of(format, cli, save):
    if format == "onnxtxt":
        return TEXT.encode()
    cli(save(PLAIN_IF), "-o", f"piped.{format}")
    return Path(f"piped.{format}").read_bytes()


@pytest.mark.parametrize("format", ["onnx", "onnxtxt", "mlir", "mlirbc"])
def test_a_model_through_a_pipe(format, cli, save):
    reader, writer = os.pipe()
    with open(writer, "wb") as file:
        file.write(content_of(format, cli, save))
    with open(reader, "rb"):
        done = cli(f"/dev/fd/{reader}")
    assert (done.returncode, done.stdout.count("= torch.prim.If ")) == (0, 1), done.stderr


@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_standard_input_is_read_once_even_for_a_comparison(name, tmp_path):
    done = fixup(name, "--check", "-o", tmp_path / "out.onnx", input=TEXT)
    assert (done.returncode, "largest difference 0" in done.stderr) == (0, True), done.stderr


def test_an_empty_pipe():
    assert "is empty" in fixup("-", input="").stderr


def test_external_data_of_a_redirected_file_is_in_the_current_folder(save, tmp_path):
    model = parse("m (float[300] x) => (float[300] y) {y = Add(x, w)}")
    model.graph.initializer.append(onnx.numpy_helper.from_array(floats(300), "w"))
    with save(model, save_as_external_data=True, location="w.bin").open("rb") as file:
        done = fixup("-", stdin=file, cwd=tmp_path)
    assert floats(300).tobytes().hex().upper() in done.stdout, done.stderr


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"])
def test_appending_to_a_log_keeps_its_lines(name, save, tmp_path):
    (log := tmp_path / "log").write_text("earlier\n")
    with log.open("ab") as file:
        subprocess.run([BIN / "torch-mlir-fixup", "-q", save(PLAIN_IF), "-o", name], stdout=file, check=True)
    assert log.read_text().split() == ["earlier", *to_mlir(parse(PLAIN_IF)).split()]


@pytest.mark.parametrize("name", ["out.mlir", "out.onnx"])
@pytest.mark.parametrize("mode", [0o600, 0o755])
def test_an_existing_output_keeps_its_mode(name, mode, cli, save):
    Path(name).touch()
    Path(name).chmod(mode)
    assert cli(save(PLAIN_IF), "-o", name).returncode == 0
    assert (stat.S_IMODE(Path(name).stat().st_mode), Path(name).stat().st_size > 0) == (mode, True)


def test_a_link_to_the_output_stays_a_link(cli, save):
    Path("real.mlir").write_text("older")
    Path("out.mlir").symlink_to("real.mlir")
    cli(save(PLAIN_IF), "-o", "out.mlir")
    assert (Path("out.mlir").is_symlink(), "func.func" in Path("real.mlir").read_text()) == (True, True)
