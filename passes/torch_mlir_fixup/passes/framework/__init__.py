"""What runs the passes: the stage table, the unit, the options and the report."""
