import subprocess

import onnx
import pytest

from support.running import parse
from torch_mlir_fixup.tools.fixup import main


@pytest.fixture
def cli(capfd, monkeypatch, tmp_path):
    """`torch-mlir-fixup` in this process and in a fresh folder. An internal error is raised, not printed."""
    monkeypatch.setenv("TORCH_MLIR_FIXUP_DEBUG", "1")
    monkeypatch.chdir(tmp_path)

    def run(*args):
        status = main(list(map(str, args)))
        return subprocess.CompletedProcess(args, status, *capfd.readouterr())

    return run


@pytest.fixture
def save(tmp_path):
    """Writes a model, given as a `ModelProto` or as text, and returns its path."""

    def write(model, name="model.onnx", **options):
        onnx.save(parse(model) if isinstance(model, str) else model, tmp_path / name, "protobuf", **options)
        return tmp_path / name

    return write
