"""Passes that repair control flow within ONNX operators."""
