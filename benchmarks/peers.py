"""A model in IREE and in onnxruntime, with one thread each and onnxruntime's optimiser on."""

import subprocess
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import iree.runtime
import numpy as np
import onnxruntime
from measure import BIN

ROUNDS = 20


def compile_model(model: Path, folder: Path) -> Path:
    compiled = folder / f"{model.stem}.vmfb"
    subprocess.run([BIN / "torch-mlir-fixup", "-q", model, "-o", compiled], check=True)
    return compiled


def in_iree(compiled: Path) -> Callable[..., Any]:
    module = iree.runtime.load_vm_flatbuffer(compiled.read_bytes(), driver="local-sync")
    entry: Callable[..., Any] = module[
        next(name for name in module.vm_module.function_names if "$" not in name)
    ]
    return entry


def compare(work: str, model: Path, compiled: Path, feed: dict[str, Any]) -> float:
    """The two take turns, and the fastest call of each counts."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    peer = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    arguments = [feed[info.name] for info in peer.get_inputs()]
    calls = [partial(in_iree(compiled), *arguments), partial(peer.run, None, feed)]
    ours, theirs = np.min([[timeit.timeit(call, number=1) for call in calls] for _ in range(ROUNDS)], axis=0)
    print(f"{work}: {ours / theirs:.2f}x ({ours * 1e3:.2f} ms / {theirs * 1e3:.2f} ms)", flush=True)
    return float(ours / theirs)
