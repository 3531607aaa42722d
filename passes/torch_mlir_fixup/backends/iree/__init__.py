"""Compiling with IREE, and running the result."""
