"""A broadcast as a view: a size that may be 1 moves its coordinate by 0 or by 1."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from torch_mlir_fixup.facts import arithmetic as ar
from torch_mlir_fixup.facts.dims import Dim, bounds
from torch_mlir_fixup.facts.values import Shape
from torch_mlir_fixup.fusion.forms import Coordinates, Names, Reader, dims_of
from torch_mlir_fixup.fusion.scalars import Scalar
from torch_mlir_fixup.ir.formulas import INDEX, ZERO, Index, term
from torch_mlir_fixup.ir.graph import Value


def broadcast_sizes(result: Value, shapes: Sequence[Shape], names: Names) -> Shape:
    """The result's own sizes where the host knows them, and else what the operands' sizes amount to."""
    sizes = list(dims_of(result))
    for axis in range(-len(sizes), 0):
        if not names.knows(sizes[axis]):
            given = dict.fromkeys(shape[axis] for shape in shapes if -axis <= len(shape))
            sizes[axis] = reduce(ar.stretched, [names.plain(dim) for dim in given if dim != 1] or [1])
    return tuple(sizes)


def broadcast_checks(shapes: Sequence[Shape], sizes: Shape, names: Names) -> tuple[tuple[Dim, str], ...]:
    checks = []
    for own, size in dict.fromkeys(pair for shape in shapes for pair in zip(shape[::-1], sizes[::-1])):
        if own not in (1, size):
            fits = ar.either(ar.equal(names.plain(own), names.plain(size)), ar.equal(names.plain(own), 1))
            checks.append((fits, "its operands do not broadcast"))
    return tuple(checks)


def read_stretched(reader: Reader, value: Value, at: Coordinates, sizes: Shape) -> Scalar:
    own, coordinates = dims_of(value), []
    for dim, size, coordinate in zip(own, sizes[len(sizes) - len(own) :], at[len(at) - len(own) :]):
        if dim == 1:
            coordinates.append(ZERO)
        elif dim == size or bounds(dim)[0] > 1:
            coordinates.append(coordinate)
        else:
            moves = term("is_not_one", INDEX, reader.size(dim), reader.size(size))
            coordinates.append(coordinate * Index.of(moves))
    return reader.read(value, coordinates)
