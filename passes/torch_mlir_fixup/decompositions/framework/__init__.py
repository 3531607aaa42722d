"""How decompositions are registered, found and called."""
