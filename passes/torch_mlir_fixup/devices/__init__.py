"""What a module is compiled for, as data."""
