"""Replaces each op that a decomposition takes. What it makes is offered to the others at once."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.build.tracing import CannotRun, DeclinedError
from torch_mlir_fixup.decompositions.framework.expanding import Expansion, expand
from torch_mlir_fixup.decompositions.framework.registry import Decomposition
from torch_mlir_fixup.decompositions.sets import NEEDLESS_IN_A_FORMULA
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.fusion.candidates import claim
from torch_mlir_fixup.ir.applied import DECOMPOSE, has_run, mark
from torch_mlir_fixup.ir.control import ASSERT
from torch_mlir_fixup.ir.edits import rewrite
from torch_mlir_fixup.ir.graph import Block, Node, Value
from torch_mlir_fixup.ir.twins import merge_twins
from torch_mlir_fixup.limits import MAX_DECOMPOSITION_DEPTH, MAX_KERNEL_RANK
from torch_mlir_fixup.passes.framework.stages import FUSE
from torch_mlir_fixup.passes.framework.unit import Unit


def run(unit: Unit) -> bool:
    """A guard may show that sizes are equal, so the analysis runs again before anything is decomposed."""
    body = unit.function.body
    if unit.has_guards and rewrite(body, _Decomposer(unit).only_guard):
        return True
    if rewrite(body, _Decomposer(unit).replace):
        if unit.target.fuses:
            merge_twins(body)
        return True
    has_more = any(each.comes_last for each in unit.target.decompositions)
    return has_more and rewrite(body, _Decomposer(unit, is_last=True).replace)


class _Decomposer:
    def __init__(self, unit: Unit, is_last: bool = False) -> None:
        self._unit, self._opset, self._is_last = unit, unit.function.opset, is_last
        self._has_guards = unit.has_guards
        self._context = unit.function_context()

    @cached_property
    def _used(self) -> set[Value]:
        body = self._unit.function.body
        return {*body.outputs, *(value for node in body.nodes for value in node.reads())}

    def only_guard(self, node: Node, before: list[Node]) -> Sequence[Value] | None:
        made = self._guard(node)
        if not made:
            return None
        before += [*made, node]
        return node.results

    def _guard(self, node: Node) -> list[Node]:
        """What must run before the node, which may get other operands."""
        if not self._has_guards or node in self._unit.guarded:
            return []
        is_of_the_model = all(getattr(maker, "makes_guarded_ops", False) for maker in node.made_by)
        made: list[Node] = []
        for guard in self._unit.library.candidates(node, self._opset):
            if not guard.is_guard or not (is_of_the_model or guard.guards_everywhere):
                continue
            try:
                expansion = expand(guard, node, self._opset, self._context)
            except CannotRun as error:
                made += self._failing(node, guard, str(error))
                continue
            except DeclinedError:
                continue
            self._unit.guarded.add(node)
            operands = [*expansion.results, *node.operands[len(expansion.results) :]]
            if operands != node.operands or any(inner.op == ASSERT for inner in expansion.nodes):
                self._context.learn(expansion.nodes)
                node.operands = operands
                made += expansion.nodes
        self._note_unchecked()
        return made

    def _failing(self, node: Node, guard: Decomposition, requirement: str) -> list[Node]:
        """A check that no run passes. The next analysis prunes its branch, or refuses the model."""
        self._unit.guarded.add(node)
        origin = Node(node.op, like=node)
        origin.made_by += (guard,)
        build = Builder([], origin, self._opset)
        build.check(build.literal(False), f"{node.label}: {requirement}")
        return build.nodes

    def _note_unchecked(self) -> None:
        if self._context.unchecked:
            why = "under --strict" if self._unit.options.strict else f"in {self._unit.target.form}"
            self._unit.note(
                f"{why}, an index out of range is clamped and a divisor of 0 is taken for 1, with no error"
            )

    def replace(self, node: Node, before: list[Node]) -> Sequence[Value] | None:
        if made := self._guard(node):
            block = Block(nodes=[*made, node], outputs=list(node.results))
            rewrite(block, self.replace)
            before += block.nodes
            return block.outputs
        function, candidates = self._unit.function, self._unit.library.candidates(node, self._opset)
        candidates = [
            found for found in candidates if found.comes_last == self._is_last and not found.is_guard
        ]
        if not candidates:
            return None
        # Within one run, `made_by` tells more than the mark does.
        is_final = has_run(DECOMPOSE, function) or (has_run(DECOMPOSE, node) and not node.made_by)
        for decomposition in candidates:
            if has_run(decomposition.name, function) or node.made_by[-1:] == (decomposition,):
                continue
            if is_final and decomposition.is_built_in:
                continue
            if self._is_needless(decomposition, node):
                continue
            try:
                _require_few_axes(node, decomposition)
                expansion = expand(decomposition, node, self._opset, self._context)
                self._require_used_results(node, decomposition, expansion)
            except DeclinedError as declined:
                self._unit.note_decline(node, decomposition.name, str(declined))
            else:
                return self._accept(node, decomposition, expansion, before)
        return None

    def _is_needless(self, decomposition: Decomposition, node: Node) -> bool:
        may_be = decomposition.is_built_in and decomposition.name in NEEDLESS_IN_A_FORMULA
        target = self._unit.target
        is_fused = target.fuses and target.has_claims and FUSE not in self._unit.options.skip
        return may_be and is_fused and claim(node, self._opset, self._context.constants)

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
        self._note_unchecked()
        for condition, requirement in expansion.checks:
            self._unit.record_check(node, condition, requirement)
        self._unit.record(node, "decomposed", decomposition.because, rewrite=decomposition.name)
        given = [(old, new) for old, new in zip(node.results, expansion.results) if new]
        block = Block(nodes=expansion.nodes, outputs=[new for _, new in given])
        self._context.learn(block.walk())
        self._context.replace(node, dict(given))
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
            self._context.replaced[new] = node
        return [replaced.get(old, old) for old in node.results]


def _require_few_axes(node: Node, decomposition: Decomposition) -> None:
    """A kernel of ours is told several numbers for each axis, and IREE's runtime passes on only 32."""
    tensors = [value.tensor for value in (*node.operands, *node.results) if value]
    if decomposition.is_for_speed and any(
        len(tensor.shape or ()) > MAX_KERNEL_RANK and tensor.static_shape is None for tensor in tensors
    ):
        raise DeclinedError("it has too many axes for a kernel")


def _mark_as_final(replacement: Block, replaced: Node) -> None:
    """Ours would take these ops again in a second run."""
    for node in replacement.walk():
        if node.is_onnx and node.op in (replaced.op, "onnx.Max", "onnx.Min"):
            mark(DECOMPOSE, node)
