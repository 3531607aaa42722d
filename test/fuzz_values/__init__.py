"""Holds the values and the failures of compiled models against onnxruntime."""
