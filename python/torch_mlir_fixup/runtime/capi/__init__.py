"""The place from which programs import onnxruntime's exceptions."""

from torch_mlir_fixup.runtime.capi import onnxruntime_pybind11_state

__all__ = ["onnxruntime_pybind11_state"]
