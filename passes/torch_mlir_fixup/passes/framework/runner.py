"""Runs the stages of one flag. It alone decides what is analysed again, and what is written back."""

from __future__ import annotations

import importlib
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any

from torch_mlir_fixup import targets
from torch_mlir_fixup.decompositions.framework.library import Library
from torch_mlir_fixup.decompositions.framework.user_files import UserFile
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.garbage import seldom_collected
from torch_mlir_fixup.ir.applied import GUARDS, has_run, mark
from torch_mlir_fixup.ir.graph import Program
from torch_mlir_fixup.ir.mlir_reader import read_program
from torch_mlir_fixup.ir.mlir_writer import write_program
from torch_mlir_fixup.limits import MAX_REPAIR_ROUNDS
from torch_mlir_fixup.passes.framework.instrumentation.instrument import Instrument
from torch_mlir_fixup.passes.framework.options import Options, checked_options, nearest_names
from torch_mlir_fixup.passes.framework.report import Report
from torch_mlir_fixup.passes.framework.stages import FLAGS, STAGES, USER_PATTERNS, Phase, Stage
from torch_mlir_fixup.passes.framework.unit import Unit
from torch_mlir_fixup.passes.framework.writing import apply_if_patterns
from torch_mlir_fixup.passes.workarounds.iree_defects import DEFECTS
from torch_mlir_fixup.targets import Target


class Runner:
    """One flag with its options, for one target. Making one loads the user's files."""

    def __init__(self, flag: str, options: Options | None = None, target: Target | None = None) -> None:
        self.flag, self._options, self._target = flag, options or Options(), target or targets.mlir()
        self.files = [UserFile(path) for path in self._options.load]
        self._skipped = set(self._options.skip)
        users_own = [decomposition for file in self.files for decomposition in file.decompositions]
        self._library = Library(users_own, self._target.decompositions, self._skipped, self._options.only)
        if self._skipped or self._options.only:
            self._check_names()
        if flag == STAGES[USER_PATTERNS].pass_name and not any(file.has_patterns for file in self.files):
            raise FixupError(f"{flag} needs --load with a file that defines populate_patterns(patterns)")

    @staticmethod
    def of_flag(flag: str, given: Mapping[str, Any]) -> Runner:
        """For a pipeline of the user's own, whose options are not checked yet."""
        return Runner(flag, checked_options(flag, given))

    def _check_names(self) -> None:
        decompositions = self._library.names()
        workarounds = {stage.name for stage in STAGES.values() if stage.can_be_skipped}
        workarounds |= {defect.name for defect in DEFECTS}
        _require_known(self._skipped, decompositions | workarounds, "--skip", "decomposition or workaround")
        _require_known(set(self._options.only), decompositions, "only", "decomposition")

    def stages_of(self, phase: Phase) -> list[Stage]:
        left_out = self._skipped | self._target.spared_stages
        return [STAGES[name] for name in phase.stages.split() if name not in left_out]

    def run_on_module(self, module: Any, report: Report, instruments: Sequence[Instrument] = ()) -> None:
        with ExitStack() as stack:
            for instrument in instruments:
                stack.enter_context(instrument.around_pass(self.flag, module))
            program = read_program(module)
            self.run(program, report, instruments)
            self.write(program)

    @seldom_collected()
    def run(self, program: Program, report: Report, instruments: Sequence[Instrument] = ()) -> None:
        """Edit the graphs. The module stays as it is until `write`."""
        report.notes += program.notes
        pattern_files = [file for file in self.files if file.has_patterns]
        units = [
            Unit(function, program, report, self._options, self._library, self._target, pattern_files)
            for function in program.functions
        ]
        for phase in FLAGS[self.flag].phases:
            stages = self.stages_of(phase)
            for unit in units:
                unit.has_guards = phase.has_guards and not has_run(GUARDS, unit.function)
            if phase.repeats:
                for unit in units:
                    _run_rounds(phase, stages, unit, instruments)
            else:
                for stage in stages:
                    for unit in units:
                        _run_stage(stage, unit, instruments)
            for unit in units:
                if unit.has_guards and unit.function.opset:
                    mark(GUARDS, unit.function)
            units = _without_inlined(units, program)
        for unit in units:
            unit.report_declines()

    def write(self, program: Program) -> None:
        write_program(program, apply_if_patterns)


def _require_known(given: set[str], known: set[str], option: str, kind: str) -> None:
    for name in sorted(given - known):
        nearest = nearest_names(name, sorted(known))
        raise FixupError(f"{option}: there is no {kind} '{name}'; the nearest names are {nearest}")


def _run_stage(stage: Stage, unit: Unit, instruments: Sequence[Instrument]) -> bool:
    """Returns whether the stage outdated the analysis."""
    with ExitStack() as stack:
        for instrument in instruments:
            stack.enter_context(instrument.around_stage(stage, unit))
        unit.begin(stage.name)
        changed = importlib.import_module(stage.module).run(unit)
        return bool(changed) and unit.settle_after_edits(stage.keeps_facts)


def _run_rounds(phase: Phase, stages: list[Stage], unit: Unit, instruments: Sequence[Instrument]) -> None:
    if phase.only_with and not unit.function.contains(*phase.only_with):
        return
    unit.rounds = 0
    while unit.rounds <= MAX_REPAIR_ROUNDS:
        for stage in stages:
            if _run_stage(stage, unit, instruments):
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
