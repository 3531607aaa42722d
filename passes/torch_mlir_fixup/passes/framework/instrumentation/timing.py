"""`--mlir-timing`: one report for our stages and for the native passes between them."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any

from torch_mlir_fixup.passes.framework.instrumentation.flags import MlirFlags
from torch_mlir_fixup.passes.framework.instrumentation.instrument import banner
from torch_mlir_fixup.passes.framework.stages import FLAGS, Stage
from torch_mlir_fixup.passes.framework.unit import Unit

_ANALYSIS = "(A) Facts"


@dataclass
class _Timer:
    name: str
    seconds: float = 0.0
    children: list[_Timer] = field(default_factory=list)

    def child(self, name: str) -> _Timer:
        """All runs of one name add up."""
        found = next((child for child in self.children if child.name == name), None)
        if found is None:
            self.children.append(found := _Timer(name))
        return found

    def walk(self, depth: int = 0) -> Iterator[tuple[int, _Timer]]:
        for child in self.children:
            yield depth, child
            yield from child.walk(depth + 1)

    @contextmanager
    def running(self) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        finally:
            self.seconds += time.perf_counter() - start


class Timing:
    def __init__(self, flags: MlirFlags) -> None:
        self.is_on = flags.is_on("mlir-timing")
        self._is_list = flags.choice("mlir-timing-display", "tree", "list") == "list"
        self._is_json = flags.choice("mlir-output-format", "text", "json") == "json"
        self._start = time.perf_counter()
        self._root = self._pass = _Timer("root")

    def around_pass(self, flag: str, module: Any) -> AbstractContextManager[None]:
        self._pass = _Timer(flag)
        self._root.children.append(self._pass)
        return self._pass.running()

    @contextmanager
    def around_stage(self, stage: Stage, unit: Unit) -> Iterator[None]:
        is_pipeline = FLAGS[self._pass.name].is_pipeline
        timer = self._pass.child(stage.pass_name) if is_pipeline else self._pass
        before = unit.seconds_in_analysis
        try:
            with timer.running() if is_pipeline else nullcontext():
                yield
        finally:
            if unit.seconds_in_analysis > before:
                timer.child(_ANALYSIS).seconds += unit.seconds_in_analysis - before

    def add_native(self, report: str) -> None:
        """Take in the tree that a run of the native tool has printed as JSON."""
        for timer in _read(json.loads(report)):
            if timer.name in ("Parser", "Output"):
                self._root.child(timer.name).seconds += timer.seconds
            elif timer.name not in ("Rest", "Total"):
                self._root.children.append(timer)

    def report(self) -> str:
        total = time.perf_counter() - self._start
        timers = sorted(self._root.children, key=lambda timer: timer.name == "Output")
        rest = total - sum(timer.seconds for timer in timers)
        if self._is_list:
            merged = _Timer("root")
            for _, timer in self._root.walk():
                merged.child(timer.name).seconds += timer.seconds
            timers = sorted(merged.children, key=lambda timer: -timer.seconds)
        shown = _Timer("root", total, [*timers, _Timer("Rest", rest), _Timer("Total", total)])
        if self._is_json:
            return json.dumps(_as_json(shown, total), indent=2) + "\n"
        lines = [f"  Total Execution Time: {total:.4f} seconds", "", "  ----Wall Time----  ----Name----"]
        for depth, timer in shown.walk():
            share = 100 * timer.seconds / total
            lines.append(f"  {timer.seconds:8.4f} ({share:5.1f}%)  {'  ' * depth}{timer.name}")
        return banner("Execution time report") + "\n".join(lines) + "\n"


def _read(entries: list[dict[str, Any]]) -> list[_Timer]:
    """MLIR ends each inner list with an empty entry."""
    return [
        _Timer(entry["name"], entry["wall"]["duration"], _read(entry.get("passes", [])))
        for entry in entries
        if entry
    ]


def _as_json(parent: _Timer, total: float) -> list[dict[str, Any]]:
    return [
        {
            "wall": {
                "duration": round(timer.seconds, 4),
                "percentage": round(100 * timer.seconds / total, 1),
            },
            "name": timer.name,
            "passes": _as_json(timer, total),
        }
        for timer in parent.children
    ]
