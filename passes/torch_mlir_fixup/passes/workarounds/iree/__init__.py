"""Around defects of IREE."""
