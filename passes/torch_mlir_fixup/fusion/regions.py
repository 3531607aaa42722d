"""A region while it grows: the formulas of one kernel, with a placeholder for each value that they read."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from torch_mlir_fixup.facts.dims import Dim
from torch_mlir_fixup.facts.values import Shape, single_integer
from torch_mlir_fixup.fusion.forms import Coordinates, Element, Form, Part, dims_of
from torch_mlir_fixup.fusion.scalars import Scalar
from torch_mlir_fixup.fusion.sizes import Sizes
from torch_mlir_fixup.ir.formulas import ZERO, Index, Term, axis, constant, offset_of, term, walk
from torch_mlir_fixup.ir.graph import Value


@dataclass(eq=False)
class Read:
    """Where a formula reads a value. `at` is None if it knows only the offset."""

    box: Box
    value: Value
    at: Coordinates | None
    offset: Index
    # The axes of the loops around it, from the outermost.
    loops: tuple[int, ...]
    # How many nodes lie between it and the result.
    depth: int
    # What computes the element, unless it is loaded.
    definition: Term | None = None


Reads = defaultdict[Value, list[Read]]


@dataclass(eq=False)
class Region:
    root: Value
    form: Form
    # See `candidates.arguments_of`.
    arguments: set[object]
    boxes: list[Box] = field(default_factory=list)
    terms: int = 0


class Box:
    """One part of a region's result, with the axes of its loops."""

    def __init__(self, region: Region, part: Part, sizes: Sizes, all_reads: Reads) -> None:
        self.region, self._sizes, self._all_reads = region, sizes, all_reads
        self.extents, self.rank = list(map(sizes.index, part.sizes)), len(part.sizes)
        # The placeholder `term("read", data=n)` stands for the entry n.
        self.reads: list[Read] = []
        self._placeholders: dict[object, Scalar] = {}
        self.moving = self._loops = tuple(number for number, dim in enumerate(part.sizes) if dim != 1)
        at = [axis(number) if number in self.moving else ZERO for number in range(self.rank)]
        places = [own + sizes.index(start) for own, start in zip(at, part.corner)]
        self.place = offset_of(places, map(sizes.index, dims_of(region.root)))
        self.value = self.compute(part.element, at, self.moving, 0)

    def compute(self, element: Element, at: Coordinates, loops: tuple[int, ...], depth: int) -> Term:
        self._loops, self._depth = loops, depth
        made = element(self, at).term
        self.region.terms += sum(
            isinstance(found, Term) and bool(found.args) and found.op != "read" for found in walk(made)
        )
        return made

    def size(self, dim: Dim) -> Index:
        return self._sizes.index(dim)

    def read(self, value: Value, at: Coordinates) -> Scalar:
        return self._read(value, at, offset_of(at, map(self.size, dims_of(value))))

    def read_flat(self, value: Value, offset: Index) -> Scalar:
        return self._read(value, None, offset)

    def _read(self, value: Value, at: Coordinates | None, offset: Index) -> Scalar:
        dtype, known, number = str(value.tensor.dtype), value.tensor.constant, single_integer(value.fact)
        if known is not None and known.size and known.tobytes() == known.flat[0].tobytes() * known.size:
            return Scalar(constant(known.flat[0].item(), dtype))
        if known is not None and offset.number in range(known.size):
            return Scalar(constant(known.flat[offset.number or 0].item(), dtype))
        if number is not None and value in self._sizes.numbers:
            return Scalar.of_index(self.size(number), dtype)
        key = value, offset, None if at is None else tuple(at)
        if key not in self._placeholders:
            self._placeholders[key] = Scalar(term("read", dtype, offset, data=len(self.reads)))
            self.reads.append(read := Read(self, value, at, offset, self._loops, self._depth))
            self._all_reads[value].append(read)
        return self._placeholders[key]

    def reduce(self, kind: str, sizes: Shape, term_at: Callable[[Coordinates], Scalar]) -> Scalar:
        around, at, axes = self._loops, [], []
        for dim in sizes:
            at.append(ZERO if dim == 1 else axis(len(self.extents)))
            if dim != 1:
                axes.append(len(self.extents))
                self.extents.append(self.size(dim))
        self._loops = (*around, *axes)
        body = term_at(at)
        self._loops = around
        return Scalar(term("reduce", body.dtype, body.term, data=(kind, tuple(axes)))) if axes else body
