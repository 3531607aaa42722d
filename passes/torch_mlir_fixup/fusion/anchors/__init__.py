"""Rewrites for a CPU that hand an op to a template of `kernels/`, in the layout which that template reads."""
