"""Finds the node of a failure for which torch-mlir or IREE names none, such as a crash."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from torch_mlir_fixup.compiler import refusals, steps
from torch_mlir_fixup.compiler.steps import Draft, Job
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.listening import Listener
from torch_mlir_fixup.native import NativeFailure
from torch_mlir_fixup.options import options_for_part

# These come from the machine, and say nothing of a node.
_NO_FAULT_OF_THE_MODEL = ("status -9", "status -15")
_HARMLESS = '<ir_version: 8, opset_import: ["": 17]> main (float[1] x) => (float[1] y) {y = Abs(x)}'


def build_or_blame(job: Job) -> Draft:
    try:
        return steps.build(job)
    except NativeFailure as failure:
        is_onnx = not (job.source.is_mlir or job.source.is_pytorch)
        # The tool gave no answer in time.
        is_hung = failure.reason.startswith("it ")
        if failure.node or not is_onnx or is_hung or failure.reason.endswith(_NO_FAULT_OF_THE_MODEL):
            raise
        with job.listener.stage("Looking for the node that fails"):
            found = _first_culprit(job.source.model, partial(_fails_alike, job, failure))
        raise (refusals.of_a_node(failure, *found) if found else failure) from None


def _first_culprit(model: Any, fails: Callable[[Any], bool]) -> tuple[str, str] | None:
    """The name and the label of the last node of the shortest start of the model that fails."""
    import onnx

    from torch_mlir_fixup.onnx_io.cutting import GraphCutter, name_of

    cutter = GraphCutter(model)
    inputs = {info.name: info for info in model.graph.input}
    returned = [info.name for info in model.graph.output]
    live = cutter.needed_for(returned, range(len(cutter.nodes)))
    if not live or fails(onnx.parser.parse_model(_HARMLESS)):
        return None

    def fails_up_to(last: int) -> bool:
        kept, needed = live[: last + 1], {*returned, *cutter.inputs_of(live[last + 1 :])}
        outputs = [name for index in kept for name in cutter.nodes[index].output if name in needed]
        return fails(cutter.cut(kept, outputs, lambda name: inputs.get(name, onnx.ValueInfoProto(name=name))))

    index = live[bisect_left(range(len(live) - 1), True, key=fails_up_to)]
    return name_of(cutter.nodes[index]), cutter.label(index)


def _fails_alike(job: Job, failure: NativeFailure, part: Any) -> bool:
    source, options = job.source.with_model(part), options_for_part(job.options, part)
    with TemporaryDirectory(dir=job.folder) as folder:
        try:
            steps.build(
                replace(job, source=source, options=options, listener=Listener(), folder=Path(folder))
            )
        except FixupError as error:
            return isinstance(error, NativeFailure) and error.reason == failure.reason
    return False
