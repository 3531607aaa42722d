"""Chooses the inputs of each run: sizes that the model takes, and values that reach its branches."""
