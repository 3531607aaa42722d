"""Reads ONNX, MLIR and PyTorch files."""
