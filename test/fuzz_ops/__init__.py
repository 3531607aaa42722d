"""Holds the facts of single ops against onnxruntime."""
