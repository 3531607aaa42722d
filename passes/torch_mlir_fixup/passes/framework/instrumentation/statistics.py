"""`--mlir-pass-statistics`: how often each stage ran, and what it did."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from torch_mlir_fixup.passes.framework.instrumentation.flags import MlirFlags
from torch_mlir_fixup.passes.framework.instrumentation.instrument import banner
from torch_mlir_fixup.passes.framework.stages import FLAGS, Stage
from torch_mlir_fixup.passes.framework.unit import Unit

# Every other statistic counts an action of the report.
_MEANINGS = {
    "runs": "Number of times it ran",
    "ops-added": "Number of ops added",
    "ops-removed": "Number of ops removed",
}


class Statistics:
    def __init__(self, flags: MlirFlags) -> None:
        self.is_on = flags.is_on("mlir-pass-statistics")
        self._is_list = flags.choice("mlir-pass-statistics-display", "pipeline", "list") == "list"
        # Each pass that ran, with its counts by the name that they are shown under.
        self._passes: list[tuple[str, defaultdict[str, Counter[str]]]] = []
        self._native = ""

    @contextmanager
    def around_pass(self, flag: str, module: Any) -> Iterator[None]:
        counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        counts[flag]["runs"] = 1
        self._passes.append((flag, counts))
        yield

    @contextmanager
    def around_stage(self, stage: Stage, unit: Unit) -> Iterator[None]:
        flag, by_name = self._passes[-1]
        counts = by_name[flag]
        if FLAGS[flag].is_pipeline:
            counts = by_name[stage.pass_name]
            counts["runs"] += 1
        before, decided = _ops(unit), len(unit.report.decisions)
        yield
        after = _ops(unit)
        counts["ops-added"] += (after - before).total()
        counts["ops-removed"] += (before - after).total()
        counts.update(decision.action for decision in unit.report.decisions[decided:])

    def add_native(self, entries: str) -> None:
        self._native += entries

    def report(self) -> str:
        lines: list[str] = []
        if self._is_list:
            merged: defaultdict[str, Counter[str]] = defaultdict(Counter)
            for _, by_name in self._passes:
                for name, counts in by_name.items():
                    merged[name].update(counts)
            for name in sorted(merged):
                lines += _entry("  ", name, merged[name])
        else:
            for flag, by_name in self._passes:
                for name, counts in by_name.items():
                    lines += _entry("" if name == flag else "  ", name, counts)
        return banner("Pass statistics report") + "".join(lines) + self._native + "\n"


def _ops(unit: Unit) -> Counter[str]:
    return Counter(node.kind for node in unit.function.body.walk())


def _entry(indent: str, name: str, counts: Counter[str]) -> Iterator[str]:
    yield f"{indent}{name}\n"
    shown = {key: str(count) for key, count in sorted(counts.items()) if count}
    key_width, count_width = max(map(len, shown)), max(map(len, shown.values()))
    for key, count in shown.items():
        meaning = _MEANINGS.get(key, f"Number of nodes {key}")
        yield f"{indent}  (S) {count:>{count_width}} {key:<{key_width}} - {meaning}\n"
