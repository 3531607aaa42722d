"""The writes that are refused are those that PyTorch's exporter gets wrong."""

import numpy as np
import onnx
import pytest
import torch
from random_writes import source, verdict
from writing_programs import KEPT, LOST

from support.running import floats, run_ort
from torch_mlir_fixup.errors import Refusal
from torch_mlir_fixup.frontends.pytorch.archive import Kind
from torch_mlir_fixup.frontends.pytorch.messages import Request
from torch_mlir_fixup.frontends.pytorch.scripted import ScriptedProgram

X = floats(3, 4)
FEEDS = [{"x": x} for x in (X, abs(X), -abs(X))]


def loaded(function, folder):
    torch.jit.script(function).save(str(folder / "model.pt"))
    return ScriptedProgram(Request(folder / "model.pt", Kind.TORCHSCRIPT, {"x": X}, {"x": (None, 4)}))


def export_is_right(program, folder):
    program.export(folder / "model.onnx", ["y"])
    results = run_ort(onnx.load(folder / "model.onnx"), FEEDS)
    pairs = [(got, program.run(feed)[0]) for feed, [got] in zip(FEEDS, results)]
    return all(got.shape == want.shape and np.allclose(got, want, atol=1e-5) for got, want in pairs)


@pytest.mark.parametrize("function", KEPT, ids=lambda function: function.__name__)
def test_a_write_that_survives_is_accepted(function, tmp_path):
    program = loaded(function, tmp_path)
    assert program.review() == []
    assert export_is_right(program, tmp_path)


@pytest.mark.parametrize("function", LOST, ids=lambda function: function.__name__)
def test_a_write_that_is_lost_is_refused(function, tmp_path):
    program = loaded(function, tmp_path)
    with pytest.raises(
        Refusal, match=r"PyTorch's exporter would lose the write of aten::\w+ in writing_prog"
    ):
        program.review()
    assert not export_is_right(program, tmp_path)


def test_random_programs_are_right_or_refused(tmp_path):
    verdicts = {seed: verdict(source(seed), tmp_path) for seed in range(60)}
    assert [source(seed) for seed, found in verdicts.items() if found == "wrong"] == []
    assert list(verdicts.values()).count("right") > 30
