"""A model in our session and in onnxruntime's, whose optimiser is on, or in OpenVINO's."""

import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from torch_mlir_fixup.runtime import InferenceSession

MOST_ROUNDS, FEWEST_ROUNDS, SECONDS = 50, 3, 3.0


def peer(model: Path, threads: int = 1) -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, threads
    # Its idle threads would take a core from our turn.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def openvino_peer(model: Path, threads: int = 1) -> Callable[[dict[str, Any]], object] | None:
    """In float32, as the others compute. None if it rejects the model."""
    import openvino

    config = {"INFERENCE_PRECISION_HINT": "f32", "KV_CACHE_PRECISION": "f32", "ENABLE_CPU_PINNING": False}
    config |= {"INFERENCE_NUM_THREADS": threads, "NUM_STREAMS": 1}
    try:
        request = openvino.Core().compile_model(model, "CPU", config).create_infer_request()
    except RuntimeError:
        return None
    return partial(request.infer, share_inputs=True, share_outputs=True)


def fastest(*calls: Callable[[], object], threads: int = 1, seconds: float = SECONDS) -> list[float]:
    """The calls take turns. One thread is measured in CPU time, which other work disturbs less."""
    clock = time.process_time if threads == 1 else time.perf_counter
    rounds: list[list[float]] = []
    while len(rounds) < FEWEST_ROUNDS or (len(rounds) < MOST_ROUNDS and np.sum(rounds) < seconds):
        rounds.append([timeit.timeit(call, timer=clock, number=1) for call in calls])
    return list(np.min(rounds, axis=0))


def show(work: str, ours: float, theirs: float) -> float:
    print(f"{work}: {ours / theirs:.2f}x ({ours * 1e3:.2f} ms / {theirs * 1e3:.2f} ms)", flush=True)
    return ours / theirs


def compare(work: str, model: Path, feed: dict[str, Any]) -> float:
    sessions = InferenceSession(model, threads=1, fallback=False), peer(model)
    return show(work, *fastest(*(partial(session.run, None, feed) for session in sessions)))
