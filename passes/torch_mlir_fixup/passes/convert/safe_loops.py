"""Rewrites a `torch.prim.Loop` that torch-mlir would miscompile. See `build/loop_forms.py`."""

from __future__ import annotations

from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.build.loop_forms import make_safe
from torch_mlir_fixup.ir.control import LoopView
from torch_mlir_fixup.ir.graph import Node, Value
from torch_mlir_fixup.passes.framework.unit import Declined, Unit


def run(unit: Unit) -> bool:
    def rewrite(node: Node, build: Builder) -> list[Value] | Declined:
        results = list(node.results)
        form = make_safe(LoopView(node), build)
        if not form:
            return Declined("it has a form that compiles correctly")
        unit.record(node, "rewritten", f"torch-mlir would miscompile it; it is now a plain {form} loop")
        build.nodes.append(node)
        return results

    return unit.rewrite(rewrite, "torch.prim.Loop")
