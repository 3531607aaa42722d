"""Textual pipelines: `--pass-pipeline` reads them, and `--dump-pass-pipeline` and reproducers print them."""

from __future__ import annotations

import itertools
import re
import textwrap
from collections.abc import Iterator, Sequence

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.native import failure_of, run_opt
from torch_mlir_fixup.passes.framework.stages import FLAGS
from torch_mlir_fixup.tools.opt.steps import NativePasses, OurPass, Step, split_outside_brackets

OURS = re.compile(r"(?<![\w-])(onnx-)?fixup-")
_OUR_PASS = re.compile(r"(?s)([\w-]+)\s*(?:\{(.*)\})?\s*(?:\((.*)\))?")
_NESTED = re.compile(r"(?s)([\w.]+)\s*\((.*)\)")
_NATIVE_DUMP = re.compile(r"(?ms)^Pass Manager with \d+ passes:\n[\w.]+\($(.*?)^\)$")


def parse_pipeline(text: str, anchors: tuple[str, ...] = ()) -> Iterator[Step]:
    """Our passes run on the whole module, so a nested pipeline is cut in two where one of them stands."""
    elements = split_outside_brackets(text, ",")
    for has_ours, group in itertools.groupby(elements, _has_our_pass):
        if not has_ours:
            opening, closing = "".join(f"{anchor}(" for anchor in anchors), ")" * len(anchors)
            yield NativePasses([f"--pass-pipeline={opening}{','.join(group)}{closing}"])
            continue
        for element in group:
            if nested := _NESTED.fullmatch(element):
                yield from parse_pipeline(nested[2], (*anchors, nested[1]))
            elif ours := _OUR_PASS.fullmatch(element):
                yield OurPass.parse(ours[1], ours[2] or "", ours[3])
            else:
                raise FixupError(f"'{element}' is no pass; write NAME or NAME{{OPTIONS}}")


def _has_our_pass(element: str) -> bool:
    return bool(OURS.search(element) if _NESTED.fullmatch(element) else OURS.match(element))


def check_listed_stages(step: OurPass) -> None:
    """A dump can be run again. But the stages of a pipeline depend on each other, so its list is fixed."""
    if step.listed_stages is None:
        return
    if "".join(step.listed_stages.split()) != "".join(",".join(_stages(step)).split()):
        raise FixupError(
            f"the stages of {step.name} cannot be edited: leave out the list, and use --skip or single passes"
        )


def dump_pipeline(steps: Sequence[Step]) -> str:
    elements: list[str] = []
    for step in steps:
        if isinstance(step, NativePasses):
            elements += _native_elements(step)
        elif stages := _stages(step):
            elements.append(_nest(str(step), stages))
        else:
            elements.append(str(step))
    return f"Pass Manager with {len(elements)} passes:\n{_nest('builtin.module', elements)}\n"


def pipeline_in_one_line(steps: Sequence[Step]) -> str:
    elements: list[str] = []
    for step in steps:
        if isinstance(step, NativePasses):
            elements += [re.sub(r"\n *", "", element) for element in _native_elements(step)]
        else:
            elements.append(str(step))
    return f"builtin.module({', '.join(elements)})"


def _nest(head: str, elements: list[str]) -> str:
    body = textwrap.indent(",\n".join(elements), "  ")
    return f"{head}(\n{body}\n)"


def _stages(step: OurPass) -> list[str]:
    flag, elements = FLAGS[step.name], []
    for phase in flag.phases if flag.is_pipeline else ():
        names = [stage.pass_name for stage in step.runner.stages_of(phase)]
        if phase.repeats:
            names = [_nest("repeat-with-loops" if phase.only_with else "repeat", names)]
        elements += names
    return elements


def _native_elements(step: NativePasses) -> list[str]:
    """Only the native tool knows what its pipelines hold, and where a pass is nested."""
    done = run_opt(["--dump-pass-pipeline", *step.flags])
    dump = _NATIVE_DUMP.search(done.stderr.decode(errors="replace"))
    if not dump:
        raise failure_of(" ".join(step.flags), "torch-mlir-opt", done.stderr, done.returncode)
    return list(split_outside_brackets(textwrap.dedent(dump[1]), ","))
