"""Compiling with IREE, and running the result."""

# Without it, IREE runs the kernels whose operands are constant while it compiles.
NO_CONST_EVAL = "--iree-opt-const-eval=false"
