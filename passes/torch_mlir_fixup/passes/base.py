"""What every pass stands on: the function it works on, with its analysis and its report."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from torch_mlir_fixup.analysis.builder import Builder
from torch_mlir_fixup.analysis.commit import commit_types
from torch_mlir_fixup.analysis.findings import Findings
from torch_mlir_fixup.analysis.opsets import upgrade_opset
from torch_mlir_fixup.analysis.origins import way_out as advise
from torch_mlir_fixup.analysis.rules import Invalid
from torch_mlir_fixup.analysis.walk import analyze
from torch_mlir_fixup.errors import Refusal
from torch_mlir_fixup.ir.control import CONTROL_FLOW, IFS, branch, branch_name
from torch_mlir_fixup.ir.edits import remove_dead_code, rewrite, size_of
from torch_mlir_fixup.ir.graph import Block, Function, Node, Program, Value
from torch_mlir_fixup.passes.report import Decision, Report

Pattern = Callable[[Node, Builder], Sequence[Value] | None]


class Unit:
    """One function on its way through the passes."""

    def __init__(self, function: Function, report: Report, strict: bool = False) -> None:
        self.function, self.report, self.strict = function, report, strict
        self._findings: Findings | None = None
        self._committed = False
        self._recorded: set[Decision] = set()
        upgrade_opset(function)
        self.original_size = size_of(function.body.nodes)
        self.had_control_flow = function.contains(*CONTROL_FLOW)
        self.copied_ops = self.rounds = 0
        _note_ancestry(function.body, ())

    @property
    def findings(self) -> Findings:
        """The analysis, kept until a pass changes the function in a way that its facts do not cover."""
        if self._findings is None:
            self._findings = self._analyze(decide=True)
        return self._findings

    def _analyze(self, decide: bool) -> Findings:
        self.remove_dead_code()
        try:
            return analyze(self.function, decide, avoid_checks=self.strict)
        except Invalid as error:
            raise Refusal(
                f"'{self.function.name}' fails for every input that its signature "
                f"and the assumptions allow: {error}",
                error.node.location,
            ) from None

    def invalidate(self) -> None:
        self._findings, self._committed = None, False

    def commit_types(self) -> None:
        """Make every written type true, also in branches that no pass has pruned yet."""
        if self._committed:
            return
        if self.findings.verdicts:
            self._findings = self._analyze(decide=False)
        commit_types(self.function)
        self._committed = True
        self.function.types_are_true = not self.findings.believed

    def remove_dead_code(self) -> bool:
        return remove_dead_code(self.function.body)

    def rewrite(self, pattern: Pattern, *ops: str) -> bool:
        """Offer the nodes of these kinds, or all nodes, to a pattern that returns None to decline."""

        def offer(node: Node, nodes: list[Node]) -> Sequence[Value] | None:
            return (
                pattern(node, Builder(nodes, node, self.function.opset))
                if not ops or node.kind in ops
                else None
            )

        return (not ops or self.function.contains(*ops)) and rewrite(self.function.body, offer)

    def record(self, node: Node, action: str, reason: str, **details: str | None) -> None:
        op = node.kind.removeprefix("torch.")
        decision = Decision(self.function.name, node.name, op, node.within, action, reason, **details)
        # Sinking and unrolling copy nodes, and each copy would say the same.
        if decision not in self._recorded or not node.name:
            self._recorded.add(decision)
            self.report.decisions.append(decision)

    def allow_check(self, node: Node, why: str, way_out: Callable[[], str]) -> None:
        if self.strict:
            raise Refusal(
                f"{node.label} needs a run-time check, which --strict forbids: {why}\n"
                f"  way out: {way_out()}; or drop --strict",
                node.location,
            )

    def check(self, build: Builder, node: Node, condition: Value, requirement: str) -> None:
        """Keep a precondition of `node` that its replacement would not notice."""
        self.allow_check(node, requirement, lambda: advise(self.function, condition, True, is_branch=False))
        build.check(condition, message := f"{node.label}: {requirement}")
        self.record(node, "checked", "its replacement would not fail by itself", check=message)


def _note_ancestry(block: Block, within: tuple[str, ...]) -> None:
    for node in block.nodes:
        node.within = within
        if node.kind in IFS:
            for taken in (True, False):
                _note_ancestry(branch(node, taken), (*within, node.name, branch_name(taken)))
        else:
            for inner in node.blocks:
                _note_ancestry(inner, (*within, node.name, "body"))


@dataclass(frozen=True)
class Pass:
    """A pass's fields are its options. Its file, its flag and its lit tests share a name."""

    flag: ClassVar[str]

    def run(self, program: Program, units: list[Unit]) -> None:
        for unit in units:
            self.apply(unit)

    def apply(self, unit: Unit) -> bool:
        """Returns whether another round of repair might now find more to do."""
        raise NotImplementedError


@dataclass(frozen=True)
class CheckingPass(Pass):
    """A pass that may add run-time checks. With `strict` it refuses instead."""

    strict: bool = False


@dataclass(frozen=True)
class Workaround(CheckingPass):
    """A pass that replaces single ops of the kinds in `ops`, and keeps their result types."""

    ops: ClassVar[tuple[str, ...]]
    runs_once: ClassVar[bool] = False

    def apply(self, unit: Unit) -> bool:
        def pattern(node: Node, build: Builder) -> list[Value] | None:
            types = [result.type for result in node.results]
            values = replace(node, build)
            return None if values is None else list(map(build.cast, values, types))

        if self.flag in unit.function.applied:
            return False
        unit.function.applied += (self.flag,) * self.runs_once
        if unit.function.contains(*self.ops):
            unit.commit_types()
            replace = self.pattern_for(unit)
            if unit.rewrite(pattern, *self.ops):
                unit.remove_dead_code()
        return False

    def pattern_for(self, unit: Unit) -> Pattern:
        """A pass that must see the whole function first overrides this instead of `replace`."""
        return partial(self.replace, unit)

    def replace(self, unit: Unit, node: Node, build: Builder) -> list[Value] | None:
        raise NotImplementedError
