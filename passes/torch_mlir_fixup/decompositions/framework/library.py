"""The decompositions of one run, by op: the user's first, then ours."""

from __future__ import annotations

import importlib
from collections.abc import Collection, Iterable
from functools import cached_property

from torch_mlir_fixup.analysis.findings import Findings
from torch_mlir_fixup.analysis.rules import Call
from torch_mlir_fixup.analysis.rules.call import RULES
from torch_mlir_fixup.build.function_context import FunctionContext
from torch_mlir_fixup.build.tracing import DeclinedError
from torch_mlir_fixup.decompositions.framework.expanding import expand
from torch_mlir_fixup.decompositions.framework.registry import BUILT_IN, OF_THE_PROGRAM, Decomposition
from torch_mlir_fixup.decompositions.sets import ALL, DecompositionSet
from torch_mlir_fixup.errors import Refusal
from torch_mlir_fixup.facts.values import UNKNOWN, Fact
from torch_mlir_fixup.ir.graph import Block, Node, Value
from torch_mlir_fixup.ir.schemas import signature_of
from torch_mlir_fixup.ir.types import UNTYPED, type_of


def members(sets: Iterable[DecompositionSet]) -> list[Decomposition]:
    """The decompositions of these sets, in the order in which they are tried."""
    found = []
    for module in (module for each in sets for module in each.modules):
        importlib.import_module(module)
        found += BUILT_IN[module]
    return found


class Library:
    def __init__(
        self,
        loaded: list[Decomposition],
        sets: Iterable[DecompositionSet],
        skipped: Collection[str],
        only: Collection[str],
    ) -> None:
        # Of two definitions for one op, the later one wins.
        self._users_own = [*OF_THE_PROGRAM, *loaded][::-1]
        self._sets, self._skipped, self._only = ALL if only else sets, skipped, only

    def names(self) -> set[str]:
        return {decomposition.name for decomposition in self._users_own + members(ALL)}

    @property
    def is_whole(self) -> bool:
        """False if `only` names the decompositions."""
        return not self._only

    def has(self, name: str) -> bool:
        return any(found.name == name for candidates in self._by_op.values() for found in candidates)

    @cached_property
    def _by_op(self) -> dict[str, list[Decomposition]]:
        table: dict[str, list[Decomposition]] = {}
        for decomposition in self._users_own + members(self._sets):
            if decomposition.name not in self._skipped and (
                self.is_whole or decomposition.name in self._only
            ):
                for op in decomposition.ops:
                    table.setdefault(op, []).append(decomposition)
        return table

    @cached_property
    def _by_bare_name(self) -> dict[str, list[Decomposition]]:
        table: dict[str, list[Decomposition]] = {}
        for op, candidates in self._by_op.items():
            if not op.startswith(("onnx.", "torch.")):
                table.setdefault(f"onnx.{op.rpartition('.')[2]}", []).extend(candidates)
        return table

    def candidates(self, node: Node, opset: int) -> list[Decomposition]:
        kind = node.kind
        # The stock importer drops an op's domain.
        if kind in self._by_bare_name and signature_of(kind.removeprefix("onnx."), opset) is None:
            return self._by_bare_name[kind]
        return self._by_op.get(kind, [])

    def result_facts(self, call: Call) -> list[Fact] | None:
        """The facts of an op without a rule, from what its decomposition would compute."""
        node = call.node
        for decomposition in [] if node.kind in RULES else self.candidates(node, call.opset):
            if decomposition.is_for_speed or decomposition.is_guard:
                continue
            stand_in = Node(node.op, map(_stand_in, node.operands, call.facts), attrs=node.attrs, like=node)
            stand_in.domain, stand_in.results = node.domain, [Value() for _ in node.results]
            try:
                expansion = expand(decomposition, stand_in, call.opset, FunctionContext(Block(), Findings()))
            except (DeclinedError, Refusal):
                continue
            return [value.fact if value else UNKNOWN for value in expansion.results]
        return None


def _stand_in(value: Value | None, fact: Fact | None) -> Value | None:
    """A walk that looks ahead has other facts than the value itself."""
    if value is None or fact is None:
        return None
    copy = Value(type_of(fact) or UNTYPED, value.name, fact)
    copy.producer = value.producer
    return copy
