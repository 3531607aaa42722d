"""Reduces a mismatch to the first node that differs, and to a small model that shows it."""
