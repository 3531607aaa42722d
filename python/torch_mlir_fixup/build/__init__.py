"""Makes and retypes nodes: the builder, and the layer that decompositions are written in."""
