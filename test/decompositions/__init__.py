"""One harness for all decompositions, and its table."""
