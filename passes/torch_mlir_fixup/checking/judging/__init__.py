"""Decides whether the outputs of a run agree, given the original's own sensitivity to rounding."""
