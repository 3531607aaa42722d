"""Runs compiled modules. Only the names in `__all__` are public.

This package imports NumPy and IREE's runtime, and the compiler only when it is given a model to compile.
"""

from torch_mlir_fixup.runtime.description import ModelMetadata, NodeArg
from torch_mlir_fixup.runtime.options import RunOptions, SessionOptions
from torch_mlir_fixup.runtime.session import InferenceSession

__all__ = ["InferenceSession", "ModelMetadata", "NodeArg", "RunOptions", "SessionOptions"]
