"""Reads a `torch-mlir-opt` command line into an ordered list of steps, and the other options."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.native import run_opt
from torch_mlir_fixup.passes.framework.instrumentation.flags import MlirFlags, Option
from torch_mlir_fixup.passes.framework.options import FOR_EVERY_PASS
from torch_mlir_fixup.tools.opt.pipelines import OURS, parse_pipeline
from torch_mlir_fixup.tools.opt.steps import NativePasses, OurPass, Step

# These take a value only after `=`.
_OPTIONAL_VALUE = ("split-input-file", "verify-diagnostics")


@dataclass
class Command:
    """`options` go to the native tool, unless they are taken."""

    native_passes: set[str]
    steps: list[Step] = field(default_factory=list)
    options: list[Option] = field(default_factory=list)
    input: str = "-"

    def take_flags(self, *names: str) -> MlirFlags:
        taken = MlirFlags(option for option in self.options if option[0] in names)
        self.options = [option for option in self.options if option[0] not in names]
        return taken

    def take(self, name: str, default: str = "") -> str | None:
        """Remove an option, and return its value. `default` stands for the bare flag."""
        values = [value for key, value in self.options if key == name]
        self.take_flags(name)
        if not values:
            return None
        return default if values[-1] is None else values[-1]

    def add_native_pass(self, flag: str) -> None:
        last = self.steps[-1] if self.steps else None
        if isinstance(last, NativePasses) and not last.flags[0].startswith("--pass-pipeline="):
            last.flags.append(flag)
        else:
            self.steps.append(NativePasses([flag]))


def parse_command(argv: list[str]) -> Command:
    usage = run_opt(["--help-hidden"]).stdout.decode()
    command = Command(set(re.findall(r"^ {6}--([\w-]+)", usage, re.MULTILINE)))
    with_value = {"p", *FOR_EVERY_PASS, *re.findall(r"^ {2}--?([\w-]+)[= ]<", usage, re.MULTILINE)}
    with_value -= set(_OPTIONAL_VALUE)
    inputs, words = [], iter(argv)
    for word in words:
        if word == "-" or not word.startswith("-"):
            inputs.append(word)
            continue
        name, equals, text = word.lstrip("-").partition("=")
        value = text if equals else None
        if not equals and name in with_value:
            value = next(words, None)
        if value is None and name in with_value:
            raise FixupError(f"{word} needs a value")
        if OURS.match(name):
            command.steps.append(OurPass.parse(name, text))
        elif name in command.native_passes:
            command.add_native_pass(word)
        elif name in ("pass-pipeline", "p"):
            command.steps += parse_pipeline(value or "")
        else:
            command.options.append((name, value))
    if inputs[1:]:
        raise FixupError(f"there is more than one input file: {', '.join(inputs)}")
    command.input = inputs[0] if inputs else "-"
    return command
