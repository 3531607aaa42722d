"""Functions as plain Python graphs, and their way from and to MLIR."""
