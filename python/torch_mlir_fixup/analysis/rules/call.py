"""What a rule sees of a node, and the table of rules."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TypeVar

from torch_mlir_fixup.facts.dims import Dim
from torch_mlir_fixup.facts.knowledge import Knowledge
from torch_mlir_fixup.facts.values import Fact, Tensor
from torch_mlir_fixup.ir.graph import Node
from torch_mlir_fixup.limits import MAX_RANK


class Invalid(Exception):
    """The node fails at run time for every input that reaches it."""

    def __init__(self, node: Node, reason: str, message: str | None = None) -> None:
        super().__init__(f"{node.label} {reason}")
        # What the node itself would say, if it is an exception or an assertion.
        self.node, self.message = node, message


@dataclass(slots=True)
class Call:
    node: Node
    facts: list[Fact | None]
    opset: int
    knowledge: Knowledge = field(default_factory=Knowledge)
    # Set when the op has a precondition that neither holds nor fails for certain.
    unproven: bool = False
    # Set when the facts are ONNX's word alone, which nothing has held against a runtime.
    is_estimate: bool = False

    def given(self, index: int) -> bool:
        return index < len(self.facts) and self.facts[index] is not None

    def tensor(self, index: int) -> Tensor:
        if not self.given(index):
            raise self.invalid(f"lacks operand {index}")
        fact = self.facts[index]
        return fact if isinstance(fact, Tensor) else Tensor(None, None)

    def tensors(self) -> list[Tensor]:
        return [self.tensor(index) for index in range(max(len(self.facts), 1))]

    def vector(self, index: int) -> list[Dim | None] | None:
        """The elements of an integer operand whose length is known, with None for unknown ones."""
        tensor = self.tensor(index)
        if (items := tensor.integers) is not None:
            return list(items)
        shape = tensor.static_shape
        return [None] * shape[0] if shape and len(shape) == 1 and shape[0] <= 2 * MAX_RANK else None

    def constants(self, index: int) -> list[int] | None:
        tensor = self.tensor(index)
        return None if tensor.constant is None else tensor.integers  # type: ignore[return-value]

    def int_attr(self, name: str, default: int) -> int:
        value = self.node.attrs.get(name, default)
        if not isinstance(value, int):
            raise self.invalid(f"needs an integer as attribute '{name}'")
        return value

    def is_one(self, name: str, default: int = 0) -> bool:
        """onnxruntime takes most flags as set only if they are exactly 1."""
        return self.int_attr(name, default) == 1

    def axis(self, axis: int, rank: int) -> int:
        if not -rank <= axis < rank:
            raise self.invalid(f"rejects axis {axis} for rank {rank}")
        return axis % rank

    def axes(self, axes: Iterable[int], rank: int) -> list[int]:
        return [self.axis(axis, rank) for axis in axes]

    def require(self, condition: Dim, otherwise: str) -> None:
        truth = self.knowledge.truth(condition)
        if truth is False:
            raise self.invalid(otherwise)
        self.unproven |= truth is None

    def invalid(self, reason: str) -> Invalid:
        return Invalid(self.node, reason)


# A rule that returns None leaves the node to ONNX's own inference.
Rule = Callable[[Call], "Fact | list[Fact] | None"]
RULES: dict[str, Rule] = {}
_R = TypeVar("_R", bound=Rule)


def rule(*ops: str, prefix: str = "onnx.") -> Callable[[_R], _R]:
    def register(function: _R) -> _R:
        RULES.update((prefix + op, function) for op in ops)
        return function

    return register
