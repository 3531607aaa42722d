"""Runs compiled modules, under onnxruntime's names. Only the names in `__all__` are public.

This package imports NumPy and IREE's runtime, and the compiler only when it is given a model to compile.
"""

from torch_mlir_fixup.runtime import capi
from torch_mlir_fixup.runtime.binding import IOBinding
from torch_mlir_fixup.runtime.description import ModelMetadata, NodeArg
from torch_mlir_fixup.runtime.environment import (
    ONNXRUNTIME_VERSION,
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    get_available_providers,
    get_device,
    get_version_string,
    set_seed,
    without_effect,
)
from torch_mlir_fixup.runtime.installing import install
from torch_mlir_fixup.runtime.options import LoraAdapter, RunOptions, SessionOptions
from torch_mlir_fixup.runtime.session import InferenceSession
from torch_mlir_fixup.runtime.values import OrtValue

__version__ = ONNXRUNTIME_VERSION
get_all_providers = get_available_providers
set_default_logger_severity = set_default_logger_verbosity = preload_dlls = without_effect
disable_telemetry_events = enable_telemetry_events = without_effect

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "LoraAdapter",
    "ModelMetadata",
    "NodeArg",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "capi",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "get_version_string",
    "install",
    "preload_dlls",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_seed",
]
