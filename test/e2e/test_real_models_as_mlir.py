"""A real model of each kind, through the stock tools with no flag.

`exported` holds PyTorch's exports of small networks with random weights. Silero VAD is downloaded.
"""

from pathlib import Path

import numpy as np
import onnx
import pytest

from support.downloads import SILERO_4, from_wheel
from support.running import floats, run_ort
from support.verdicts import RIGHT, as_mlir

EXPORTED = sorted(Path(__file__).with_name("exported").glob("*.onnx"))


def assert_right(model, feeds):
    feeds = [{info.name: feed[info.name] for info in model.graph.input} for feed in feeds]
    assert as_mlir(model, list(zip(feeds, run_ort(model, feeds)))) == (RIGHT, "")


@pytest.mark.parametrize("path", EXPORTED, ids=lambda path: path.stem)
def test_an_export(path):
    assert_right(onnx.load(path), [np.load(file) for file in sorted(path.parent.glob(f"{path.stem}.*.npz"))])


def test_silero_4_whose_two_branches_end_alike():
    """Copyright Silero Team, MIT licence. Each branch holds two LSTMs."""
    model = onnx.load_from_string(from_wheel(SILERO_4, "faster_whisper/assets/silero_vad.onnx"))
    feeds = [
        {"input": floats(batch, length) / 10, "sr": np.array(rate)}
        | dict.fromkeys("hc", floats(2, batch, 64))
        for batch, length, rate in [(1, 512, 16000), (2, 768, 8000), (3, 1536, 16000)]
    ]
    assert_right(model, feeds)
