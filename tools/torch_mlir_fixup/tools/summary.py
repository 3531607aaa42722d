"""What the command prints: what was repaired, what is checked, and what the user must still do."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator

from torch_mlir_fixup.passes.framework.report import WAY_OUT, Decision, Report

_MOST_NAMED = 4
_VERBS = {"sunk": "given its consumers", "selected": "made a select", "kept": "kept as control flow"}


def summary(report: Report) -> Iterator[str]:
    control = [d for d in report.decisions if d.action not in ("decomposed", "checked", "dropped")]
    rewritten = {
        (d.function, d.within, d.node): d for d in reversed(report.decisions) if d.action == "decomposed"
    }
    counts = Counter((_op(decision), decision.action) for decision in control)
    if control:
        parts = (f"{count} {op} {_VERBS.get(action, action)}" for (op, action), count in counts.items())
        yield "repaired: " + ", ".join(parts)
    if rewritten:
        ops = Counter(map(_op, rewritten.values())).most_common()
        yield "rewritten in plainer ops: " + _some(f"{count} {op}" for op, count in ops)
    if not control and not rewritten:
        yield "nothing needed repair"
    checks = list(dict.fromkeys(decision.check for decision in report.decisions if decision.check))
    if checks:
        more = f" (and {len(checks) - 1} more; see --verbose)" if checks[1:] else ""
        yield f"checked at run time: {checks[0]}{more}"
    fallbacks = [segment for segment in report.segments if segment.reason]
    if fallbacks:
        yield "lowered through linalg instead: " + _some(segment.name for segment in fallbacks)


def duties(report: Report, flags_are_applied: bool) -> Iterator[str]:
    yield from (f"note: {note}" for note in report.notes)
    yield from warnings(report, flags_are_applied)


def warnings(report: Report, flags_are_applied: bool = False) -> Iterator[str]:
    if not flags_are_applied:
        yield from (f"warning: {warning}" for warning in report.warnings)
    yield from (f"warning: will not lower: {entry}" for entry in report.unsupported)
    if report.unsupported:
        yield f"  {WAY_OUT}"


def _op(decision: Decision) -> str:
    return decision.op.rpartition(".")[2] if decision.op.startswith(("onnx.", "prim.")) else decision.op


def _some(items: Iterable[str]) -> str:
    listed = list(items)
    rest = f", and {len(listed) - _MOST_NAMED} more" if listed[_MOST_NAMED:] else ""
    return ", ".join(listed[:_MOST_NAMED]) + rest
