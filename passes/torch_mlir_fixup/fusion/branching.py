"""Turns a select with a long arm into a branch, which a vector skips if none of its lanes takes that arm.

The decompositions of Pow, Sin and others spend most of their ops on rare arguments.
"""

from __future__ import annotations

from collections import Counter

from torch_mlir_fixup.ir.formulas import Argument, Substitution, Term, term, walk

# A shorter arm costs less than the jumps that the processor mispredicts.
_FEWEST_SKIPPED_TERMS = 20


def with_branches(formula: Term) -> Term:
    readers = Counter(operand for found in walk(formula) for operand in _operands(found))

    def as_a_branch(old: Term) -> Argument | None:
        if old.op != "select":
            return None
        for arm in (1, 2):
            own, shared = _read_only_through(old.operands[arm], readers)
            if own >= _FEWEST_SKIPPED_TERMS:
                return term("branch", old.dtype, *map(substitution.term, [*old.operands, *shared]), data=arm)
        return None

    substitution = Substitution(as_a_branch)
    return substitution.term(formula)


def _operands(found: Argument) -> list[Term]:
    return found.operands if isinstance(found, Term) else list(found.atoms)


def _read_only_through(arm: Term, readers: Counter[Term]) -> tuple[int, list[Term]]:
    """How many steps only this arm needs, and the terms that it shares with the rest of the formula."""
    seen, unvisited, count = Counter([arm]), [arm] * (readers[arm] == 1), 0
    while unvisited:
        found = unvisited.pop()
        count += bool(found.args)
        # What lies inside a reduction has no value outside its loops.
        for operand in () if found.op == "reduce" else found.operands:
            seen[operand] += 1
            if seen[operand] == readers[operand]:
                unvisited.append(operand)
    return count, [found for found in seen if seen[found] < readers[found] and found.args]
