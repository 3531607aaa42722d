"""A reproducer is a module that holds its pipeline as a resource, in the form that the native tool writes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from torch_mlir import ir

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.files import BYTECODE, whole_file
from torch_mlir_fixup.native import unescaped
from torch_mlir_fixup.passes.framework.report import Report
from torch_mlir_fixup.passes.framework.stages import FLAGS, USER_PATTERNS, Stage
from torch_mlir_fixup.passes.framework.unit import Unit
from torch_mlir_fixup.passes.framework.writing import module_snapshot
from torch_mlir_fixup.tools.opt.arguments import Command
from torch_mlir_fixup.tools.opt.loading import WITHOUT_PATTERNS
from torch_mlir_fixup.tools.opt.pipelines import parse_pipeline, pipeline_in_one_line
from torch_mlir_fixup.tools.opt.steps import OurPass, Step, option_names

_STRING = rb'"(?:[^"\\]|\\.)*"'
_RESOURCE = re.compile(rb'(?m)^\s*mlir_reproducer: \{((?:[^"}]|' + _STRING + rb")*)\},?")
_ENTRY = re.compile(rb"(\w+): (\w+|" + _STRING + rb")")
_NATIVE_FLAGS = {"disable_threading": "mlir-disable-threading", "verify_each": "verify-each"}


def write_reproducer(path: str, module: Any, steps: Sequence[Step]) -> None:
    pipeline = ir.StringAttr.get(pipeline_in_one_line(steps).encode(errors="surrogateescape"), module.context)
    resource = f"""
{{-#
  external_resources: {{
    mlir_reproducer: {{
      pipeline: {pipeline},
      disable_threading: false,
      verify_each: true
    }}
  }}
#-}}
"""
    with whole_file(Path(path)) as file:
        # Messages name the nodes by their locations.
        file.write(module.operation.get_asm(binary=True, enable_debug_info=True))
        file.write(resource.encode())


def read_reproducer(source: bytes, command: Command, load: list[str]) -> bytes:
    """Puts the stored pipeline before the command's own steps. Returns the source without it."""
    if source.startswith(BYTECODE):
        # We write text, so this one is the native tool's.
        command.options.append(("run-reproducer", None))
        return source
    found = _RESOURCE.search(source)
    if not found:
        raise FixupError("--run-reproducer: the input has no mlir_reproducer resource")
    entries = {key.decode(): value.decode(errors="replace") for key, value in _ENTRY.findall(found[1])}
    steps = list(parse_pipeline(unescaped(entries.get("pipeline", "")[1:-1])))
    for step in steps:
        if isinstance(step, OurPass):
            _leave_loading_to_the_user(step, load)
    command.steps[:0] = steps
    given = {name for name, _ in command.options}
    for key, flag in _NATIVE_FLAGS.items():
        if key in entries and flag not in given:
            command.options.append((flag, entries[key]))
    # Blank lines keep the line numbers.
    return source[: found.start()] + b"\n" * found[0].count(b"\n") + source[found.end() :]


def _leave_loading_to_the_user(step: OurPass, load: list[str]) -> None:
    """A reproducer may come from anyone, so it cannot choose what Python runs."""
    given = {Path(path).name for path in load}
    for key, path in step.options:
        if key == "load" and Path(path or "").name not in given:
            raise FixupError(f"the reproducer was made with the Python file {path}; give it with --load")
    step.options = [option for option in step.options if option[0] != "load"]


class LastStage:
    """An instrument that keeps the module as it was before the last stage of a pipeline that began."""

    def __init__(self) -> None:
        self._last: tuple[Stage, Any] | None = None
        self._is_pipeline = False

    @contextmanager
    def around_pass(self, flag: str, module: Any) -> Iterator[None]:
        self._last, self._is_pipeline = None, FLAGS[flag].is_pipeline
        yield

    def around_stage(self, stage: Stage, unit: Unit) -> nullcontext[None]:
        if self._is_pipeline:
            self._last = (stage, module_snapshot(unit.program)) if stage.has_flag else None
        return nullcontext()

    def narrowed(self, module: Any, step: OurPass, error: Exception) -> tuple[Any, OurPass]:
        """That stage and its input, if it fails alike alone. It may need what earlier stages knew."""
        if self._last:
            stage, before = self._last
            options = [option for option in step.options if option[0] in option_names(stage.pass_name)]
            if stage.name != USER_PATTERNS and any(key == "load" for key, _ in options):
                options.append(WITHOUT_PATTERNS)
            alone = OurPass(stage.pass_name, options)
            try:
                alone.runner.run_on_module(before.clone(ip=False), Report())
            except Exception as other:
                if repr(other) == repr(error):
                    return before, alone
        return module, step
