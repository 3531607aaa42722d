"""Decides whether the outputs of a run agree, given how far rounding moves the original's own."""
