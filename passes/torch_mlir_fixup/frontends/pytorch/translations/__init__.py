"""Our own translations of the PyTorch ops that an exporter gets wrong on some values.

Each is written once, on `values.Value`. `torchscript.py` and `torch_export.py` pick those they need.
"""
