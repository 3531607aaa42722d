"""The state of the analysis on one path: its facts, its conditions, and the ops that run after it."""

from __future__ import annotations

from dataclasses import dataclass

from torch_mlir_fixup.facts.knowledge import Knowledge
from torch_mlir_fixup.facts.values import Fact
from torch_mlir_fixup.ir.graph import Block, Node, Value


class Scope:
    """The real walk stores facts on the values. A speculative one keeps them to itself."""

    __slots__ = ("depth", "knowledge", "layers", "loops", "reconciled")

    def __init__(self, parent: Scope | None = None, speculate: bool = False) -> None:
        self.knowledge: Knowledge = Knowledge(parent.knowledge if parent else None)
        self.depth: int = (parent.depth if parent else 0) + speculate
        self.loops: int = parent.loops if parent else 0
        self.layers: tuple[dict[Value, Fact], ...] = ({}, *parent.layers) if parent and self.depth else ()
        # Facts that looking ahead found for later values, where the ranks of two branches meet again.
        self.reconciled: tuple[dict[Value, Fact], ...] = ({}, *(parent.reconciled if parent else ()))

    def __getitem__(self, value: Value) -> Fact:
        for layer in self.layers:
            if value in layer:
                return layer[value]
        return value.fact

    def __setitem__(self, value: Value, fact: Fact) -> None:
        if self.layers:
            self.layers[0][value] = fact
        else:
            value.fact = fact

    def bind(self, values: list[Value], facts: list[Fact]) -> None:
        for value, fact in zip(values, facts):
            self[value] = fact

    def facts(self, values: list[Value]) -> list[Fact]:
        return [self[value] for value in values]


@dataclass(frozen=True, slots=True)
class Place:
    """A node's position. `outer` is the If around it, and None in a loop body or at the top."""

    block: Block
    index: int
    outer: Place | None

    @property
    def node(self) -> Node:
        return self.block.nodes[self.index]
