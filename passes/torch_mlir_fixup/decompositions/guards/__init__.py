"""Where onnxruntime stops, torch-mlir's lowerings compute on, or leave their buffers.

A guard runs before the decompositions of its op, which it leaves in place. It returns new operands, or
nothing.
"""
