"""Rewrites a `torch.prim.Loop` that torch-mlir would miscompile. See `loop_forms.py`."""

from __future__ import annotations

from dataclasses import dataclass

from torch_mlir_fixup.analysis.builder import Builder
from torch_mlir_fixup.ir.control import LoopView
from torch_mlir_fixup.ir.graph import Node
from torch_mlir_fixup.passes.base import Pass, Unit
from torch_mlir_fixup.passes.loop_forms import make_safe


@dataclass(frozen=True)
class SafeLoops(Pass):
    """Give each `torch.prim.Loop` a form that compiles correctly. Declines those that have one."""

    flag = "fixup-safe-loops"

    def apply(self, unit: Unit) -> bool:
        def rewrite(node: Node, build: Builder) -> None:
            if form := make_safe(LoopView(node), build):
                unit.record(
                    node, "rewritten", f"torch-mlir would miscompile it; it is now a plain {form} loop"
                )

        unit.rewrite(rewrite, "torch.prim.Loop")
        return False
