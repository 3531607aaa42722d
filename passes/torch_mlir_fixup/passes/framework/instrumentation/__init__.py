"""What MLIR's tools show of native passes, for our stages: dumps, timing and statistics."""
