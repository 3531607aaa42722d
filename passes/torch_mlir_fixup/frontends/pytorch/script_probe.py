"""Shows that the guards still read this PyTorch's graphs, on programs whose faults are known."""

from __future__ import annotations

import io
from functools import cache

import torch

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.frontends.pytorch.internals import expect
from torch_mlir_fixup.frontends.pytorch.lost_writes import refuse_lost_writes
from torch_mlir_fixup.frontends.pytorch.script_graphs import ScriptGraph

_LOSES_A_WRITE = """
def forward(self, x):
    y = x * 2
    for _ in range(x.size(0)):
        if x.sum() > 0:
            y.t().add_(1)
    return y
"""
_KEEPS_STATE = """
def forward(self, x):
    self.training = bool(x.sum() > 0)
    return x
"""
_ASSERTS = """
def forward(self, x):
    assert x.sum() > 0
    return x
"""


@cache
def probe_guards() -> None:
    expect(_is_refused(_LOSES_A_WRITE), "shows the writes and views of a TorchScript graph")
    expect(_is_refused(_KEEPS_STATE), "shows where a TorchScript graph sets an attribute")
    expect(_graph(_ASSERTS).raises(), "shows the assertions of a TorchScript graph")


def _is_refused(source: str) -> bool:
    graph = _graph(source)
    try:
        refuse_lost_writes(graph)
    except FixupError:
        return True
    return False


def _graph(source: str) -> ScriptGraph:
    class Probe(torch.jit.ScriptModule):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.define(source)

    torch.jit.save(Probe(), file := io.BytesIO())
    file.seek(0)
    return ScriptGraph(torch.jit.load(file))
