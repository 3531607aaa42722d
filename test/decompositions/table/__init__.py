"""The table of decompositions, a file for each field."""
