import gc
import os
import subprocess

import onnx
import pytest

from support.running import parse
from torch_mlir_fixup.tools.fixup import main


def pytest_configure():
    # `make test` makes the heap catch stale handles in this process. That would only slow its children down.
    if "PYTEST_XDIST_WORKER" in os.environ:
        for name in ("MALLOC_PERTURB_", "GLIBC_TUNABLES"):
            os.environ.pop(name, None)


def pytest_collection_finish():
    # The libraries and the collected tests live to the end, so no search for garbage need visit them.
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True)
def cache(monkeypatch, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("TORCH_MLIR_FIXUP_CACHE", str(folder))
    return folder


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
