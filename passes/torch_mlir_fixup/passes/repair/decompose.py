"""Replaces each op that a decomposition takes. What it makes is offered to the others at once."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from torch_mlir_fixup.build.tracing import DeclinedError, Surroundings
from torch_mlir_fixup.decompositions.framework.expanding import Expansion, expand
from torch_mlir_fixup.decompositions.framework.registry import Decomposition
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.ir.applied import DECOMPOSE, has_run, mark
from torch_mlir_fixup.ir.edits import rewrite
from torch_mlir_fixup.ir.graph import Block, Node, Value
from torch_mlir_fixup.limits import MAX_DECOMPOSITION_DEPTH
from torch_mlir_fixup.passes.framework.unit import Unit


def run(unit: Unit) -> bool:
    return rewrite(unit.function.body, _Decomposer(unit).replace)


class _Decomposer:
    def __init__(self, unit: Unit) -> None:
        self._unit, self._opset = unit, unit.function.opset
        self._around = Surroundings(unit.function.body, unit.findings, unit.options.strict)

    @cached_property
    def _used(self) -> set[Value]:
        body = self._unit.function.body
        return {*body.outputs, *(value for node in body.nodes for value in node.reads())}

    def replace(self, node: Node, before: list[Node]) -> Sequence[Value] | None:
        function, candidates = self._unit.function, self._unit.library.candidates(node, self._opset)
        if not candidates:
            return None
        # Within one run, `made_by` tells more than the mark does.
        is_final = has_run(DECOMPOSE, function) or (has_run(DECOMPOSE, node) and not node.made_by)
        for decomposition in candidates:
            if has_run(decomposition.name, function) or node.made_by[-1:] == (decomposition,):
                continue
            if is_final and decomposition.is_built_in:
                continue
            try:
                expansion = expand(decomposition, node, self._opset, self._around)
                self._require_used_results(node, decomposition, expansion)
            except DeclinedError as declined:
                self._unit.note_decline(node, decomposition.name, str(declined))
            else:
                return self._accept(node, decomposition, expansion, before)
        return None

    def _require_used_results(self, node: Node, decomposition: Decomposition, expansion: Expansion) -> None:
        for index, (old, new) in enumerate(zip(node.results, expansion.results)):
            if new is None and (node.made_by or old in self._used):
                raise DeclinedError(f"'{decomposition.name}' does not give result {index}")

    def _accept(
        self, node: Node, decomposition: Decomposition, expansion: Expansion, before: list[Node]
    ) -> list[Value]:
        if len(node.made_by) > MAX_DECOMPOSITION_DEPTH:
            raise FixupError(
                f"decomposing {node.label} does not end: '{decomposition.name}' leads back to it"
            )
        for condition, requirement in expansion.checks:
            self._unit.record_check(node, condition, requirement)
        self._unit.record(node, "decomposed", decomposition.because, rewrite=decomposition.name)
        given = [(old, new) for old, new in zip(node.results, expansion.results) if new]
        block = Block(nodes=expansion.nodes, outputs=[new for _, new in given])
        rewrite(block, self.replace)
        if self._unit.library.is_whole:
            _mark_as_final(block, node)
        before += block.nodes
        made = set(block.nodes)
        replaced = {old: new for (old, _), new in zip(given, block.outputs)}
        for old, new in replaced.items():
            # The nodes that follow still have facts in the symbols of the old results.
            if new.producer in made and old.tensor.shape is not None:
                new.fact = old.fact
            new.name = new.name or old.name
        return [replaced.get(old, old) for old in node.results]


def _mark_as_final(replacement: Block, replaced: Node) -> None:
    """Ours would take these ops again in a second run."""
    for node in replacement.walk():
        if node.is_onnx and node.op in (replaced.op, "onnx.Max", "onnx.Min"):
            mark(DECOMPOSE, node)
