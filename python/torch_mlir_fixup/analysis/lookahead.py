"""Follows both branches of an If through the code after it, until their ranks meet again.

On the way one side may fail, which proves the other dominant. Otherwise the nodes that saw two
ranks are the ones that need a copy in each branch.
"""

from __future__ import annotations

from torch_mlir_fixup.analysis.findings import MUST_FAIL, SIGNATURE, Verdict
from torch_mlir_fixup.analysis.rules import Invalid
from torch_mlir_fixup.analysis.scope import Place, Scope
from torch_mlir_fixup.analysis.walking import Walking
from torch_mlir_fixup.facts.dims import Dim, bounds
from torch_mlir_fixup.facts.dtypes import INTEGER_RANGES
from torch_mlir_fixup.facts.joins import join
from torch_mlir_fixup.facts.values import Fact, Maybe, Sequence, Tensor, member
from torch_mlir_fixup.ir.control import branch_name
from torch_mlir_fixup.ir.graph import Block, Node, Value
from torch_mlir_fixup.ir.types import UNTYPED, TensorType, fact_of, type_of
from torch_mlir_fixup.limits import MAX_RANK


def ranks_differ(a: Fact | None, b: Fact | None) -> bool:
    """Whether no ranked type holds both. An unknown rank may hide a conflict of an inner If."""
    if isinstance(a, Tensor) and isinstance(b, Tensor):
        return a.rank != b.rank or a.rank is None
    if isinstance(a, Sequence) and isinstance(b, Sequence):
        if a.items is not None and b.items is not None and len(a.items) == len(b.items):
            return any(map(ranks_differ, a.items, b.items))
        return bool(a.pattern and b.pattern) and ranks_differ(member(a.pattern), member(b.pattern))
    return isinstance(a, Maybe) and isinstance(b, Maybe) and ranks_differ(a.content, b.content)


def may_part_ranks(a: Fact, b: Fact) -> bool:
    """Also true for two integer vectors that could give a later Reshape or Squeeze two ranks."""
    if ranks_differ(a, b):
        return True
    if not (isinstance(a, Tensor) and isinstance(b, Tensor)):
        return False
    if a.dtype not in INTEGER_RANGES or a.dtype == "i1":
        return False
    if _has_short_dynamic_length(a) or _has_short_dynamic_length(b):
        return True
    if a.static_shape is None or b.static_shape is None or len(a.static_shape) > 1:
        return False
    are_constant = a.constant is not None and b.constant is not None
    return a.shape != b.shape or (are_constant and a.integers != b.integers)


def _has_short_dynamic_length(vector: Tensor) -> bool:
    """It may hide two targets of an inner If."""
    if vector.shape is None or len(vector.shape) != 1:
        return False
    [length] = vector.shape
    return not isinstance(length, int) and bounds(length)[1] <= MAX_RANK


class Lookahead:
    def __init__(self, walker: Walking) -> None:
        self._walker = walker
        self._last_uses: dict[Block, dict[Value, int]] = {}

    def run(
        self,
        place: Place,
        scope: Scope,
        condition: Dim,
        arms: dict[bool, Scope],
        yields: dict[bool, list[Fact]],
    ) -> Verdict | list[Node]:
        worlds = {taken: Scope(arm, speculate=True) for taken, arm in arms.items()}
        consumers: list[Node] = []
        reconciled: dict[Value, Fact] = {}
        at: Place | None = place
        while at:
            for taken, world in worlds.items():
                world.bind(at.node.results, yields[taken])
            outcome = self._follow(at, worlds, condition, consumers if at is place else [], reconciled)
            if isinstance(outcome, Verdict):
                return outcome
            if not outcome:
                break
            if at.block is self._walker.function.body and (verdict := self._by_signature(worlds)):
                return verdict
            yields = {taken: world.facts(at.block.outputs) for taken, world in worlds.items()}
            at = at.outer
        scope.reconciled[0].update(reconciled)
        return consumers

    def _follow(
        self,
        place: Place,
        worlds: dict[bool, Scope],
        condition: Dim,
        consumers: list[Node],
        reconciled: dict[Value, Fact],
    ) -> Verdict | bool:
        """Walk the rest of one block. True if the two worlds still differ at its end."""
        block, yes, no = place.block, worlds[True], worlds[False]
        last_use = self._last_use(block)
        differing = {value for value in place.node.results if may_part_ranks(yes[value], no[value])}
        horizon = max((last_use.get(value, 0) for value in differing), default=0)
        for index in range(place.index + 1, len(block.nodes)):
            if index > horizon or self._walker.steps_left <= 0:
                return False
            here = Place(block, index, place.outer)
            failures = {taken: error for taken, world in worlds.items() if (error := self._try(here, world))}
            if len(failures) == 2:
                return False
            node = here.node
            inputs = [value for value in node.reads() if value in differing]
            for dead, error in failures.items():
                if not self._walker.avoid_checks or any(ranks_differ(yes[v], no[v]) for v in inputs):
                    return Verdict(
                        not dead, MUST_FAIL, f"after the {branch_name(dead)} branch, {error}", True
                    )
                # The node stays, and fails by itself as it did in the original.
                worlds[dead].bind(
                    node.results, [fact_of(type_of(worlds[not dead][v]) or UNTYPED) for v in node.results]
                )
            if not inputs:
                continue
            if any(ranks_differ(yes[v], no[v]) for v in inputs + node.results) or _needs_constants(
                node, inputs
            ):
                consumers.append(node)
            for value in node.results:
                reconciled[value] = join(yes[value], no[value], condition)
                if may_part_ranks(yes[value], no[value]):
                    differing.add(value)
                    horizon = max(horizon, last_use.get(value, 0))
        return horizon == len(block.nodes)

    def _try(self, place: Place, world: Scope) -> Invalid | None:
        try:
            self._walker.step(place, world)
        except Invalid as error:
            return error
        return None

    def _by_signature(self, worlds: dict[bool, Scope]) -> Verdict | None:
        function = self._walker.function
        broken: dict[bool, str] = {}
        for value, declared, name in zip(function.body.outputs, function.declared, function.output_names):
            if not isinstance(declared, TensorType) or declared.shape is None:
                continue
            if value in self._walker.findings.estimated:
                continue
            if not declared.shape and not function.rank_zero_is_true:
                continue
            ranks = {
                taken: fact.rank
                for taken, world in worlds.items()
                if isinstance(fact := world[value], Tensor)
            }
            for taken, rank in ranks.items():
                fitting = (None, len(declared.shape))
                if rank not in fitting and ranks.get(not taken) in fitting:
                    broken[taken] = (
                        f"output '{name}' has rank {rank}, but is declared with rank {len(declared.shape)}"
                    )
        if len(broken) != 1:
            return None
        [(dead, reason)] = broken.items()
        return Verdict(not dead, SIGNATURE, f"after the {branch_name(dead)} branch, {reason}", True)

    def _last_use(self, block: Block) -> dict[Value, int]:
        if block not in self._last_uses:
            uses = {value: index for index, node in enumerate(block.nodes) for value in node.reads()}
            self._last_uses[block] = uses | dict.fromkeys(block.outputs, len(block.nodes))
        return self._last_uses[block]


def _needs_constants(node: Node, inputs: list[Value]) -> bool:
    """Whether one of `inputs` gives the node its axes, which must be constant for it to have a type."""
    takes_axes = node.op in ("onnx.Squeeze", "onnx.Unsqueeze") or node.op.startswith("onnx.Reduce")
    return takes_axes and node.optional_operand(1) in inputs
