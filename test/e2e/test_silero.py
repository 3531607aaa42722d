"""A real model, which the set-up downloads."""

import json
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from support.downloads import SILERO_6, from_wheel
from support.running import assert_same, command, floats, lower, run_iree, run_ort, to_mlir

ROOT = Path(__file__).parents[2]
DEMO = ROOT / "examples/silero_demo.py"


@pytest.fixture(scope="module")
def silero(tmp_path_factory):
    path = tmp_path_factory.mktemp("silero") / "silero_vad.onnx"
    path.write_bytes(from_wheel(SILERO_6, "silero_vad/data/silero_vad.onnx"))
    return path


def test_the_demo(silero):
    done = command(Path(sys.executable).name, DEMO, silero.parent)
    assert done.stdout.count("IREE equals onnxruntime") == 2, done.stderr


def test_from_the_stock_importers_file(silero):
    repaired = to_mlir(command("torch-mlir-import-onnx", silero).stdout)
    feed = {"input": floats(2, 288), "state": floats(2, 2, 128), "sr": np.array(8000)}
    assert_same(run_iree(lower(repaired), [feed])[0], run_ort(onnx.load(silero), [feed])[0])


def test_one_sample_rate_leaves_no_if_and_half_the_weights(silero, cli):
    cli(silero, "--input-value", "sr=16000", "-o", "out.onnx")
    assert "If" not in {node.op_type for node in onnx.load("out.onnx").graph.node}
    assert Path("out.onnx").stat().st_size < 0.6 * silero.stat().st_size


def test_all_of_it_goes_to_stablehlo(silero, cli):
    flags = "--to stablehlo --input-shape input=1,576 --input-shape state=2,1,128 --input-value sr=16000"
    assert cli(silero, *flags.split(), "--check", "--report", "report.json", "-o", "out.mlir").returncode == 0
    assert [segment["target"] for segment in json.loads(Path("report.json").read_text())["segments"]] == [
        "stablehlo"
    ]
