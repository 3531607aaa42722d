"""Notes on each node where it stood in the original model, before any pass moves it."""

from __future__ import annotations

from torch_mlir_fixup.ir.control import IFS, LOOPS, branch, branch_name
from torch_mlir_fixup.ir.graph import Block


def note_provenance(block: Block, within: tuple[str, ...] = (), in_loop: bool = False) -> None:
    for node in block.nodes:
        node.within, node.after_control_flow = within, in_loop
        for value in node.operands:
            source = value and value.producer
            if source and (source.blocks or source.after_control_flow):
                node.after_control_flow = True
        if node.kind in IFS and len(node.blocks) == 2:
            for taken in (True, False):
                note_provenance(branch(node, taken), (*within, node.name, branch_name(taken)), in_loop)
        else:
            for inner in node.blocks:
                note_provenance(inner, (*within, node.name, "body"), in_loop or node.kind in LOOPS)
