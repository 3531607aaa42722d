"""The interface through which `lookahead.py` and `loops.py` call back into `walk.py`."""

from __future__ import annotations

from typing import Protocol

from torch_mlir_fixup.analysis.findings import Findings
from torch_mlir_fixup.analysis.scope import Place, Scope
from torch_mlir_fixup.facts.dims import Dim
from torch_mlir_fixup.facts.values import Fact
from torch_mlir_fixup.ir.graph import Block, Function, Value


class Walking(Protocol):
    function: Function
    findings: Findings
    decide: bool
    avoid_checks: bool
    steps_left: int

    def walk(self, block: Block, scope: Scope, outer: Place | None = None) -> list[Fact]: ...

    def step(self, place: Place, scope: Scope) -> None: ...

    def condition(self, value: Value, scope: Scope) -> Dim: ...
