"""Runs the stages of one flag. It alone decides what is analysed again, and what is written back."""

from __future__ import annotations

import importlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from torch_mlir_fixup import targets
from torch_mlir_fixup.decompositions.framework.library import Library
from torch_mlir_fixup.decompositions.framework.user_files import UserFile
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.ir.applied import GUARDS, has_run, mark
from torch_mlir_fixup.ir.graph import Function, Program
from torch_mlir_fixup.ir.mlir_reader import read_program
from torch_mlir_fixup.ir.mlir_writer import write_program
from torch_mlir_fixup.limits import MAX_REPAIR_ROUNDS
from torch_mlir_fixup.passes.framework.options import Options, checked_options, nearest_names
from torch_mlir_fixup.passes.framework.report import Report
from torch_mlir_fixup.passes.framework.stages import FIXED_BUFFERS, FLAGS, STAGES, Phase, Stage
from torch_mlir_fixup.passes.framework.unit import Unit
from torch_mlir_fixup.patterns import populate_if_patterns
from torch_mlir_fixup.targets import Target


class Runner:
    """One flag with its options, for one target. Making one loads the user's files."""

    def __init__(self, flag: str, options: Options | None = None, target: Target | None = None) -> None:
        self.flag, self._options, self._target = flag, options or Options(), target or targets.mlir()
        self._files = [UserFile(path) for path in self._options.load]
        self._skipped = {name.strip().lstrip("-").removeprefix("fixup-") for name in self._options.skip}
        users_own = [decomposition for file in self._files for decomposition in file.decompositions]
        sets, only = self._target.decompositions, FLAGS[flag].only_decomposition
        self._library = Library(users_own, sets, self._skipped, only)
        if self._skipped:
            self._check_skipped()

    @staticmethod
    def of_flag(flag: str, given: Mapping[str, Any]) -> Runner:
        """For a pipeline of the user's own, whose options are not checked yet."""
        options = checked_options(flag, given)
        return Runner(
            flag, options, replace(targets.mlir(), has_fixed_buffers=bool(given.get(FIXED_BUFFERS)))
        )

    def _check_skipped(self) -> None:
        names = self._library.names() | {stage.name for stage in STAGES.values() if stage.can_be_skipped}
        for name in sorted(self._skipped - names):
            raise FixupError(
                f"--skip: there is no decomposition or workaround '{name}'; "
                f"the nearest names are {nearest_names(name, sorted(names))}"
            )

    def run_on_module(self, module: Any, report: Report) -> None:
        program = read_program(module)
        self.run(program, report)
        self.write(program)

    def run(self, program: Program, report: Report) -> None:
        """Edit the graphs. The module stays as it is until `write`."""
        report.notes += program.notes
        units: list[Unit] = []
        for function in program.functions:
            units.append(Unit(function, program, report, self._options, self._library, self._target))
        left_out = self._skipped | self._target.spared_stages
        for phase in FLAGS[self.flag].phases:
            stages = [STAGES[name] for name in phase.stages.split() if name not in left_out]
            for unit in units:
                unit.has_guards = phase.has_guards and not has_run(GUARDS, unit.function)
            if phase.repeats:
                for unit in units:
                    _run_rounds(phase, stages, unit)
            else:
                for stage in stages:
                    for unit in units:
                        _run_stage(stage, unit)
            for unit in units:
                if unit.has_guards and unit.function.opset:
                    mark(GUARDS, unit.function)
            units = _without_inlined(units, program)
        for unit in units:
            unit.report_declines()
        if self._target.format == "onnx":
            for file in (file for file in self._files if file.has_patterns):
                report.warnings.append(f"the patterns of {file.path} work on MLIR, so ONNX output gets none")

    def write(self, program: Program) -> None:
        if any(file.has_patterns for file in self._files):
            for function in program.functions:
                function.is_edited = True
        write_program(program, self._apply_patterns)

    def _apply_patterns(self, function: Function, op: Any) -> None:
        files = [file for file in self._files if file.has_patterns]
        if not (function.converts_ifs or files):
            return
        from torch_mlir import rewrite

        patterns = rewrite.RewritePatternSet()
        if function.converts_ifs:
            populate_if_patterns(patterns)
        for file in files:
            file.populate_patterns(patterns)
        rewrite.walk_and_apply_patterns(op, patterns.freeze())
        for file in files:
            file.raise_pattern_error()


def _run_stage(stage: Stage, unit: Unit) -> bool:
    """Returns whether the stage outdated the analysis."""
    unit.begin(stage.name)
    changed = importlib.import_module(stage.module).run(unit)
    return bool(changed) and unit.settle_after_edits(stage.keeps_facts)


def _run_rounds(phase: Phase, stages: list[Stage], unit: Unit) -> None:
    if phase.only_with and not unit.function.contains(*phase.only_with):
        return
    unit.rounds = 0
    while unit.rounds <= MAX_REPAIR_ROUNDS:
        for stage in stages:
            if _run_stage(stage, unit):
                unit.rounds += not stage.keeps_facts
                break
        else:
            return
    raise FixupError(f"repairing '{unit.function.name}' does not end within {MAX_REPAIR_ROUNDS} rounds")


def _without_inlined(units: list[Unit], program: Program) -> list[Unit]:
    for unit in units:
        if unit.function in program.removed:
            program.functions.remove(unit.function)
    return [unit for unit in units if unit.function not in program.removed]
