"""One forward walk over a function. It decides each If as it reaches it, and enters no dead branch."""

from __future__ import annotations

from torch_mlir_fixup.analysis.declared import believable
from torch_mlir_fixup.analysis.findings import CONSTANT, MUST_FAIL, PATH, SHAPE, Findings, Fork, Verdict
from torch_mlir_fixup.analysis.lookahead import Lookahead, may_part_ranks, ranks_differ
from torch_mlir_fixup.analysis.loops import LoopAnalysis
from torch_mlir_fixup.analysis.rules import Call, Invalid, apply_rule
from torch_mlir_fixup.analysis.rules.call import RULES, Rule
from torch_mlir_fixup.analysis.scope import Place, Scope
from torch_mlir_fixup.analysis.signature import argument_facts, shares_a_name
from torch_mlir_fixup.analysis.torch_tensors import TorchTypes
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.facts import dims
from torch_mlir_fixup.facts.dims import Dim
from torch_mlir_fixup.facts.joins import join
from torch_mlir_fixup.facts.values import UNKNOWN, Fact, Tensor, describe, single_integer
from torch_mlir_fixup.ir.control import ASSERT, CONTROL_FLOW, IFS, LOOPS, branch, branch_name
from torch_mlir_fixup.ir.edits import size_of
from torch_mlir_fixup.ir.graph import Block, Function, Node, Value
from torch_mlir_fixup.ir.types import NONE, TensorType, fact_of, with_type
from torch_mlir_fixup.limits import SPECULATION_STEPS, SPECULATION_STEPS_PER_OP

_MAX_LOOKAHEAD_DEPTH = 2


def analyze(
    function: Function,
    decide: bool = True,
    avoid_checks: bool = False,
    last_resort: Rule | None = None,
    forgives: bool = True,
) -> Findings:
    """Store a fact on every value that can be computed. Raises `Invalid` if every run fails.

    With `decide`, facts hold once the verdicts are applied; without, every branch counts as live.
    `last_resort` is asked about an op whose ranks nothing else tells. Unless it `forgives`, an op that
    must fail is an error even where its written type would do.
    """

    def walked(trust_names: bool, by_names: dict[Node, bool]) -> Findings:
        walker = Walker(function, decide, avoid_checks, last_resort, by_names)
        walker.forgives = forgives
        scope = Scope()
        scope.bind(function.body.args, argument_facts(function, trust_names))
        walker.walk(function.body, scope)
        return walker.findings

    findings = walked(False, {})
    if not (decide and findings.rank_conflicts and shares_a_name(function)):
        return findings
    # A name that inputs share may settle a conflict of ranks, and nothing else.
    try:
        verdicts = walked(True, {}).verdicts
    except Invalid:
        verdicts = {}
    return walked(False, {node: v.taken for node, v in verdicts.items() if not v.needs_check})


class Walker:
    def __init__(
        self,
        function: Function,
        decide: bool,
        avoid_checks: bool,
        last_resort: Rule | None,
        by_names: dict[Node, bool],
    ) -> None:
        self._last_resort, self._by_names = last_resort, by_names
        self.function, self.decide, self.avoid_checks = function, decide, avoid_checks
        self.findings, self.forgives = Findings(), True
        self.steps_left = SPECULATION_STEPS + SPECULATION_STEPS_PER_OP * size_of(function.body.nodes)
        self._straight = not function.contains(*CONTROL_FLOW)
        self._lookahead = Lookahead(self)
        self._loops = LoopAnalysis(self)
        self._torch = TorchTypes(function)
        # Values that follow from constants alone, with no shape or path involved.
        self._from_constants: set[Value] = set()

    def walk(self, block: Block, scope: Scope, outer: Place | None = None) -> list[Fact]:
        for index in range(len(block.nodes)):
            self.step(Place(block, index, outer), scope)
        return scope.facts(block.outputs)

    def step(self, place: Place, scope: Scope) -> None:
        node = place.node
        estimated = self.findings.estimated
        # Also while looking ahead, which reaches a node before the walk itself does.
        if estimated and node.blocks and not estimated.isdisjoint(node.reads()):
            estimated.update(arg for block in node.blocks for arg in block.args)
        if scope.depth:
            self.steps_left -= 1
        elif node.blocks:
            self.findings.forget(node)
            if self.findings.doubtful and not self.findings.doubtful.isdisjoint(node.reads()):
                self.findings.doubtful.update(arg for block in node.blocks for arg in block.args)
        if not node.blocks:
            facts = self._plain(place, scope)
        elif node.kind in IFS:
            facts = self._if(place, scope)
        elif node.kind in LOOPS:
            facts = self._loops.visit(node, scope)
        else:
            facts = self._opaque_regions(node, scope)
        for value, fact in zip(node.results, facts):
            if _is_unranked(fact):
                fact = next((layer[value] for layer in scope.reconciled if value in layer), fact)
            scope[value] = fact
        if estimated and not estimated.isdisjoint(node.reads()):
            estimated.update(node.results)
        if not scope.depth:
            self._trace(node)

    def condition(self, value: Value, scope: Scope) -> Dim:
        known = single_integer(scope[value])
        if known is None:
            return dims.unknown((0, 1))
        low, high = dims.bounds(known)
        return known if low >= 0 and high <= 1 else dims.unknown((0, 1))

    def _trace(self, node: Node) -> None:
        if node.op not in ("onnx.Shape", "onnx.Size") and self._from_constants.issuperset(node.operands):
            self._from_constants.update(node.results)
        doubtful = self.findings.doubtful
        if doubtful and not doubtful.isdisjoint(node.reads()):
            doubtful.update(node.results)

    def _plain(self, place: Place, scope: Scope) -> list[Fact]:
        node = place.node
        operands = [scope[value] if value else None for value in node.operands]
        call = Call(node, operands, self.function.opset, scope.knowledge)
        try:
            facts = apply_rule(call)
        except Invalid:
            if not self.findings.estimated.isdisjoint(node.operands):
                return [fact_of(value.type) for value in node.results]
            if not self._is_forgiven(node):
                raise
            facts = [UNKNOWN] * len(node.results)
        if not scope.depth and call.unproven:
            self.findings.unproven.add(node)
        elif not scope.depth:
            self.findings.unproven.discard(node)
        if not node.is_onnx:
            return self._torch.complete(place, scope, facts)
        if call.is_estimate:
            self.findings.doubtful.update(node.results)
            self.findings.estimated.update(node.results)
        if self._last_resort and any(map(_is_unranked, facts)):
            found = self._last_resort(call)
            facts = found if isinstance(found, list) else facts
        if self.function.types_are_true:
            return [with_type(fact, value.type) for fact, value in zip(facts, node.results)]
        return self._with_hints(node, scope, facts) if any(map(_is_unranked, facts)) else facts

    def _is_forgiven(self, node: Node) -> bool:
        """Without control flow there is nothing to prove, and stock torch-mlir may take an invalid node."""
        is_our_own_check = node.op == ASSERT and node.made_by
        if not (self._straight and self.forgives) or is_our_own_check:
            return False
        return not node.is_onnx or all(map(self._has_hint, node.results))

    def _has_hint(self, value: Value) -> bool:
        if isinstance(value.type, TensorType):
            rank_zero_counts = self.function.rank_zero_is_true or self._straight
            return value.type.shape is not None and (bool(value.type.shape) or rank_zero_counts)
        return value.type != NONE

    def _with_hints(self, node: Node, scope: Scope, facts: list[Fact]) -> list[Fact]:
        """Believe written types where inference is blind although it knows every operand's rank."""
        operands_known = not any(_is_unranked(scope[value]) for value in node.operands if value)
        # An op with a rule of ours is blind only where its rank really depends on run-time values.
        operands_known &= not (node.after_control_flow and node.kind in RULES)
        for index, value in enumerate(node.results):
            if not _is_unranked(fact := facts[index]):
                continue
            if (operands_known or self._straight or fact is UNKNOWN) and self._has_hint(value):
                facts[index] = fact_of(believable(node, value.type))
                if not scope.depth and value not in self.findings.doubtful:
                    self.findings.doubtful.add(value)
                    self.findings.believed.append(node)
            elif isinstance(value.type, TensorType) and not (isinstance(fact, Tensor) and fact.dtype):
                facts[index] = Tensor(value.type.dtype, None)
        return facts

    def _opaque_regions(self, node: Node, scope: Scope) -> list[Fact]:
        for block in node.blocks:
            inner = Scope(scope)
            inner.bind(block.args, [fact_of(arg.type) for arg in block.args])
            try:
                self.walk(block, inner)
            except Invalid as error:
                raise FixupError(f"inside {node.label}: {error}") from None
        return [fact_of(result.type) for result in node.results]

    def _if(self, place: Place, scope: Scope) -> list[Fact]:
        node = place.node
        condition = self.condition(node.operand(0), scope)
        truth = scope.knowledge.truth(condition)
        if not self._may_decide(node.operand(0)):
            condition, truth = (condition if truth is None else dims.unknown((0, 1))), None
        if truth is not None:
            self._decide(node, scope, self._known_verdict(node, condition, truth))
            return self.walk(branch(node, truth), scope, place)
        arms: dict[bool, Scope] = {}
        yields: dict[bool, list[Fact]] = {}
        failures: dict[bool, Invalid] = {}
        for taken in (True, False):
            arms[taken] = Scope(scope)
            arms[taken].knowledge.assume(condition, taken)
            try:
                yields[taken] = self.walk(branch(node, taken), arms[taken], place)
            except Invalid as failure:
                if not self.decide:
                    raise FixupError(f"{node.label} needs fixup-prune-branches first: {failure}") from None
                failures[taken] = failure
        if not yields:
            raise Invalid(node, f"fails in both branches: {failures[True]}; and {failures[False]}")
        if failures:
            [(dead, error)] = failures.items()
            outcome: Verdict | list[Node] = Verdict(
                not dead, MUST_FAIL, f"in the {branch_name(dead)} branch, {error}", True, error.message
            )
        else:
            _check_dtypes(node, yields[True], yields[False])
            outcome = []
            parts = node.is_onnx and any(map(may_part_ranks, yields[True], yields[False]))
            conflicts = node.is_onnx and any(map(ranks_differ, yields[True], yields[False]))
            if conflicts:
                self.findings.rank_conflicts.add(node)
            if conflicts and node in self._by_names:
                outcome = self._verdict_by_names(self._by_names[node])
            elif parts and self.decide and scope.depth <= _MAX_LOOKAHEAD_DEPTH:
                outcome = self._lookahead.run(place, scope, condition, arms, yields)
        if isinstance(outcome, Verdict):
            self._decide(node, scope, outcome)
            scope.knowledge.assume(condition, outcome.taken)
            scope.reconciled[0].update(arms[outcome.taken].reconciled[0])
            return yields[outcome.taken]
        facts = [join(a, b, condition) for a, b in zip(yields[True], yields[False])]
        if not scope.depth and (outcome or any(map(_is_unranked, facts))):
            self.findings.forks[node] = Fork(condition, yields[True], yields[False], outcome)
        return facts

    def _may_decide(self, condition: Value) -> bool:
        if not self.decide or condition in self.findings.estimated:
            return False
        return not (self.avoid_checks and condition in self.findings.doubtful)

    def _verdict_by_names(self, truth: bool) -> Verdict:
        reason = f"input sizes of one name make the condition {str(truth).lower()}"
        return Verdict(
            truth, SHAPE, reason, needs_check=not self.avoid_checks, trusts_names=self.avoid_checks
        )

    def _known_verdict(self, node: Node, condition: Dim, truth: bool) -> Verdict:
        word, source = str(truth).lower(), node.operand(0)
        if source in self.findings.doubtful:
            return Verdict(truth, SHAPE, f"declared types make the condition {word}", needs_check=True)
        if not isinstance(condition, int):
            return Verdict(
                truth, PATH, f"an enclosing condition or an earlier check makes the condition {word}"
            )
        if source in self._from_constants:
            return Verdict(truth, CONSTANT, f"the condition is always {word}")
        return Verdict(truth, SHAPE, f"known types and sizes make the condition {word}")

    def _decide(self, node: Node, scope: Scope, verdict: Verdict) -> None:
        if not scope.depth:
            self.findings.verdicts[node] = verdict


def _is_unranked(fact: Fact) -> bool:
    return fact is UNKNOWN or (isinstance(fact, Tensor) and fact.shape is None)


def _check_dtypes(node: Node, then_facts: list[Fact], else_facts: list[Fact]) -> None:
    for index, (a, b) in enumerate(zip(then_facts, else_facts)):
        if not (node.is_onnx and isinstance(a, Tensor) and isinstance(b, Tensor)):
            continue
        if a.dtype and b.dtype and a.dtype != b.dtype:
            raise FixupError(
                f"{node.label} is malformed: result {index} is {describe(a)} in the then branch "
                f"and {describe(b)} in the else branch, but the element types must be the same"
            )
