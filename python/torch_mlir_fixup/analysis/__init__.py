"""Symbolic shape inference, and the proofs that a branch is dead. It edits nothing."""
