"""One module in which straight-line tensor code is the target's, and the rest is linalg and scf."""

from __future__ import annotations

from collections import Counter
from typing import Any

from torch_mlir import ir

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.ir.edits import remove_dead_code
from torch_mlir_fixup.ir.effects import has_effect
from torch_mlir_fixup.ir.graph import Block, Function, Node, Program, Value
from torch_mlir_fixup.ir.mlir_writer import write_module
from torch_mlir_fixup.lowering.partition import Partitioner
from torch_mlir_fixup.lowering.targets import HOST, lower_alone, lower_host
from torch_mlir_fixup.native import NativeFailure
from torch_mlir_fixup.passes.framework.report import Report, Segment


def lower_mixed(program: Program, target: str, report: Report, min_size: int, no_fallback: bool) -> Any:
    context = program.module.context
    hosts: list[Function] = []
    lowered: list[Any] = []
    for function in program.functions:
        splitter = _Splitter(function, target, context, min_size)
        hosts += splitter.split()
        lowered += splitter.lowered
        report.segments += splitter.segments
    if no_fallback and (segment := next((s for s in report.segments if s.reason), None)):
        raise FixupError(
            f"--no-fallback: {segment.name} in '{segment.function}' cannot go to {target}: {segment.reason}"
        )
    module = lower_host(write_module(hosts, context))
    symbols = ir.SymbolTable(module.operation)
    for part in lowered:
        op = part.body.operations[-1]
        if (name := op.attributes["sym_name"].value) in symbols:
            symbols.erase(symbols[name])
            op.attributes["sym_visibility"] = ir.StringAttr.get("private", context)
        op.clone(ir.InsertionPoint(module.body))
    return module


class _Splitter:
    def __init__(self, function: Function, target: str, context: Any, min_size: int) -> None:
        remove_dead_code(function.body)
        self._function, self._target, self._context, self._min_size = function, target, context, min_size
        self._parts = Partitioner(function)
        self._declarations: list[Function] = []
        self.lowered: list[Any] = []
        self.segments: list[Segment] = []

    def split(self) -> list[Function]:
        """The functions that the host keeps: none, if the target takes the whole one."""
        function = self._function
        if not any(node.blocks or has_effect(node) for node in function.body.nodes):
            try:
                self.lowered.append(lower_alone(function, self._target, self._context, called=False))
            except NativeFailure:
                pass
            else:
                self._note(function.name, self._target, sum(map(self._parts.is_work, function.body.nodes)))
                return []
        # The host is rebuilt only at the end, because the partitioner reads the original.
        plans: dict[Block, list[Node]] = {}
        self._plan(function.body, plans)
        self._rebuild(function.body, plans, {})
        remove_dead_code(function.body)
        self._note_fallbacks()
        return [function, *self._declarations]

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
            return lower_alone(function, self._target, self._context, called=True) if outputs else None
        except NativeFailure as failure:
            return failure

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
