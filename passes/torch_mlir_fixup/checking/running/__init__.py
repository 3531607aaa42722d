"""Runs the original in onnxruntime and the result in IREE, each in a child process with a time limit."""
