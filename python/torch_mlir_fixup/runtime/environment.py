"""onnxruntime's functions and enums, as they are on a machine that has only a CPU."""

from __future__ import annotations

import secrets
from enum import IntEnum
from random import Random
from typing import Any

import numpy as np

from torch_mlir_fixup.facts.values import Array

CPU = "CPUExecutionProvider"
# The release whose interface and results we follow. Programs compare it with the oldest that they support.
ONNXRUNTIME_VERSION = "1.32.0"


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


def get_available_providers() -> list[str]:
    return [CPU]


def get_device() -> str:
    return "CPU"


def get_version_string() -> str:
    return ONNXRUNTIME_VERSION


def without_effect(*_: Any, **__: Any) -> None:
    """For onnxruntime's log, its telemetry and its GPU libraries, none of which a session has."""


class _Seeds:
    # Unless the program sets a seed, the system gives each, so that forked workers draw apart.
    source: Random = secrets.SystemRandom()


def set_seed(seed: int) -> None:
    """Makes the noise of the calls that follow repeatable."""
    _Seeds.source = Random(seed)


def next_seed() -> Array:
    return np.array(_Seeds.source.getrandbits(63), np.int64)
