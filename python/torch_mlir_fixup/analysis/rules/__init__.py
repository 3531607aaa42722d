"""What one op does to facts. Importing a module here registers its rules."""

from __future__ import annotations

from torch_mlir_fixup.analysis.rules import (  # noqa: F401
    containers,
    elementwise,
    indexing,
    launches,
    products,
    reshaping,
    signals,
    torch_in_onnx,
    torch_scalars,
    windows,
)
from torch_mlir_fixup.analysis.rules.call import RULES, Call, Invalid
from torch_mlir_fixup.analysis.rules.schema import infer_with_schema
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.facts.values import UNKNOWN, Fact, Tensor, named_contents
from torch_mlir_fixup.limits import MAX_RANK

__all__ = ["Call", "Invalid", "apply_rule"]


def apply_rule(call: Call) -> list[Fact]:
    """One fact for each result. Raises `Invalid` if the op must fail on these operands."""
    node = call.node
    rule = RULES.get(node.kind)
    try:
        found = rule(call) if rule else None
        if found is None and node.is_onnx:
            found = infer_with_schema(call)
    except (TypeError, ValueError, LookupError, AttributeError, ZeroDivisionError) as error:
        raise FixupError(f"{node.label} has malformed operands or attributes: {error}") from error
    facts: list[Fact] = []
    if isinstance(found, list):
        facts += found
    elif found:
        facts.append(found)
    for index, fact in enumerate(facts):
        if isinstance(fact, Tensor):
            facts[index] = Tensor(fact.dtype, None) if (fact.rank or 0) > MAX_RANK else named_contents(fact)
    count = len(node.results)
    return facts if len(facts) == count else (facts + [UNKNOWN] * count)[:count]
