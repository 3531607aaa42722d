"""What the analysis finds out beyond the fact of each value."""

from __future__ import annotations

from dataclasses import dataclass, field

from torch_mlir_fixup.facts.dims import Dim
from torch_mlir_fixup.facts.values import Fact
from torch_mlir_fixup.ir.graph import Block, Node, Value

CONSTANT, SHAPE, PATH, MUST_FAIL, SIGNATURE = "constant", "shape", "path", "must-fail", "signature"


@dataclass(frozen=True)
class Verdict:
    """An If whose `taken` branch dominates the other, or a loop whose body cannot run."""

    taken: bool
    proof: str
    reason: str
    needs_check: bool = False
    # The dominated branch's own error message, where it has one.
    message: str | None = None
    # It rests on input sizes of one name being equal, and nothing checks that.
    trusts_names: bool = False


@dataclass(frozen=True)
class Fork:
    """An If whose branches both live and yield facts that one type cannot hold."""

    condition: Dim
    then_facts: list[Fact]
    else_facts: list[Fact]
    # The later nodes of the same block that need a copy in each branch.
    consumers: list[Node]


@dataclass
class Findings:
    verdicts: dict[Node, Verdict] = field(default_factory=dict)
    forks: dict[Node, Fork] = field(default_factory=dict)
    # Ifs whose branches both ran in the walk, and yielded different ranks.
    rank_conflicts: set[Node] = field(default_factory=set)
    # Loops that make a known number of trips.
    trips: dict[Node, int] = field(default_factory=dict)
    # What each loop's body yields on its first trip.
    first_yields: dict[Node, list[Fact]] = field(default_factory=dict)
    # Loops whose carried ranks change on the first trips only, each with its first rows of scan outputs.
    settling: dict[Node, list[Fact]] = field(default_factory=dict)
    # Loops whose results were computed trip by trip.
    evaluated: set[Node] = field(default_factory=set)
    # Loops that can stop before their trip limit.
    stop_early: set[Node] = field(default_factory=set)
    # Nodes with a precondition, and assertions, that might not hold.
    unproven: set[Node] = field(default_factory=set)
    # Nodes whose written result types were believed, because nothing else tells them.
    believed: list[Node] = field(default_factory=list)
    # Values whose facts rest on such a type. They decide no branch without a check.
    doubtful: set[Value] = field(default_factory=set)
    # Those of them that rest on an op whose facts no fuzzing covers. They decide no branch at all.
    estimated: set[Value] = field(default_factory=set)

    def keep_only_nodes_of(self, body: Block) -> None:
        if self.verdicts or self.evaluated or self.believed:
            nodes = set(body.walk())
            for node in {*self.verdicts, *self.evaluated} - nodes:
                self.forget(node)
            self.believed = [node for node in self.believed if node in nodes]

    def forget(self, node: Node) -> None:
        """A loop body is walked again with wider facts, and only the last walk counts."""
        for table in (self.verdicts, self.forks, self.trips, self.first_yields, self.settling):
            table.pop(node, None)
        for group in (self.evaluated, self.stop_early, self.unproven):
            group.discard(node)
