"""Reads a `torch-mlir-opt` command line into an ordered list of passes, and the other options."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.native import run_opt
from torch_mlir_fixup.passes.framework.assumptions import parse_pairs
from torch_mlir_fixup.passes.framework.options import FOR_EVERY_PASS
from torch_mlir_fixup.passes.framework.runner import Runner
from torch_mlir_fixup.passes.framework.stages import FLAGS, REPAIR
from torch_mlir_fixup.tools.opt.help import PAIRS, spelled

_OURS = re.compile(r"(?<![\w-])(onnx-)?fixup-")
_BRACKETS = {"(": 1, "{": 1, "[": 1, ")": -1, "}": -1, "]": -1}
# These take a value only after `=`.
_OPTIONAL_VALUE = ("split-input-file", "verify-diagnostics")


@dataclass
class Command:
    """A step is one of our passes, or one flag that runs native ones."""

    steps: list[Runner | str] = field(default_factory=list)
    options: list[tuple[str, str | None]] = field(default_factory=list)
    input: str = "-"

    def take(self, name: str, default: str = "") -> str | None:
        """Remove an option, and return its value. `default` stands for the bare flag."""
        values = [value for key, value in self.options if key == name]
        self.options = [option for option in self.options if option[0] != name]
        if not values:
            return None
        return default if values[-1] is None else values[-1]


def parse_command(argv: list[str]) -> Command:
    usage = run_opt(["--help-hidden"]).stdout.decode()
    native_passes = set(re.findall(r"^ {6}--([\w-]+)", usage, re.MULTILINE))
    with_value = {"p", *re.findall(r"^ {2}--?([\w-]+)[= ]<", usage, re.MULTILINE)} - set(_OPTIONAL_VALUE)
    argv, shared = _take_shared_options(argv)
    command, inputs, words = Command(), [], iter(argv)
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
        if _OURS.match(name):
            command.steps.append(_make_pass(name, text, shared))
        elif name in native_passes:
            command.steps.append(word)
        elif name in ("pass-pipeline", "p"):
            command.steps += _pipeline_steps(value or "", (), shared)
        else:
            command.options.append((name, value))
    if not any(isinstance(step, Runner) for step in command.steps):
        # A mistake in --load or --skip is an error even where no pass reads them.
        Runner.of_flag(REPAIR, shared)
    if inputs[1:]:
        raise FixupError(f"there is more than one input file: {', '.join(inputs)}")
    command.input = inputs[0] if inputs else "-"
    return command


def _take_shared_options(argv: list[str]) -> tuple[list[str], dict[str, list[str]]]:
    """The other words, and the values of `--load` and `--skip`, which the native tool never sees."""
    others, words = [], iter(argv)
    shared: dict[str, list[str]] = {name: [] for name in FOR_EVERY_PASS}
    for word in words:
        name, equals, text = word.lstrip("-").partition("=")
        if not word.startswith("-") or name not in shared:
            others.append(word)
        elif value := text if equals else next(words, ""):
            shared[name].append(value)
        else:
            raise FixupError(f"--{name} needs a value")
    return others, shared


def _split(text: str, separators: str) -> Iterator[str]:
    """Split at separators outside brackets and quotes."""
    depth, piece = 0, ""
    for token in re.findall(r"""'[^']*'|"[^"]*"|(?s:.)""", text):
        depth += _BRACKETS.get(token, 0)
        if depth == 0 and token in separators:
            yield from filter(None, [piece.strip()])
            piece = ""
        else:
            piece += token
    if depth:
        raise FixupError(f"the brackets of '{text}' do not match")
    yield from filter(None, [piece.strip()])


def _pipeline_steps(
    text: str, anchors: tuple[str, ...], shared: dict[str, list[str]]
) -> Iterator[Runner | str]:
    """Our passes run on the whole module, so a nested pipeline is cut in two where one of them stands."""
    for element in _split(text, ","):
        nested = re.fullmatch(r"(?s)([\w.]+)\s*\((.*)\)", element)
        if ours := _OURS.match(element) and re.fullmatch(r"(?s)([\w-]+)\s*(?:\{(.*)\})?", element):
            yield _make_pass(ours[1], ours[2] or "", shared)
        elif nested and _OURS.search(element):
            yield from _pipeline_steps(nested[2], (*anchors, nested[1]), shared)
        else:
            opening, closing = "".join(f"{anchor}(" for anchor in anchors), ")" * len(anchors)
            yield f"--pass-pipeline={opening}{element}{closing}"


def _make_pass(name: str, text: str, shared: dict[str, list[str]]) -> Runner:
    if name not in FLAGS:
        raise FixupError(f"there is no pass '{name}'; the passes are: {', '.join(FLAGS)}")
    valid = {spelled(option): option for option in (*FLAGS[name].options, *FOR_EVERY_PASS)}
    options: dict[str, Any] = {key: list(values) for key, values in shared.items()}
    for item in _split(text, " \t\n"):
        key, equals, value = item.partition("=")
        value = re.sub(r"""^(?:\{(.*)\}|'(.*)'|"(.*)")$""", r"\1\2\3", value)
        if key not in valid:
            raise FixupError(f"{name} has no option '{key}'; its options are: {', '.join(valid)}")
        option = valid[key]
        if option in (*PAIRS, *FOR_EVERY_PASS, "optionals"):
            options.setdefault(option, []).append(value)
        elif option == "strict":
            if equals and value.lower() not in ("true", "false", "1", "0"):
                raise FixupError(f"{name}: {key} is true or false, not '{value}'")
            options[option] = value.lower() not in ("false", "0")
        elif value.isdecimal():
            options[option] = int(value)
        else:
            raise FixupError(f"{name}: {key} is a whole number, not '{value}'")
    for option in PAIRS.keys() & options.keys():
        options[option] = parse_pairs(PAIRS[option], options[option])
    return Runner.of_flag(name, options)
