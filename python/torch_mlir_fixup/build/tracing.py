"""The state of one decomposition while it runs, and its ways to stop."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property

from torch_mlir_fixup.analysis.findings import Findings
from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.ir.graph import Block, Node, Value


class DeclinedError(Exception):
    """The decomposition leaves its node alone. The message is the reason."""


class Surroundings:
    """What a decomposition may ask about the function around its node."""

    def __init__(self, body: Block, findings: Findings, strict: bool) -> None:
        self._body, self.findings, self.strict = body, findings, strict

    @cached_property
    def kinds(self) -> set[str]:
        return {node.kind for node in self._body.walk()}

    @cached_property
    def readers(self) -> Counter[Value | None]:
        """How many operands each value is."""
        return Counter(value for node in self._body.walk() for value in node.operands)

    @cached_property
    def constants(self) -> set[Value]:
        """The values that follow from constants alone, however large."""
        found: set[Value] = set()
        for node in self._body.walk():
            reads_constants = not node.blocks and found.issuperset(filter(None, node.operands))
            found.update(v for v in node.results if reads_constants or v.tensor.constant is not None)
        return found

    @cached_property
    def from_sizes(self) -> set[Value]:
        """The values that follow from constants and sizes alone."""
        found: set[Value] = set()
        for node in self._body.walk():
            reads_no_data = not node.blocks and found.issuperset(filter(None, node.operands))
            if reads_no_data or node.kind in ("onnx.Shape", "onnx.Size"):
                found.update(node.results)
        return found


@dataclass
class Trace:
    """`build` receives the new nodes. `checks` are the run-time checks among them, with what they require."""

    node: Node
    build: Builder
    around: Surroundings
    checks: list[tuple[Value, str]] = field(default_factory=list)

    @contextmanager
    def into(self, block: Block) -> Iterator[None]:
        outer, self.build = self.build, self.build.within(block.nodes)
        try:
            yield
        finally:
            self.build = outer


CURRENT: ContextVar[Trace] = ContextVar("trace")


def current() -> Trace:
    trace = CURRENT.get(None)
    if trace is None:
        raise FixupError("ops can only be made while a decomposition runs")
    return trace


def op_name() -> str:
    """The op that is being decomposed, without its domain."""
    return current().node.op.removeprefix("onnx.")
