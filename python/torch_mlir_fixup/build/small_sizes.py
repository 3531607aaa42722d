"""IREE can skip work behind a reshape of several dynamic sizes, if it can tell that one of them is small.

It converts such a size to an integer as unsigned, and converts it back for the reshape as signed. Only once a
kernel has taken both does it see that they are equal. It then drops one, and numbers the others wrongly.
"""

from __future__ import annotations

from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.facts.dims import Dim, bounds
from torch_mlir_fixup.ir.graph import Value
from torch_mlir_fixup.ir.types import INT

LARGEST_SMALL = 2**32 - 1


def is_small(size: Dim) -> bool:
    return bounds(size)[1] <= LARGEST_SMALL


def without_bounds(build: Builder, size: Value) -> Value:
    """The same integer, as a difference that a range analysis takes for any number."""
    more, less = (build.torch("aten.mul.int", INT, size, LARGEST_SMALL + extra) for extra in (1, 0))
    return build.torch("aten.sub.int", INT, more, less)
