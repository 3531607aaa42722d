"""Around defects of torch-mlir."""
