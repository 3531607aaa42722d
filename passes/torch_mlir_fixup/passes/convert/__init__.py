"""Passes that turn ONNX control flow into torch.prim ops."""
