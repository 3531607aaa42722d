"""Shape inference for a loop: a fixed point with widening, refined by running the loop if that is cheap."""

from __future__ import annotations

import numpy as np

from torch_mlir_fixup.analysis.findings import MUST_FAIL, Verdict
from torch_mlir_fixup.analysis.rules import Invalid
from torch_mlir_fixup.analysis.rules.torch_scalars import OPAQUE
from torch_mlir_fixup.analysis.scope import Scope
from torch_mlir_fixup.analysis.walking import Walking
from torch_mlir_fixup.facts import arithmetic as ar
from torch_mlir_fixup.facts import dims
from torch_mlir_fixup.facts.dims import MAX_SIZE, Dim
from torch_mlir_fixup.facts.dtypes import INT64_MAX, INTEGER_RANGES
from torch_mlir_fixup.facts.joins import Widening
from torch_mlir_fixup.facts.values import (
    UNKNOWN,
    Fact,
    Scalar,
    Sequence,
    Tensor,
    constant,
    describe,
    is_constant,
    of_integers,
    single_integer,
)
from torch_mlir_fixup.ir.control import LoopView
from torch_mlir_fixup.ir.graph import Node, Value
from torch_mlir_fixup.ir.types import INT, TensorType, fact_of
from torch_mlir_fixup.limits import MAX_EVALUATED_TRIPS, MAX_FOLDED_ELEMENTS, MAX_PEELED_TRIPS

# Below this many enclosing loops, a fixed point starts afresh each time. Deeper ones resume, which
# loses a little precision and keeps the time from doubling with every level.
_RESUME_DEPTH = 3


class LoopAnalysis:
    def __init__(self, walker: Walking) -> None:
        self._walker = walker
        self._fixed_points: dict[Node, list[Fact]] = {}

    def visit(self, node: Node, scope: Scope) -> list[Fact]:
        loop, findings = LoopView(node), self._walker.findings
        record = not scope.depth
        initial = scope.facts(loop.initial)
        limit = self._limit(loop, scope)
        starts = ar.at_least(limit, 1)
        if loop.condition:
            starts = ar.both(starts, self._walker.condition(loop.condition, scope))
        runs = scope.knowledge.truth(starts)
        widening = Widening()
        try:
            carried, inner = self._fixed_point(loop, scope, initial, limit, widening)
        except Invalid as error:
            if runs or not self._walker.decide:
                raise
            scope.knowledge.assume(starts, False)
            if record:
                findings.verdicts[node] = Verdict(False, MUST_FAIL, f"in its body, {error}", runs is None)
                findings.trips[node] = 0
            items = [fact_of(value.type) for value in loop.scan_yields]
            return initial + self._stacked(loop, items, 0, widening.start)
        goes_on = not loop.next_condition or inner.knowledge.truth(
            self._walker.condition(loop.next_condition, inner)
        )
        trips = ar.select(starts, ar.as_size(limit), 0) if loop.condition else ar.as_size(limit)
        if runs is False and self._walker.decide:
            trips = 0
        elif not goes_on or dims.bounds(limit)[0] > MAX_SIZE:
            trips = dims.unknown((int(bool(runs)), max(min(dims.bounds(limit)[1], MAX_SIZE), 1)))
        stacks = self._stacked(loop, inner.facts(loop.scan_yields), trips, widening.start)
        results = (initial if trips == 0 else carried) + stacks
        evaluated = self._evaluate(loop, scope, initial, limit) if runs and self._walker.decide else None
        if evaluated:
            trips, results = evaluated
        if record:
            if isinstance(trips, int):
                findings.trips[node] = trips
            if evaluated:
                findings.evaluated.add(node)
            if not goes_on:
                findings.stop_early.add(node)
            if self._sizes_may_vary(loop, inner, widening.start):
                findings.unproven.add(node)
            if node.op == "onnx.Loop" and not all(map(_same_rank, initial, carried)):
                self._find_settling(loop, scope, initial)
        return results

    def _find_settling(self, loop: LoopView, scope: Scope, initial: list[Fact]) -> None:
        """Follow the first trips, to see whether the ranks stay after them. No fact rests on this."""
        carried, first_rows = initial, None
        for trips in range(MAX_PEELED_TRIPS + 1):
            inner = Scope(scope, speculate=True)
            try:
                self._run_body(loop, inner, dims.unknown((0, MAX_SIZE)), carried)
            except Invalid:
                return
            following, rows = inner.facts(loop.carried_yields), inner.facts(loop.scan_yields)
            if not all(map(_is_typed, following + rows)):
                return
            first_rows = first_rows or rows
            if all(map(_same_rank, carried, following)):
                if trips:
                    self._walker.findings.settling[loop.node] = first_rows
                return
            carried = following

    def _sizes_may_vary(self, loop: LoopView, inner: Scope, start: int) -> bool:
        """Scan inputs must have one length, and a scan output one shape on every trip."""
        lengths = {self._scanned(loop, inner, index)[0] for index in range(len(loop.scan_inputs))}
        sizes = (dim for item in inner.facts(loop.scan_yields) for dim in getattr(item, "shape", None) or ())
        return len(lengths) > 1 or any(dims.born_since(dim, start) for dim in sizes)

    def _limit(self, loop: LoopView, scope: Scope) -> Dim:
        if loop.is_scan:
            lengths = [self._scanned(loop, scope, index)[0] for index in range(len(loop.scan_inputs))]
            return min(lengths, key=lambda length: not isinstance(length, int))
        known = single_integer(scope[loop.limit]) if loop.limit else INT64_MAX
        return dims.unknown(INTEGER_RANGES["si64"], from_data=True) if known is None else known

    def _scanned(self, loop: LoopView, scope: Scope, index: int) -> tuple[Dim, Tensor]:
        """The length of a scan input, and one slice of it."""
        whole, axis = scope[loop.scan_inputs[index]], loop.scan_option("scan_input_axes", index)
        if not isinstance(whole, Tensor) or whole.shape is None:
            return dims.unknown(), Tensor(getattr(whole, "dtype", None), None)
        if not -len(whole.shape) <= axis < len(whole.shape):
            raise Invalid(loop.node, f"cannot scan axis {axis} of {describe(whole)}")
        sizes = list(whole.shape)
        return sizes.pop(axis), Tensor(whole.dtype, tuple(sizes))

    def _run_body(self, loop: LoopView, inner: Scope, trip: Dim, carried: list[Fact]) -> None:
        inner.loops += 1
        if loop.trip_arg:
            inner[loop.trip_arg] = _control_fact(loop.trip_arg, "si64", trip, None)
        if loop.condition_arg:
            first = inner[loop.condition] if loop.condition else None
            inner[loop.condition_arg] = _control_fact(loop.condition_arg, "i1", 1, first)
        for index, arg in enumerate(loop.scan_args):
            inner[arg] = self._scanned(loop, inner, index)[1]
        inner.bind(loop.carried_args, carried)
        self._walker.walk(loop.body, inner)

    def _fixed_point(
        self, loop: LoopView, scope: Scope, carried: list[Fact], limit: Dim, widening: Widening
    ) -> tuple[list[Fact], Scope]:
        earlier = self._fixed_points.get(loop.node, []) if scope.loops >= _RESUME_DEPTH else []
        if earlier and all(map(_same_rank, carried, earlier)):
            carried = list(map(widening.widen, carried, earlier))
        while True:
            inner = Scope(scope)
            trip = dims.unknown((0, max(min(dims.bounds(limit)[1] - 1, MAX_SIZE), 0)))
            inner.knowledge.assume(ar.less(trip, limit))
            self._run_body(loop, inner, trip, carried)
            if not scope.depth:
                self._walker.findings.first_yields.setdefault(loop.node, inner.facts(loop.carried_yields))
            widening.grew = False
            wider = list(map(widening.widen, carried, inner.facts(loop.carried_yields)))
            if not widening.grew:
                self._fixed_points[loop.node] = carried
                return carried, inner
            carried = wider

    def _stacked(self, loop: LoopView, items: list[Fact], trips: Dim, start: int) -> list[Fact]:
        results: list[Fact] = []
        for index, item in enumerate(items):
            if not isinstance(item, Tensor) or item.shape is None:
                results.append(Tensor(getattr(item, "dtype", None), None))
                continue
            sizes = [_size_of_rows(dim, trips, start) for dim in item.shape]
            axis = loop.scan_option("scan_output_axes", index)
            if not -len(sizes) - 1 <= axis <= len(sizes):
                raise Invalid(loop.node, f"cannot stack {describe(item)} along axis {axis}")
            sizes.insert(axis % (len(sizes) + 1), trips)
            results.append(Tensor(item.dtype, tuple(sizes)))
        return results

    def _evaluate(
        self, loop: LoopView, scope: Scope, carried: list[Fact], limit: Dim
    ) -> tuple[int, list[Fact]] | None:
        """Run the loop trip by trip, as long as it needs no tensor data that is unknown."""
        is_known = is_constant if loop.node.is_onnx else _holds_no_tensor
        if (
            loop.is_scan
            or not isinstance(limit, int)
            or any(OPAQUE in node.attrs for node in loop.body.nodes)
        ):
            return None
        rows: list[list[Fact]] = []
        while len(rows) < limit:
            is_over_budget = len(rows) == MAX_EVALUATED_TRIPS or self._walker.steps_left <= 0
            if is_over_budget or not all(map(is_known, carried)):
                return None
            inner = Scope(scope, speculate=True)
            try:
                self._run_body(loop, inner, len(rows), carried)
            except Invalid:
                return None
            carried = inner.facts(loop.carried_yields)
            rows.append(inner.facts(loop.scan_yields))
            assert loop.next_condition
            goes_on = single_integer(inner[loop.next_condition])
            if not isinstance(goes_on, int) or not all(map(is_constant, rows[-1])):
                return None
            if not goes_on:
                break
        stacks = [_stack_constants(column) for column in zip(*rows)]
        known = carried + [stack for stack in stacks if stack]
        if len(known) != len(loop.node.results) or not all(map(is_known, known)):
            return None
        return len(rows), known


def _size_of_rows(dim: Dim, trips: Dim, start: int) -> Dim:
    """With no trip, nothing tells a dynamic size of a scan output, and onnxruntime makes it 0."""
    if isinstance(dim, int):
        return dim
    after_some_trips = dims.unknown() if dims.born_since(dim, start) else dim
    return ar.select(ar.equal(trips, 0), 0, after_some_trips)


def _control_fact(arg: Value, dtype: str, value: Dim, initial: Fact | None) -> Fact:
    """onnxruntime makes the trip number and the condition a vector if the body declares them so."""
    if arg.type == INT:
        return Scalar("int", value)
    declared = arg.type.shape if isinstance(arg.type, TensorType) else None
    rank = len(declared) if declared is not None else getattr(initial, "rank", 0) or 0
    return of_integers(dtype, (1,) * min(rank, 1), [value])


def _same_rank(a: Fact, b: Fact) -> bool:
    return type(a) is type(b) and (not isinstance(a, Tensor) or a.rank == getattr(b, "rank", None))


def _is_typed(fact: Fact) -> bool:
    if isinstance(fact, Tensor):
        return fact.dtype is not None and fact.shape is not None
    return fact is not UNKNOWN


def _holds_no_tensor(fact: Fact) -> bool:
    return isinstance(fact, Scalar) or (isinstance(fact, Sequence) and fact.items is not None)


def _stack_constants(column: tuple[Fact, ...]) -> Tensor | None:
    arrays = [item.data for item in column if isinstance(item, Tensor) and item.data is not None]
    first = column[0]
    if not isinstance(first, Tensor) or not first.dtype or len({array.shape for array in arrays}) != 1:
        return None
    if len(arrays) * arrays[0].size > MAX_FOLDED_ELEMENTS:
        return None
    return constant(first.dtype, np.stack(arrays))
