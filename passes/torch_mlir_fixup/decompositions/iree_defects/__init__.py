"""Forms that torch-mlir lowers well, and that IREE rejects or gets wrong."""
