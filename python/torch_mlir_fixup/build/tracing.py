"""The state of one decomposition while it runs, and its ways to stop."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.build.function_context import FunctionContext
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.ir.graph import Block, Node, Value


class DeclinedError(Exception):
    """The decomposition leaves its node alone. The message is the reason."""


class CannotRun(DeclinedError):
    """The node's static sizes break what the op requires."""


@dataclass
class Trace:
    """`build` receives the new nodes. `checks` are the run-time checks among them, with what they require."""

    node: Node
    build: Builder
    context: FunctionContext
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
