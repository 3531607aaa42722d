"""Outlines each run of tensor ops without control flow, and lowers it through the target's pipeline."""

from __future__ import annotations

from collections import Counter
from typing import Any

from torch_mlir import ir

from torch_mlir_fixup.ir.edits import remove_dead_code
from torch_mlir_fixup.ir.effects import has_effect
from torch_mlir_fixup.ir.graph import Block, Function, Node, Value
from torch_mlir_fixup.lowering.partition import Partitioner
from torch_mlir_fixup.lowering.pipelines import HOST, lower_alone
from torch_mlir_fixup.lowering.tosa_defects import TosaDefects
from torch_mlir_fixup.native import NativeFailure
from torch_mlir_fixup.passes.framework.report import Segment


class Splitter:
    """`host` is what the rest of the function will be lowered to. The function must have no dead code."""

    def __init__(
        self, function: Function, target: str, context: Any, host: str = HOST, min_size: int = 1
    ) -> None:
        self._function, self._target, self._context = function, target, context
        self._host, self._min_size = host, min_size
        self._parts = Partitioner(function)
        self._declarations: list[Function] = []
        self.lowered: list[Any] = []
        self.segments: list[Segment] = []
        self._miscompiled = self._find_miscompiled() if target == "tosa" else {}
        self._parts.host.update(self._miscompiled)

    @property
    def reasons(self) -> dict[Node, str]:
        """Why each op of the host is there."""
        return self._parts.host

    @property
    def op_count(self) -> int:
        return sum(map(self._parts.is_work, self._function.body.walk()))

    def lower_in_one_piece(self) -> Any:
        """A module with the whole function, if the stock pipeline takes it and gets it right."""
        if self._miscompiled or any(node.blocks or has_effect(node) for node in self._function.body.nodes):
            return None
        try:
            return lower_alone(self._function, self._target, self._context)
        except NativeFailure:
            return None

    def split(self) -> list[Function]:
        """Make the function the host. Returns the declarations of the functions that it now calls."""
        body = self._function.body
        # The host is rebuilt only at the end, because the partitioner reads the original.
        plans: dict[Block, list[Node]] = {}
        self._plan(body, plans)
        self._rebuild(body, plans, {})
        remove_dead_code(body)
        self._note_fallbacks()
        return self._declarations

    def _find_miscompiled(self) -> dict[Node, str]:
        defects, found = TosaDefects(self._lower_one), {}
        for node in filter(self._parts.is_work, self._function.body.walk()):
            if node not in self._parts.host and (reason := defects.why_wrong(node)):
                found[node] = reason
        return found

    def _plan(self, block: Block, plans: dict[Block, list[Node]]) -> None:
        """Find the order of a block's host ops and calls."""
        parts = self._parts
        runs = parts.runs(block)
        tried = list(map(self._lower, runs[::2]))
        if any(isinstance(outcome, NativeFailure) for outcome in tried):
            # Most often a few ops are to blame, and the others can still go to the target.
            for run, outcome in zip(runs[::2], tried):
                for node in run if isinstance(outcome, NativeFailure) else ():
                    if isinstance(self._lower([node]), NativeFailure):
                        parts.host[node] = f"{self._target} rejects it"
            runs = parts.runs(block)
            tried = list(map(self._lower, runs[::2]))
        plan = plans[block] = []
        for level, run in enumerate(runs):
            outcome = None if level % 2 else tried[level // 2]
            if isinstance(outcome, NativeFailure):
                parts.host.update(dict.fromkeys(run, f"{self._target} rejects its segment: {outcome.reason}"))
            elif not level % 2 and len(run) < self._min_size:
                parts.host.update(dict.fromkeys(run, "its segment is below --min-segment-size"))
            elif outcome:
                run = [self._call(run, outcome)]
            plan += run
        for node in plan:
            for inner in node.blocks:
                self._plan(inner, plans)

    def _lower(self, run: list[Node]) -> Any:
        """The lowered module or the failure; None for a run that nothing reads."""
        function, _, outputs = self._parts.outline(run, "main")
        try:
            return lower_alone(function, self._target, self._context, self._host) if outputs else None
        except NativeFailure as failure:
            return failure

    def _lower_one(self, node: Node) -> Any:
        outcome = self._lower([node])
        return None if isinstance(outcome, NativeFailure) else outcome

    def _call(self, run: list[Node], lowered: Any) -> Node:
        name = f"{self._function.name}.{self._target}.{len(self.lowered)}"
        function, inputs, outputs = self._parts.outline(run, name)
        function.body, function.public = Block(function.body.args, terminator=""), False
        self._declarations.append(function)
        lowered.body.operations[-1].attributes["sym_name"] = ir.StringAttr.get(name, self._context)
        self.lowered.append(lowered)
        self._note(name, self._target, len(run))
        call = Node("func.call", inputs, attrs={"callee": ir.FlatSymbolRefAttr.get(name, self._context)})
        call.results = outputs
        return call

    def _rebuild(self, block: Block, plans: dict[Block, list[Node]], made: dict[Value, Value]) -> None:
        block.nodes, made = [], dict(made)
        for node in plans[block]:
            block.nodes += self._parts.glue_for(filter(None, node.operands), made)
            node.operands = [value and made.get(value, value) for value in node.operands]
            for inner in node.blocks:
                self._rebuild(inner, plans, made)
            for result in node.results:
                result.producer = node
            block.nodes.append(node)
        block.nodes += self._parts.glue_for(block.outputs, made)
        block.outputs = [made.get(value, value) for value in block.outputs]

    def _note(self, name: str, target: str, ops: int, reason: str | None = None) -> None:
        self.segments.append(Segment(self._function.name, name, target, ops, reason))

    def _note_fallbacks(self) -> None:
        plain: Counter[tuple[str, str]] = Counter()
        for node, reason in self._parts.host.items():
            if node.blocks:
                self._note(node.label, HOST, 1, reason)
            else:
                plain[node.op.removeprefix("torch."), reason] += 1
        for (op, reason), count in plain.items():
            self._note(op, HOST, count, reason)
