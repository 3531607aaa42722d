"""Random models, and the properties that must hold for them."""
