"""The guards that read PyTorch's internals fail loudly when those change."""

import re
import runpy

import pytest
import torch
from edge_values import exported

from support.running import floats
from torch_mlir_fixup.errors import UpstreamChanged
from torch_mlir_fixup.frontends.pytorch import exported as exported_module
from torch_mlir_fixup.frontends.pytorch import lost_writes, script_graphs, script_probe
from torch_mlir_fixup.frontends.pytorch.archive import Kind
from torch_mlir_fixup.frontends.pytorch.messages import Request
from torch_mlir_fixup.frontends.pytorch.scripted import ScriptedProgram
from torch_mlir_fixup.frontends.pytorch.translations import torch_export, torchscript


@pytest.mark.parametrize(
    ("module", "name", "blind"),
    [(lost_writes, "written_inputs", lambda node: []), (script_graphs, "_SAVED_FILE", re.compile("Other"))],
)
def test_a_graph_that_reads_differently(module, name, blind, monkeypatch):
    monkeypatch.setattr(module, name, blind)
    with pytest.raises(UpstreamChanged):
        script_probe.probe_guards.__wrapped__()


def test_an_op_that_has_another_name(monkeypatch):
    monkeypatch.setattr(torchscript, "_TRANSLATIONS", {"aten::renamed": None})
    with pytest.raises(UpstreamChanged, match="aten::renamed"):
        torchscript.register.__wrapped__()
    monkeypatch.setattr(torch_export, "_TRANSLATIONS", {"any.renamed": None})
    with pytest.raises(UpstreamChanged, match=r"any\.renamed"):
        torch_export.table()


def test_an_output_of_an_unknown_kind(monkeypatch, tmp_path):
    monkeypatch.setattr(exported_module, "_NO_STATE", ())
    with pytest.raises(UpstreamChanged, match="USER_OUTPUT"):
        exported(["x + 1"], tmp_path).review()


MODEL = """
import torch

def forward(x):
    assert x.sum() < 100
    return torch.nn.functional.dropout(x, float(x[0].abs().sigmoid()), False)
"""


def test_only_pytorchs_own_assertions_get_no_note(tmp_path):
    (path := tmp_path / "torch" / "nn" / "mine.py").parent.mkdir(parents=True)
    path.write_text(MODEL)
    torch.jit.script(runpy.run_path(str(path), run_name="mine")["forward"]).save(str(tmp_path / "model.pt"))
    [note] = ScriptedProgram(Request(tmp_path / "model.pt", Kind.TORCHSCRIPT, {"x": floats(2)}, {})).review()
    assert "drops the raise or assert in mine.py, line 5" in note
