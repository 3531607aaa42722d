"""Runs models in onnxruntime and in IREE, always with a time limit: a wrong loop never ends."""

from __future__ import annotations

import json
import re
import threading
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from torch_mlir_fixup.errors import FixupError, RunError
from torch_mlir_fixup.facts.values import Array
from torch_mlir_fixup.ir.graph import Program
from torch_mlir_fixup.limits import CHECK_SECONDS_PER_RUN, LOADING_SECONDS
from torch_mlir_fixup.processes import Worker

Feed = dict[str, Array]
Outputs = list[Array]
_IN_WORKER = "torch_mlir_fixup.runtime.in_worker"
# The innermost node, where an If or a loop has passed its error on.
_FAILED_NODE = re.compile(r"(?s).*while running (\w+) node\. Name:'(.*?)' Status Message: (.*)")
_SOURCE_LINE = re.compile(r"^\S+:\d+ (?:\w+ (?=[A-Z])|.*?\)(?: const)?(?: \[with .*?\])? )")
_NO_FAULT_OF_THE_INPUT = re.compile(
    r"(?i)allocate|bad_alloc|not.implemented|(not |un)supported|re-use buffer"
)


class RunFailure(str):
    """Why one run gave no result."""


class Rejection(RunFailure):
    """A node of the model has refused its operands."""


class Crash(RunFailure):
    """A failure with no message from the model: the process died or hung."""


def _brief(error: object) -> str:
    return " ".join(str(error).split())[:400]


def open_session(model: bytes, data_dir: Path, profile: Path | None = None, flushes: bool = False) -> Any:
    """If it `flushes` subnormal floats, the whole process does from then on."""
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    options.enable_profiling, options.profile_file_prefix = bool(profile), str(profile)
    folder = "session.model_external_initializers_file_folder_path"
    options.add_session_config_entry(folder, str(data_dir.resolve()))
    options.add_session_config_entry("session.set_denormal_as_zero", str(int(flushes)))
    # Threads that wait for work would take the processor from the process that compares.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        return ort.InferenceSession(model, options, ["CPUExecutionProvider"], enable_fallback=False)
    except Exception as error:  # onnxruntime's errors share no base class.
        raise FixupError(
            f"--check compared nothing: onnxruntime rejects the model: {_brief(error)}"
        ) from None


def try_run(session: Any, feed: Feed, seconds: float = CHECK_SECONDS_PER_RUN) -> Outputs | RunFailure:
    outputs = run_session(session, feed, seconds)
    if not isinstance(outputs, RunFailure) and not all(isinstance(output, np.ndarray) for output in outputs):
        return RunFailure("an output is not a tensor")
    return outputs


def run_session(session: Any, feed: Feed, seconds: float = CHECK_SECONDS_PER_RUN) -> list[Any] | RunFailure:
    import onnxruntime as ort

    options = ort.RunOptions()
    options.log_severity_level = 4
    timer = threading.Timer(seconds, setattr, (options, "terminate", True))
    timer.start()
    try:
        outputs = session.run(None, feed, options)
    except Exception as error:
        if options.terminate:
            return RunFailure(f"it did not finish in {seconds:.0f} s")
        if (node := _FAILED_NODE.search(str(error))) and not _NO_FAULT_OF_THE_INPUT.search(str(error)):
            name = f" '{node[2]}'" if node[2] else ""
            return Rejection(_brief(f"{node[1]}{name}: {_SOURCE_LINE.sub('', node[3])}"))
        return RunFailure(_brief(error))
    finally:
        timer.cancel()
    return list(outputs)


def run_with_coverage(
    repaired: Program, feeds: list[Feed], folder: Path
) -> tuple[list[Outputs | RunFailure], list[str]]:
    """The repaired model's results in onnxruntime, and the branches that no feed took."""
    import onnx

    from torch_mlir_fixup.onnx_io.classical import without_maps
    from torch_mlir_fixup.onnx_io.exporter import save_onnx
    from torch_mlir_fixup.onnx_io.loading import nested_nodes

    save_onnx(repaired, path := folder / "repaired.onnx")
    model = without_maps(onnx.load(path, load_external_data=False))
    markers: dict[str, str] = {}
    for node in [node for node in nested_nodes(model.graph.node) if node.op_type == "If"]:
        for side in node.attribute:
            # A node of this name shows in the profile once the branch has run.
            marker = f"fixup.reached.{len(markers)}"
            markers[f"{marker}_kernel_time"] = f"the {side.name.replace('_', ' ')} of If '{node.name}'"
            side.g.node.append(onnx.helper.make_node("Identity", [side.g.output[0].name], [marker], marker))
            side.g.output[0].name = marker
    session = open_session(model.SerializeToString(), folder, profile=folder / "profile")
    results = [try_run(session, feed) for feed in feeds]
    seen = {event["name"] for event in json.loads(Path(session.end_profiling()).read_bytes(), strict=False)}
    return results, [branch for marker, branch in markers.items() if marker not in seen]


def with_sign_of(wanted: Array, found: Array) -> Array:
    """IREE's integers have no sign, and its runtime returns them all as signed."""
    is_unsigned = (wanted.dtype.kind, found.dtype.kind) == ("u", "i") and wanted.itemsize == found.itemsize
    return found.view(wanted.dtype) if is_unsigned else found


def run_in_iree(
    compiled: Path, feeds: list[Feed], parameters: Path | None = None, scope: str = ""
) -> list[Outputs | RunFailure]:
    """`parameters` is an archive that the module reads under `scope`."""
    with closing(Worker("IREE")) as worker:
        return run_in_worker(worker, compiled, [list(feed.values()) for feed in feeds], 1, parameters, scope)


def run_in_worker(
    worker: Worker,
    compiled: Path,
    calls: list[Outputs],
    threads: int = 1,
    parameters: Path | None = None,
    scope: str = "",
) -> list[Outputs | RunFailure]:
    results: list[Outputs | RunFailure] = []
    try:
        worker.call(f"{_IN_WORKER}:load", compiled, threads, parameters, scope, seconds=LOADING_SECONDS)
        for arguments in calls:
            try:
                results.append(worker.call(f"{_IN_WORKER}:call", arguments, seconds=CHECK_SECONDS_PER_RUN))
            except RunError as error:
                results.append(RunFailure(_brief(error)))
    except FixupError as error:
        # The runs after it are not tried, since each may take the whole time limit.
        results += [Crash(error)] * (len(calls) - len(results))
    return results
