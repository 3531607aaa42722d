"""What the passes decided, for people and for programs."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any

FORMAT_VERSION = 1
WAY_OUT = "way out: write these ops in plainer ones, in a file for --load"


@dataclass(frozen=True)
class Decision:
    """One thing that happened to one node. docs/report.md lists the actions."""

    function: str
    node: str
    op: str
    within: tuple[str, ...]
    action: str
    reason: str
    proof: str | None = None
    branch: str | None = None
    check: str | None = None
    rewrite: str | None = None


@dataclass(frozen=True)
class Decline:
    """`count` nodes that a rewrite left alone for one reason. `node` is the first of them."""

    function: str
    node: str
    op: str
    rewrite: str
    reason: str
    count: int


@dataclass(frozen=True)
class Unsupported:
    """`count` nodes of one op that will not lower, for one reason. `node` is the first of them."""

    function: str
    node: str
    op: str
    reason: str
    count: int

    def __str__(self) -> str:
        return f"{self.count} x {self.op.removeprefix('onnx.')}, such as '{self.node}': {self.reason}"


@dataclass(frozen=True)
class Port:
    """An input or an output of a public function."""

    function: str
    name: str
    type: str


@dataclass(frozen=True)
class Segment:
    """Ops that went to one backend together. `reason` says why they fell back."""

    function: str
    name: str
    target: str
    ops: int
    reason: str | None = None


@dataclass
class Report:
    decisions: list[Decision] = field(default_factory=list)
    segments: list[Segment] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    iree_flags: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    declined: list[Decline] = field(default_factory=list)
    unsupported: list[Unsupported] = field(default_factory=list)
    inputs: list[Port] = field(default_factory=list)
    outputs: list[Port] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        return {"version": FORMAT_VERSION, **asdict(self)}
