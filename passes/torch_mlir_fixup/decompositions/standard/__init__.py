"""Standard ops that torch-mlir lacks or gets wrong."""
