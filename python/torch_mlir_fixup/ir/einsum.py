"""The equation of an Einsum, with a label for every axis."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple


class Labels(NamedTuple):
    operands: list[list[str]]
    result: list[str]


def einsum_labels(equation: str, ranks: list[int]) -> Labels | None:
    """None if the equation does not fit these ranks. The axes of an ellipsis are numbered from its end."""
    left, arrow, right = "".join(equation.split()).partition("->")
    terms = left.split(",")
    hidden = [rank - len(term.replace("...", "")) for term, rank in zip(terms, ranks)]
    operands = [_spelled_out(term, count) for term, count in zip(terms, hidden)]
    if len(terms) != len(ranks) or [len(labels) for labels in operands] != ranks:
        return None
    if not arrow:
        counts = Counter(left.replace("...", "").replace(",", ""))
        right = "..." + "".join(sorted(label for label, count in counts.items() if count == 1))
    result = _spelled_out(right, max(hidden))
    is_known = all(any(label in labels for labels in operands) for label in result)
    return Labels(operands, result) if is_known and len(set(result)) == len(result) else None


def _spelled_out(term: str, hidden: int) -> list[str]:
    before, ellipsis, after = term.partition("...")
    middle = [str(index) for index in range(-hidden, 0)] if ellipsis else []
    return [*before, *middle, *after]
