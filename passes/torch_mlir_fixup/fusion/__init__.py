"""Decides the borders of every kernel of a module for a CPU.

`anchors/` hands products, windows and attention to their templates while ops are decomposed. The ops that
remain are formulas or views, which `grouping.py` gathers into regions, and `emitting.py` launches.
"""
