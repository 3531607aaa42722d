"""The read-only walk that computes facts and proofs."""
