"""ONNX's own backend tests, through `torch_mlir_fixup.backend`. `make test-backend` runs them."""

from onnx.backend.test import BackendTest

from torch_mlir_fixup import backend

# The other suites download models.
OnnxBackendNodeModelTest = (
    BackendTest(backend, __name__).exclude("_cuda$").test_cases["OnnxBackendNodeModelTest"]
)
