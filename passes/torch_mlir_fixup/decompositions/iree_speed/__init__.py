"""Rewrites that only make a module for a CPU faster, mostly by handing an op to a kernel of ours."""
