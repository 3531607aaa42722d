"""Rewrites around defects that span several ops. Each has a test that fails once it is not needed."""
