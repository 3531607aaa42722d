"""Rewrites around defects of torch-mlir and IREE. Each has a test that fails once it is not needed."""
