"""`install`, which gives our classes to the libraries that import onnxruntime."""

from __future__ import annotations

import importlib
import sys
from typing import Any

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.runtime.feeds import listed
from torch_mlir_fixup.runtime.real import COLLECTION, has_onnxruntime, real_onnxruntime
from torch_mlir_fixup.runtime.session import InferenceSession

# Its enums and exceptions stay, and so do its tools, such as `onnxruntime.quantization`.
_REPLACED = """InferenceSession IOBinding OrtValue SessionOptions RunOptions LoraAdapter
    get_available_providers get_device set_seed"""
_SUBMODULES = ("", ".capi", ".capi.onnxruntime_pybind11_state")


def install(**options: Any) -> None:
    """From now on, `onnxruntime.InferenceSession` is ours. `options` are the defaults of every session.

    Call it before a library is imported, as that may keep the names which it finds.
    """
    from torch_mlir_fixup.options import OPTION_NAMES

    if unknown := sorted(options.keys() - {*OPTION_NAMES, "threads", "fallback"}):
        raise FixupError(f"install has no option {listed(unknown)}")
    InferenceSession.installed_options = options
    ours = sys.modules[__package__]
    if not has_onnxruntime():
        sys.modules.update({f"onnxruntime{name}": sys.modules[ours.__name__ + name] for name in _SUBMODULES})
        return
    # Falling back needs its classes, so they are remembered first.
    real_onnxruntime("install")
    theirs = importlib.import_module("onnxruntime")
    for name in _REPLACED.split():
        setattr(theirs, name, getattr(ours, name))
    for name in ("InferenceSession", "IOBinding"):
        setattr(sys.modules[COLLECTION], name, getattr(ours, name))
