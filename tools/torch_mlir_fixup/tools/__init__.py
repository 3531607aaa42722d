"""The two commands. They import `onnx` and the MLIR bindings only when they need them."""
