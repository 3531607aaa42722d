"""Hands `--load` and `--skip` to our passes, so that the patterns of a file run once."""

from __future__ import annotations

from torch_mlir_fixup.passes.framework.instrumentation.flags import Option
from torch_mlir_fixup.passes.framework.runner import Runner
from torch_mlir_fixup.passes.framework.stages import PIPELINE, STAGES, USER_PATTERNS
from torch_mlir_fixup.tools.opt.steps import OurPass, Step

_PATTERNS_PASS = STAGES[USER_PATTERNS].pass_name
WITHOUT_PATTERNS: Option = ("skip", USER_PATTERNS)


def share_options(steps: list[Step], load: list[str], skip: list[str]) -> list[str]:
    """Edits the steps, and returns warnings."""
    warnings = []
    if not any(isinstance(step, OurPass) for step in steps):
        # A mistake in either flag is an error even where no pass reads it.
        files = Runner.of_flag(PIPELINE, {"load": load, "skip": skip}).files
        if any(file.has_patterns for file in files):
            steps.insert(0, OurPass(_PATTERNS_PASS, []))
        warnings = [
            f"warning: the decompositions of {file.path} need --fixup-decompose or --{PIPELINE}"
            for file in files
            if file.decompositions
        ]
    ours = [step for step in steps if isinstance(step, OurPass)]
    with_patterns = [step for step in ours if step.name == _PATTERNS_PASS] or ours[:1]
    for step in ours:
        has_own_file = any(key == "load" for key, _ in step.options)
        shared: list[Option] = [("load", path) for path in load]
        shared += [("skip", name) for name in skip]
        if load and not has_own_file and step not in with_patterns:
            shared.append(WITHOUT_PATTERNS)
        step.options = list(dict.fromkeys([*shared, *step.options]))
    return warnings
