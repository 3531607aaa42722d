"""Cuts a block into as few runs of target ops and host ops as its dependencies allow."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator

from torch_mlir_fixup.ir.control import ASSERT
from torch_mlir_fixup.ir.edits import clone_nodes
from torch_mlir_fixup.ir.effects import cannot_fail, has_effect, has_own_effect, is_random
from torch_mlir_fixup.ir.graph import Block, Function, Node, Value
from torch_mlir_fixup.ir.types import TensorType
from torch_mlir_fixup.limits import MAX_FLATTENED_TRIPS
from torch_mlir_fixup.passes.targets.flatten import why_not_select

_SIZE_OPS = ("torch.aten.size.int", "torch.aten.numel", "torch.aten.dim")


def _is_tensor(value: Value) -> bool:
    return isinstance(value.type, TensorType)


class Partitioner:
    """Constants, lists and arithmetic on sizes are *glue*: each run gets its own copy, so none is passed."""

    def __init__(self, function: Function) -> None:
        self._uses = Counter(value for node in function.body.nodes for value in node.reads())
        self._uses.update(function.body.outputs)
        self._glue: dict[Node, int] = {}
        # Why each op cannot go to the target.
        self.host: dict[Node, str] = {}
        for node in function.body.walk():
            if self._is_glue(node):
                self._glue[node] = len(self._glue)
            elif reason := self._why_host(node):
                self.host[node] = reason

    def _is_glue(self, node: Node) -> bool:
        if node.op == "torch.vtensor.literal":
            # A weight that several ops read is passed to them, not copied.
            return node.attrs["value"].is_small or self._uses[node.results[0]] == 1
        if node.blocks or has_own_effect(node) or any(map(_is_tensor, node.results)):
            return False
        takes_tensors = node.op in (*_SIZE_OPS, "torch.prim.ListConstruct")
        return all(takes_tensors if _is_tensor(v) else v.producer in self._glue for v in node.reads())

    def _why_host(self, node: Node) -> str | None:
        if node.op == "torch.prim.If":
            return why_not_select(node) or "it lies too deep to be flattened"
        if node.blocks:
            return f"its trip count is unknown, or over {MAX_FLATTENED_TRIPS}"
        if node.op == ASSERT:
            return "it is a run-time check, which the target has no op for"
        if has_own_effect(node) or is_random(node):
            return "it has side effects"
        if not all(map(_is_tensor, node.results)) or not all(map(_is_tensor, self.needs(node.reads()))):
            return "it reads or makes a run-time scalar"
        return None

    def is_work(self, node: Node) -> bool:
        return node not in self._glue

    def _through_glue(self, values: Iterable[Value]) -> Iterator[Value]:
        work, seen = list(values)[::-1], set()
        while work:
            if (value := work.pop()) not in seen:
                seen.add(value)
                yield value
                if value.producer and value.producer in self._glue:
                    work += value.producer.reads()

    def needs(self, values: Iterable[Value]) -> list[Value]:
        """What these values are, or are made from, apart from glue."""
        return [value for value in self._through_glue(values) if value.producer not in self._glue]

    def glue_for(self, values: Iterable[Value], made: dict[Value, Value]) -> list[Node]:
        """Copies of the glue behind these values that `made` lacks so far."""
        behind = {v.producer for v in self._through_glue(values) if v.producer and v not in made}
        return clone_nodes(sorted(behind & self._glue.keys(), key=self._glue.__getitem__), made)

    def runs(self, block: Block) -> list[list[Node]]:
        """Even runs are the target's, odd ones the host's. Each op goes into the earliest that it can."""
        levels: dict[Node | None, int] = {}
        runs: list[list[Node]] = []
        last_effect = None
        for node in filter(self.is_work, block.nodes):
            before = [value.producer for value in self.needs(node.reads())]
            # An op that may fail stays behind the check that guards it.
            before += [] if cannot_fail(node) else [last_effect]
            level = max((levels.get(other, 0) for other in before), default=0)
            levels[node] = level = level + (level % 2 != (node in self.host))
            last_effect = node if has_effect(node) else last_effect
            runs += [[] for _ in range(level + 1 - len(runs))]
            runs[level].append(node)
        return runs

    def outline(self, run: list[Node], name: str) -> tuple[Function, list[Value], list[Value]]:
        """A function for a run, and the values that it takes and gives."""
        reads = [value for node in run for value in node.reads()]
        results = [result for node in run for result in node.results]
        own, inner_uses = set(results), Counter(reads)
        inputs = [value for value in self.needs(reads) if value not in own]
        outputs = [value for value in results if self._uses[value] > inner_uses[value]]
        made = {value: Value(value.type) for value in inputs}
        body = Block(list(made.values()), terminator="func.return")
        for node in run:
            body.nodes += self.glue_for(node.reads(), made)
            body.nodes += clone_nodes([node], made)
        body.outputs = [made[value] for value in outputs]
        return Function(name, body, [value.type for value in outputs], []), inputs, outputs
