"""The steps of a command line: one of our passes, or what one run of the native tool does."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.passes.framework.assumptions import parse_pairs
from torch_mlir_fixup.passes.framework.instrumentation.flags import Option, parse_truth
from torch_mlir_fixup.passes.framework.options import FOR_EVERY_PASS
from torch_mlir_fixup.passes.framework.runner import Runner
from torch_mlir_fixup.passes.framework.stages import FLAGS
from torch_mlir_fixup.tools.opt.help import PAIRS, spelled

_BRACKETS = {"(": 1, "{": 1, "[": 1, ")": -1, "}": -1, "]": -1}


@dataclass
class NativePasses:
    """Flags of single passes, or one `--pass-pipeline`."""

    flags: list[str]


@dataclass(eq=False)
class OurPass:
    """`options` are the names as they are spelled, each with its value if it has one."""

    name: str
    options: list[Option]
    # The stages in brackets, as `--dump-pass-pipeline` prints them after a pipeline.
    listed_stages: str | None = None

    @staticmethod
    def parse(name: str, text: str, listed_stages: str | None = None) -> OurPass:
        if name not in FLAGS:
            raise FixupError(f"there is no pass '{name}'; the passes are: {', '.join(FLAGS)}")
        options: list[Option] = []
        for item in split_outside_brackets(text, " \t\n"):
            key, equals, value = item.partition("=")
            value = re.sub(r"""^(?:\{(.*)\}|'(.*)'|"(.*)")$""", r"\1\2\3", value)
            options.append((key, value if equals else None))
        return OurPass(name, options, listed_stages)

    def __str__(self) -> str:
        items = [key if value is None else f"{key}={_quoted(value)}" for key, value in self.options]
        return f"{self.name}{{{' '.join(items)}}}" if items else self.name

    @cached_property
    def runner(self) -> Runner:
        valid = option_names(self.name)
        options: dict[str, Any] = {}
        for key, value in self.options:
            if key not in valid:
                raise FixupError(f"{self.name} has no option '{key}'; its options are: {', '.join(valid)}")
            option = valid[key]
            if option in (*PAIRS, *FOR_EVERY_PASS, "optionals", "only"):
                options.setdefault(option, []).append(value or "")
            elif option == "strict":
                options[option] = parse_truth(f"{self.name}: {key}", value)
            elif value and value.isdecimal():
                options[option] = int(value)
            else:
                raise FixupError(f"{self.name}: {key} is a whole number, not '{value or ''}'")
        for option in PAIRS.keys() & options.keys():
            options[option] = parse_pairs(PAIRS[option], options[option])
        return Runner.of_flag(self.name, options)


Step = OurPass | NativePasses


def option_names(flag: str) -> dict[str, str]:
    """The options of a pass, from their spelling on a command line to that in Python."""
    return {spelled(option): option for option in (*FLAGS[flag].options, *FOR_EVERY_PASS)}


def split_outside_brackets(text: str, separators: str) -> Iterator[str]:
    """Quotes count as brackets."""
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


def _quoted(value: str) -> str:
    if re.fullmatch(r"[\w=,.?/+-]*", value):
        return value
    return f'"{value}"' if "'" in value else f"'{value}'"
