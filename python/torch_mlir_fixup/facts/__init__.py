"""What is known of a value: sizes, symbols, ranges and small contents."""
