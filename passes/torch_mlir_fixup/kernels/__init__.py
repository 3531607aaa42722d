"""Kernels for a CPU, generated in MLIR's `vector` dialect from the target's vector width.

IREE's own code for products and windows of dynamic size is several times slower, and it may reject what it
has fused. It passes these on to LLVM as they are.
"""
