"""Progress, and the report as a summary or a tree: coloured on a terminal, plain text when piped."""

from __future__ import annotations

import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any

from torch_mlir_fixup.files import printable
from torch_mlir_fixup.listening import Listener
from torch_mlir_fixup.passes.framework.report import Decision, Report, Segment
from torch_mlir_fixup.progress import plain_lines, spinner
from torch_mlir_fixup.tools.summary import duties, summary

_GROUP_ABOVE = 12
_NAMES_IN_A_GROUP = 3
_COLOURS = {
    "pruned": "green",
    "evaluated": "green",
    "removed": "green",
    "checked": "yellow",
    "dropped": "dim",
}


@dataclass
class _Line:
    """A headline in a style, plain details after it, and the lines below it."""

    headline: str
    style: str = ""
    details: str = ""
    children: list[_Line] = field(default_factory=list)


class Terminal(Listener):
    def __init__(self, quiet: bool, verbose: bool = False) -> None:
        self._quiet, self._verbose = quiet, verbose
        self._start = time.monotonic()
        self._console: Any = None
        if sys.stderr.isatty() and not quiet:
            from rich.console import Console

            self._console = Console(stderr=True, highlight=False, markup=False, emoji=False)

    def stage(self, what: str) -> AbstractContextManager[Any]:
        if self._quiet:
            return nullcontext()
        if self._console:
            return spinner(self._console, printable(what), self._start)
        return plain_lines(printable(what), self._start)

    def say(self, lines: Iterable[str]) -> None:
        for line in () if self._quiet else lines:
            print(printable(line), file=sys.stderr)

    def warn(self, risk: str) -> None:
        """For a module that may be wrong, so `--quiet` does not hide it."""
        print(f"warning: {printable(risk)}", file=sys.stderr)

    def show(self, report: Report, flags_are_applied: bool = False) -> None:
        if self._quiet:
            return
        if not self._verbose:
            self.say(summary(report))
        for root in _trees(report) if self._verbose else ():
            if self._console:
                self._console.print(_rich_tree(root))
            else:
                self.say(_indented(root, 0))
        self.say(duties(report, flags_are_applied))


def _indented(line: _Line, depth: int) -> Iterator[str]:
    yield "  " * depth + line.headline + line.details
    for child in line.children:
        yield from _indented(child, depth + 1)


def _rich_tree(line: _Line) -> Any:
    from rich.text import Text
    from rich.tree import Tree

    tree = Tree(
        Text.assemble((printable(line.headline), line.style), printable(line.details)), guide_style="dim"
    )
    tree.children = [_rich_tree(child) for child in line.children]
    return tree


def _trees(report: Report) -> Iterator[_Line]:
    for function in dict.fromkeys(item.function for item in (*report.decisions, *report.segments)):  # type: ignore[attr-defined]
        decisions = [decision for decision in report.decisions if decision.function == function]
        counts = Counter(decision.action for decision in decisions if decision.action != "checked")
        counts["checked at run time"] = sum(bool(decision.check) for decision in decisions)
        summary = ", ".join(f"{count} {action}" for action, count in counts.items() if count)
        lines = _level(decisions, 0, len(decisions) > _GROUP_ABOVE)
        lines += [_segment(segment) for segment in report.segments if segment.function == function]
        yield _Line(function, "bold", f": {summary}" if summary else "", lines)


def _level(decisions: list[Decision], depth: int, group: bool) -> list[_Line]:
    """The lines for the nodes whose `within` has this length, each with what lies inside it."""
    inside: dict[str, dict[str, list[Decision]]] = {}
    for decision in decisions:
        if len(decision.within) > depth and not (group and decision.action == "dropped"):
            owner, part = decision.within[depth : depth + 2]
            inside.setdefault(owner, {}).setdefault(part, []).append(decision)
    alike: dict[object, list[Decision]] = {}
    for decision in (d for d in decisions if len(d.within) == depth):
        stands_alone = not group or decision.node in inside
        kind = decision.op, decision.action, decision.proof, bool(decision.check)
        key = id(decision) if stands_alone else kind
        alike.setdefault(key, []).append(decision)

    def parts(owner: str) -> list[_Line]:
        return [
            _Line(part, "dim", "", _level(inner, depth + 2, group))
            for part, inner in inside.pop(owner, {}).items()
        ]

    lines = [_decision(same, parts(same[0].node)) for same in alike.values()]
    return lines + [_Line(f"'{owner}'", "dim", "", parts(owner)) for owner in list(inside)]


def _decision(same: list[Decision], inside: list[_Line]) -> _Line:
    first = same[0]
    op, proof = first.op.removeprefix("onnx."), f" [{first.proof}]" if first.proof else ""
    style = "yellow" if first.check else _COLOURS.get(first.action, "cyan")
    checks = [_Line("check: ", "yellow", d.check) for d in same[:_NAMES_IN_A_GROUP] if d.check]
    if len(same) == 1:
        side = f" to its {first.branch} branch" if first.branch else ""
        return _Line(
            f"{op} '{first.node}' {first.action}{side}{proof}", style, f": {first.reason}", checks + inside
        )
    names = ", ".join(f"'{d.node}'" for d in same[:_NAMES_IN_A_GROUP])
    if len(same) > _NAMES_IN_A_GROUP:
        names += ", ..."
    return _Line(f"{len(same)} x {op} {first.action}{proof}", style, f": {names}", checks)


def _segment(segment: Segment) -> _Line:
    headline = f"{segment.name}: {segment.ops} ops to {segment.target}"
    if segment.reason:
        return _Line(headline, "yellow", f": {segment.reason}")
    return _Line(headline, "green", "")
