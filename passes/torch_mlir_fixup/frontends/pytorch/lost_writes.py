"""Finds the in-place writes of a TorchScript graph that PyTorch's ONNX exporter would lose.

    row = x[0]; x.add_(1); return row

The exporter replaces `x.add_(1)` by `x = x + 1`. That is right for the name `x`, and leaves every other name
of the same memory *stale*. This walk follows which memory each value may have, and refuses the read
of a stale one.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from torch_mlir_fixup.errors import Refusal
from torch_mlir_fixup.frontends.pytorch.program import refuse_state
from torch_mlir_fixup.frontends.pytorch.script_graphs import ScriptGraph, place_of
from torch_mlir_fixup.frontends.pytorch.script_ops import (
    assigned_tensor,
    holds_tensors,
    is_tensor,
    reads_elements,
    shared_inputs,
    written_inputs,
)


@dataclass(frozen=True, eq=False)
class Memory:
    """The storage of one tensor, or one list, tuple or dict. `attribute` names one that outlives the call."""

    attribute: str | None = None


Memories = frozenset[Memory]


@dataclass
class State:
    """Values go by their number in the graph."""

    graph: ScriptGraph
    memories: dict[int, Memories] = field(default_factory=dict)
    # What each container may hold.
    items: dict[Memory, Memories] = field(default_factory=dict)
    # The write that has outdated a value, or the items of a container.
    stale: dict[int | Memory, Any] = field(default_factory=dict)

    def copy(self) -> State:
        return State(self.graph, dict(self.memories), dict(self.items), dict(self.stale))

    def include(self, other: State) -> None:
        """Afterwards, all that may hold in `other` may hold here."""
        for container, items in other.items.items():
            self.items[container] = self.items.get(container, frozenset()) | items
        self.stale = other.stale | self.stale

    def of(self, value: Any) -> Memories:
        return self.memories.get(value.unique(), frozenset())

    def reachable(self, memories: Memories) -> Memories:
        while not memories >= (held := frozenset().union(*(self.items.get(m, ()) for m in memories))):
            memories |= held
        return memories

    def define(self, value: Any, memories: Memories) -> None:
        self.memories[value.unique()] = memories
        self.stale.pop(value.unique(), None)


def refuse_lost_writes(graph: ScriptGraph) -> None:
    if not any(node.kind() == "prim::SetAttr" or written_inputs(node) for node in graph.live_nodes):
        return
    state = State(graph)
    for value in graph.body.inputs():
        state.define(value, frozenset([Memory()]))
    _walk(graph.body, state)


def _walk(block: Any, state: State) -> list[Memories]:
    """Returns the memories of what the block yields."""
    for node in block.nodes():
        if reads_elements(node):
            _read(node.inputs(), state)
        if node.kind() == "prim::If":
            _if(node, state)
        elif node.kind() == "prim::Loop":
            _loop(node, state)
        else:
            _plain(node, state)
    _read(block.outputs(), state)
    return [state.of(value) for value in block.outputs()]


def _read(values: Any, state: State) -> None:
    for value in values:
        for key in (value.unique(), *state.reachable(state.of(value))):
            if key in state.stale:
                raise _lost(state.stale[key])


def _lost(write: Any) -> Refusal:
    return Refusal(
        f"PyTorch's exporter would lose the write of {write.kind()} {place_of(write)}: "
        "the tensor is read afterwards through an alias or a view\n"
        "  way out: use the op that returns a new tensor, or clone() the tensor first; "
        "or save the model with torch.export, which keeps such writes"
    )


def _if(node: Any, state: State) -> None:
    arms = [(block, state.copy()) for block in state.graph.live_blocks(node)]
    yields = [_walk(block, arm) for block, arm in arms]
    for _, arm in arms:
        state.include(arm)
    for result, *choices in zip(node.outputs(), *yields):
        state.define(result, frozenset().union(*choices))


def _loop(node: Any, state: State) -> None:
    """A tensor moves on by at most one carried value a trip, so these trips show every alias."""
    [body] = node.blocks()
    carried = results = [state.of(value) for value in list(node.inputs())[2:]]
    inside = state.copy()
    for _ in range(2 + sum(holds_tensors(result.type()) for result in node.outputs())):
        for arg, memories in zip(list(body.inputs())[1:], carried):
            inside.define(arg, memories)
        carried = _walk(body, inside)[1:]
        results = [earlier | now for earlier, now in zip(results, carried)]
        state.include(inside)
    for result, memories in zip(node.outputs(), results):
        state.define(result, memories)


def _plain(node: Any, state: State) -> None:
    if node.kind() == "prim::SetAttr":
        raise refuse_state(f"it sets '{node.s('name')}' {place_of(node)}")
    for target in written_inputs(node):
        _write(node, target, state)
    shared = frozenset().union(*map(state.of, shared_inputs(node)))
    for result in node.outputs():
        if holds_tensors(result.type()):
            state.define(result, _memories_of(node, result, shared, state))


def _memories_of(node: Any, result: Any, shared: Memories, state: State) -> Memories:
    if node.kind() == "prim::GetAttr":
        return frozenset([Memory(node.s("name"))])
    if node.kind() == "prim::Constant":
        return frozenset([Memory("a constant" if is_tensor(result.type()) else None)])
    if is_tensor(result.type()):
        tensors = state.reachable(shared) - state.items.keys()
        return tensors or frozenset([Memory()])
    # A new container may be one that it was made from, or hold any of that one's items.
    container = Memory()
    state.items[container] = shared | {Memory()}
    return frozenset([container]) | (shared & state.items.keys())


def _write(node: Any, target: Any, state: State) -> None:
    memories = state.of(target)
    for memory in memories:
        if memory.attribute:
            raise refuse_state(f"{node.kind()} writes to '{memory.attribute}' {place_of(node)}")
    if is_tensor(target.type()):
        renamed = assigned_tensor(node, target)
        for container, items in state.items.items():
            if not items.isdisjoint(memories):
                state.stale[container] = node
    else:
        renamed = target
        added = frozenset().union(*map(state.of, node.inputs())) - memories
        for container in memories:
            state.items[container] = state.items.get(container, frozenset()) | added
    kept = renamed.unique() if renamed else None
    for number, others in state.memories.items():
        if number != kept and not others.isdisjoint(memories):
            state.stale[number] = node
