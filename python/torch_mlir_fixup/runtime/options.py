"""A session's options, under onnxruntime's names. Its own option objects serve as well."""

from __future__ import annotations

import numbers
import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from torch_mlir_fixup.errors import FixupError

CPU = "CPUExecutionProvider"


@dataclass
class SessionOptions:
    """0 threads are one for each core. onnxruntime's other attributes may be set, and have no effect."""

    intra_op_num_threads: int = 0


@dataclass
class RunOptions:
    """onnxruntime's attributes may be set, and have no effect."""


def thread_count(sess_options: Any, threads: int | None) -> int:
    count = getattr(sess_options, "intra_op_num_threads", 0) if threads is None else threads
    if not isinstance(count, numbers.Integral) or count < 0:
        raise FixupError(f"the number of threads must be a whole number, 0 or more, and not {count!r}")
    if count:
        return int(count)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def check_providers(providers: Sequence[Any] | None) -> None:
    """An entry is a name, or a name with its options."""
    entries = [providers] if isinstance(providers, str) else providers or [CPU]
    names = [entry if isinstance(entry, str) else entry[0] for entry in entries]
    if CPU not in names:
        raise FixupError(f"a session runs on the CPU, so its providers must name {CPU}, and not only {names}")
    if names[0] != CPU:
        warnings.warn(f"{names[0]} is not available; the session runs on the CPU", stacklevel=3)
