"""How `lower_sequences.py` holds a sequence in tensors."""
