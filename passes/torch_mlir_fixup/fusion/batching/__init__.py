"""A Loop that reduces a slice in each iteration, as an embedding bag does, for all iterations at once."""
