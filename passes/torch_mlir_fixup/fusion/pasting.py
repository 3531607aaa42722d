"""The ops whose result is several boxes, each with a formula of its own."""

from __future__ import annotations

from functools import partial

from torch_mlir_fixup.analysis.rules.indexing import replace
from torch_mlir_fixup.facts import arithmetic as ar
from torch_mlir_fixup.facts.dims import Dim, bounds
from torch_mlir_fixup.facts.values import Shape
from torch_mlir_fixup.fusion.forms import (
    CLAIMED,
    Coordinates,
    Form,
    Part,
    Reader,
    constants_of,
    dims_of,
    integers_of,
)
from torch_mlir_fixup.fusion.scalars import Scalar, clamped, where
from torch_mlir_fixup.ir.formulas import ZERO, constant
from torch_mlir_fixup.ir.graph import Node, Value


def _copy(source: Value, reader: Reader, at: Coordinates) -> Scalar:
    return reader.read(source, at)


def concat(node: Node, result: Value) -> Form | None:
    shapes = [dims_of(value) for value in node.reads()]
    axis = node.attrs["axis"] % len(dims_of(result))
    first, *others = (replace(shape, axis, 0) for shape in shapes)
    unlike = [pair for other in others for pair in zip(first, other, strict=True) if pair[0] != pair[1]]
    # A claim has shown that they agree, even if a later analysis does not see it.
    if unlike and CLAIMED not in node.attrs:
        return None
    checks = tuple((ar.equal(*pair), "its operands must agree on the other axes") for pair in unlike)
    parts: list[Part] = []
    length: Dim = 0
    for value, shape in zip(node.reads(), shapes):
        parts.append(Part(replace((0,) * len(shape), axis, length), shape, partial(_copy, value)))
        length += shape[axis]
    return Form("parts", replace(first, axis, length), tuple(parts), checks)


def pad(node: Node, result: Value) -> Form | None:
    """The operand, and then for each axis what comes before and after it."""
    source, given, axes = node.operand(0), integers_of(node.optional_operand(1)), node.optional_operand(3)
    own = dims_of(source)
    chosen = constants_of(axes) if axes else list(range(len(own)))
    if given is None or chosen is None or any(bounds(item.dim)[0] < 0 for item in given):
        return None
    befores: Shape = (0,) * len(own)
    afters = befores
    for axis, before, after in zip(chosen, given, given[len(chosen) :]):
        befores, afters = (
            replace(befores, axis % len(own), before.dim),
            replace(afters, axis % len(own), after.dim),
        )
    sizes = tuple(size + before + after for size, before, after in zip(own, befores, afters))
    parts = [Part(befores, own, partial(_copy, source))]
    for axis in range(len(own)):
        for start, length in ((0, befores[axis]), (befores[axis] + own[axis], afters[axis])):
            corner = (*befores[:axis], start, *(0 for _ in own[axis + 1 :]))
            shifts = [start - before for start, before in zip(corner, befores)]
            padded = [other for other in range(axis, len(own)) if sizes[other] != own[other]]
            border = partial(_border, node, shifts, padded)
            parts.append(Part(corner, (*own[:axis], length, *sizes[axis + 1 :]), border))
    return Form("parts", sizes, tuple(parts), integers=given)


def _border(node: Node, shifts: list[Dim], padded: list[int], reader: Reader, at: Coordinates) -> Scalar:
    source, filler, mode = node.operand(0), node.optional_operand(2), node.attrs.get("mode", "constant")
    if mode == "constant" and (filler is None or filler.tensor.shape == (0,)):
        return Scalar(constant(0, str(source.tensor.dtype)))
    if mode == "constant" and filler:
        return reader.read(filler, [ZERO] * len(dims_of(filler)))
    coordinates = list(at)
    for axis in padded:
        size = reader.size(dims_of(source)[axis])
        place, length = Scalar.of_index(at[axis] + reader.size(shifts[axis])), Scalar.of_index(size)
        coordinates[axis] = _copied(mode, place, length).as_position(size)
    return reader.read(source, coordinates)


def _copied(mode: str, place: Scalar, length: Scalar) -> Scalar:
    """A guard keeps a reflection within one length. A negative position counts from the end."""
    if mode == "edge":
        return clamped(place, 0, length - 1)
    if mode == "wrap":
        return place % length
    return where(place >= length, 2 * length - 2 - place, abs(place))
