"""What a pass works on: one function, with its analysis, its options and its report."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from torch_mlir_fixup.analysis.findings import Findings
from torch_mlir_fixup.analysis.origins import way_out as advise
from torch_mlir_fixup.analysis.rules import Invalid
from torch_mlir_fixup.analysis.walk import analyze
from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.build.function_context import FunctionContext
from torch_mlir_fixup.build.retype import commit_types
from torch_mlir_fixup.decompositions.framework.library import Library
from torch_mlir_fixup.decompositions.framework.user_files import UserFile
from torch_mlir_fixup.errors import Refusal
from torch_mlir_fixup.ir.control import CONTROL_FLOW
from torch_mlir_fixup.ir.edits import remove_dead_code, rewrite, size_of
from torch_mlir_fixup.ir.graph import Function, Node, Program, Value
from torch_mlir_fixup.passes.framework.options import Options
from torch_mlir_fixup.passes.framework.report import Decision, Decline, Report
from torch_mlir_fixup.passes.framework.stages import FUSE
from torch_mlir_fixup.targets import Target


@dataclass(frozen=True)
class Declined:
    """What a rewrite returns for a node that it leaves alone."""

    reason: str


# It appends new nodes through the builder, and returns the values that replace the node's results.
Rewrite = Callable[[Node, Builder], Sequence[Value] | Declined]


class Unit:
    """One function on its way through the passes."""

    def __init__(
        self,
        function: Function,
        program: Program,
        report: Report,
        options: Options,
        library: Library,
        target: Target,
        pattern_files: list[UserFile],
    ) -> None:
        self.function, self.program, self.report = function, program, report
        self.options, self.library, self.target = options, library, target
        self.pattern_files = pattern_files
        self.had_control_flow = function.contains(*CONTROL_FLOW)
        self.copied_ops = self.rounds = 0
        self.seconds_in_analysis = 0.0
        # Only the pipeline adds run-time checks to ops that it leaves as they are, and to each op once.
        self.has_guards = False
        self.guarded: set[Node] = set()
        self._findings: Findings | None = None
        self._committed = False
        self._recorded: set[Decision] = set()
        self._stage = ""
        # For each stage, what its last run declined: the nodes, by rewrite and reason.
        self._declines: dict[str, dict[tuple[str, str], list[Node]]] = {}

    @cached_property
    def original_size(self) -> int:
        return size_of(self.function.body.nodes)

    # For the runner

    def begin(self, stage: str) -> None:
        self._stage = stage
        self._declines[stage] = {}

    def settle_after_edits(self, keeps_facts: bool) -> bool:
        """Remove dead code, and drop what the edits have outdated. Returns whether that is the analysis."""
        self.function.is_edited, self.function.has_decided_ifs = True, False
        remove_dead_code(self.function.body)
        # A fork lists the nodes that follow it, so any edit may outdate it.
        if keeps_facts and not (self._findings and self._findings.forks):
            if self._findings:
                self._findings.keep_only_nodes_of(self.function.body)
            return False
        self.forget_findings()
        return True

    def report_declines(self) -> None:
        for declines in self._declines.values():
            for (rewrite_name, reason), nodes in declines.items():
                first = nodes[0]
                entry = Decline(self.function.name, first.name, first.kind, rewrite_name, reason, len(nodes))
                self.report.declined.append(entry)

    # For the passes

    @property
    def findings(self) -> Findings:
        """The analysis of the function as it stood when the pass began. A pass only reads it."""
        return self.analyze()

    def analyze(self) -> Findings:
        """Give every value its fact, unless it has one that is still true."""
        if self._findings is None:
            self._findings = self._analyze(decide=True)
        return self._findings

    def forget_findings(self) -> None:
        self._findings, self._committed = None, False

    def _analyze(self, decide: bool) -> Findings:
        start = time.perf_counter()
        try:
            return analyze(self.function, decide, self.options.strict, self.library.result_facts)
        except Invalid as error:
            raise Refusal(
                f"'{self.function.name}' fails for every input that its signature "
                f"and the assumptions allow: {error}",
                error.node.location,
            ) from None
        finally:
            self.seconds_in_analysis += time.perf_counter() - start

    def commit_types(self) -> bool:
        """Make every written type true, also in branches that no pass has pruned. Returns if any changed."""
        if self._committed:
            return False
        if self.findings.verdicts:
            self._findings = self._analyze(decide=False)
        changed = commit_types(self.function)
        self._committed = True
        self.function.types_are_true = not self.findings.believed
        return changed

    def function_context(self) -> FunctionContext:
        """For code in the language of decompositions."""
        target = self.target
        return FunctionContext(
            self.function.body,
            self.findings,
            self.options.strict,
            target.processor,
            target.has_assertions,
            target.is_for_a_gpu,
            self.library.has("constant-layout"),
            target.fuses and FUSE not in self.options.skip,
        )

    def rewrite(self, rewrite_node: Rewrite, *ops: str) -> bool:
        """Offer the nodes of these kinds, or all nodes, to a rewrite. Returns whether it took any."""

        def offer(node: Node, nodes: list[Node]) -> Sequence[Value] | None:
            if ops and node.kind not in ops:
                return None
            outcome = rewrite_node(node, Builder(nodes, node, self.function.opset))
            if not isinstance(outcome, Declined):
                return outcome
            if ops:
                self.note_decline(node, self._stage, outcome.reason)
            return None

        if ops and not self.function.contains(*ops):
            return False
        return rewrite(self.function.body, offer)

    def note_decline(self, node: Node, rewrite_name: str, reason: str) -> None:
        self._declines[self._stage].setdefault((rewrite_name, reason), []).append(node)

    def why_declined(self, node: Node) -> str | None:
        """The reason of the last decomposition that left this node alone."""
        declines = self._declines.get("decompose", {})
        return next((reason for (_, reason), nodes in reversed(declines.items()) if node in nodes), None)

    def note(self, sentence: str) -> None:
        if sentence not in self.report.notes:
            self.report.notes.append(sentence)

    def record(self, node: Node, action: str, reason: str, **details: str | None) -> None:
        op = node.kind.removeprefix("torch.")
        decision = Decision(self.function.name, node.name, op, node.within, action, reason, **details)
        # Sinking and unrolling copy nodes, and each copy would say the same.
        if decision not in self._recorded or not node.name:
            self._recorded.add(decision)
            self.report.decisions.append(decision)

    def allow_check(self, node: Node, why: str, way_out: Callable[[], str]) -> None:
        if self.options.strict:
            raise Refusal(
                f"{node.label} needs a run-time check, which --strict forbids: {why}\n"
                f"  way out: {way_out()}; or drop --strict",
                node.location,
            )

    def check(self, build: Builder, node: Node, condition: Value, requirement: str) -> None:
        """Keep a precondition of `node` that its replacement would not notice."""
        build.check(condition, f"{node.label}: {requirement}")
        self.record_check(node, condition, requirement)

    def record_check(self, node: Node, condition: Value, requirement: str) -> None:
        self.allow_check(node, requirement, lambda: advise(self.function, condition, True, is_branch=False))
        message = f"{node.label}: {requirement}"
        self.record(node, "checked", "its replacement would not fail by itself", check=message)
