"""The ops that only move elements, or that make them of their coordinates."""

from __future__ import annotations

from torch_mlir_fixup.analysis.rules.indexing import first_index, replace, sliced_size
from torch_mlir_fixup.build.regrouping import groups_of
from torch_mlir_fixup.facts import arithmetic as ar
from torch_mlir_fixup.facts.dims import MAX_SIZE, Dim, bounds
from torch_mlir_fixup.facts.values import Shape, single_integer
from torch_mlir_fixup.fusion.forms import (
    Coordinates,
    Form,
    Reader,
    constants_of,
    dims_of,
    integers_of,
    whole,
)
from torch_mlir_fixup.fusion.scalars import Scalar, where
from torch_mlir_fixup.ir.formulas import ZERO, Index, constant, offset_of
from torch_mlir_fixup.ir.graph import Node, Value

# Times a stride, a longer one may not fit in 64 bits.
_LONGEST_STEP = 2**15


def transpose(node: Node, result: Value) -> Form:
    source = node.operand(0)
    own = dims_of(source)
    order = list(node.attrs.get("perm") or reversed(range(len(own))))
    sizes, moving = tuple(own[axis] for axis in order), [axis for axis in order if own[axis] != 1]

    def element(reader: Reader, at: Coordinates) -> Scalar:
        return reader.read(source, [at[order.index(axis)] for axis in range(len(order))])

    return Form("view", sizes, whole(sizes, element), is_free_in_iree=moving == sorted(moving))


def reshape(node: Node, result: Value) -> Form | None:
    """Where axes merge, the coordinates of the source would take a division. Its offset takes none."""
    source, sizes = node.operand(0), dims_of(result)
    own = dims_of(source)
    if ar.product(own) != ar.product(sizes):
        return None
    groups = groups_of(own, sizes) if own and sizes else [(own, sizes)]
    only_splits = all(sum(dim != 1 for dim in before) <= 1 for before, _ in groups)

    def element(reader: Reader, at: Coordinates) -> Scalar:
        if not only_splits:
            return reader.read_flat(source, offset_of(at, map(reader.size, sizes)))
        coordinates: list[Index] = []
        for before, after in groups:
            offset, at = offset_of(at[: len(after)], map(reader.size, after)), at[len(after) :]
            coordinates += [ZERO if dim == 1 else offset for dim in before]
        return reader.read(source, coordinates)

    return Form("view", sizes, whole(sizes, element), is_free_in_iree=True)


def _window(source: Value, sizes: Shape, cuts: dict[int, tuple[Dim, int]]) -> Form:
    """`cuts` has the first index and the step, by axis."""

    def element(reader: Reader, at: Coordinates) -> Scalar:
        moved = {axis: reader.size(first) + at[axis] * step for axis, (first, step) in cuts.items()}
        return reader.read(source, [moved.get(axis, coordinate) for axis, coordinate in enumerate(at)])

    return Form("view", sizes, whole(sizes, element), needs=tuple(first for first, _ in cuts.values()))


def slice_(node: Node, result: Value) -> Form | None:
    source, starts, ends = node.operand(0), node.operand(1).tensor.integers, node.operand(2).tensor.integers
    if starts is None or ends is None:
        return None
    given_axes, given_steps = node.optional_operand(3), node.optional_operand(4)
    axes = constants_of(given_axes) if given_axes else list(range(len(starts)))
    steps = constants_of(given_steps) if given_steps else [1] * len(starts)
    if axes is None or steps is None or any(abs(step) > _LONGEST_STEP for step in steps):
        return None
    own = sizes = dims_of(source)
    cuts = {}
    for given, start, end, step in zip(axes, starts, ends, steps):
        axis = given % len(own)
        sizes = replace(sizes, axis, sliced_size(own[axis], start, end, step))
        cuts[axis] = first_index(own[axis], start, step), step
    return _window(source, sizes, cuts)


def split(node: Node, result: Value) -> Form:
    """A guard has seen to it that the parts add up."""
    source = node.operand(0)
    axis = node.attrs.get("axis", 0) % len(dims_of(source))
    first = sum(dims_of(part)[axis] for part in node.results[: node.results.index(result)])
    return _window(source, replace(dims_of(source), axis, dims_of(result)[axis]), {axis: (first, 1)})


def gather(node: Node, result: Value) -> Form:
    source, indices = node.operand(0), node.operand(1)
    own, picked = dims_of(source), dims_of(indices)
    axis = node.attrs.get("axis", 0) % len(own)
    sizes, end = replace(own, axis, *picked), axis + len(picked)

    def element(reader: Reader, at: Coordinates) -> Scalar:
        position = reader.read(indices, at[axis:end]).as_position(reader.size(own[axis]))
        return reader.read(source, [*at[:axis], position, *at[end:]])

    return Form("view", sizes, whole(sizes, element))


def gather_elements(node: Node, result: Value) -> Form:
    source, indices = node.operand(0), node.operand(1)
    own, sizes = dims_of(source), dims_of(indices)
    axis = node.attrs.get("axis", 0) % len(own)

    def element(reader: Reader, at: Coordinates) -> Scalar:
        position = reader.read(indices, at).as_position(reader.size(own[axis]))
        return reader.read(source, [*at[:axis], position, *at[axis + 1 :]])

    return Form("view", sizes, whole(sizes, element))


def gather_tuples(node: Node, result: Value) -> Form | None:
    source, indices, batch = node.operand(0), node.operand(1), node.attrs.get("batch_dims", 0)
    own, (*picked, depth) = dims_of(source), dims_of(indices)
    if not isinstance(depth, int):
        return None
    sizes = (*picked, *own[batch + depth :])

    def element(reader: Reader, at: Coordinates) -> Scalar:
        positions = [
            reader.read(indices, [*at[: len(picked)], Index.of(place)]).as_position(reader.size(dim))
            for place, dim in enumerate(own[batch : batch + depth])
        ]
        return reader.read(source, [*at[:batch], *positions, *at[len(picked) :]])

    return Form("view", sizes, whole(sizes, element))


def triangle(node: Node, result: Value) -> Form | None:
    source, given = node.operand(0), node.optional_operand(1)
    sizes, shift = dims_of(source), single_integer(given.fact) if given else 0
    if shift is None or max(map(abs, bounds(shift))) > MAX_SIZE or source.tensor.dtype == "f16":
        return None

    def element(reader: Reader, at: Coordinates) -> Scalar:
        column, edge = Scalar.of_index(at[-1]), Scalar.of_index(at[-2] + reader.size(shift))
        return where(
            column >= edge if node.attrs.get("upper", 1) else column <= edge, reader.read(source, at), 0
        )

    return Form("formula", sizes, whole(sizes, element), needs=(shift,))


def constant_of_shape(node: Node, result: Value) -> Form | None:
    given, dtype = integers_of(node.operand(0)), str(result.tensor.dtype)
    filler = node.attrs["value"].array() if "value" in node.attrs else None
    if given is None or dtype == "f16" or ("value" in node.attrs and filler is None):
        return None
    number, sizes = Scalar(constant(0 if filler is None else filler.item(), dtype)), dims_of(result)
    checks = tuple((ar.at_least(item.dim, 0), "its sizes must not be negative") for item in given)
    return Form("view", sizes, whole(sizes, lambda *_: number), checks, is_free_in_iree=True)


def range_(node: Node, result: Value) -> Form | None:
    start, step = (single_integer(node.operand(index).fact) for index in (0, 2))
    if start is None or not isinstance(step, int) or not step:
        return None

    def element(reader: Reader, at: Coordinates) -> Scalar:
        return Scalar.of_index(reader.size(start) + at[0] * step, str(result.tensor.dtype))

    sizes = dims_of(result)
    return Form("view", sizes, whole(sizes, element), is_free_in_iree=True, needs=(start,))
