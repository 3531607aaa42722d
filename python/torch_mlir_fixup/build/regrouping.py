"""A Reshape as merges and splits of axes, which leave torch-mlir nothing to guess."""

from __future__ import annotations

import math

from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.build.host_integers import HostIntegers
from torch_mlir_fixup.build.small_sizes import is_small, without_bounds
from torch_mlir_fixup.facts import arithmetic as ar
from torch_mlir_fixup.facts.dims import Dim, bounds
from torch_mlir_fixup.facts.dtypes import TORCH_DTYPES
from torch_mlir_fixup.facts.values import Shape
from torch_mlir_fixup.ir.graph import Value
from torch_mlir_fixup.ir.types import TensorType

# Axes of the source, and those of the result that hold the same elements.
Group = tuple[Shape, Shape]


def groups_of(source: Shape, result: Shape) -> list[Group]:
    """The finest groups whose sizes have equal products. That of one group may not be provably equal."""
    whole = source, result
    front, source, result = _leading_groups(source, result)
    back, source, result = _leading_groups(source[::-1], result[::-1])
    may_be_empty = any(bounds(size)[0] == 0 for sizes, _ in front + back for size in sizes)
    if may_be_empty and ar.product(source) != ar.product(result):
        # Beside a size of 0 the totals can agree although the rest does not.
        return [whole]
    groups = [*front, (source[::-1], result[::-1]), *((a[::-1], b[::-1]) for a, b in reversed(back))]
    if source and result:
        return groups
    # What is left on one side alone joins a neighbour.
    index = max(len(front) - 1, 0)
    (a, b), (c, d) = groups[index : index + 2]
    return [*groups[:index], (a + c, b + d), *groups[index + 2 :]]


def _leading_groups(source: Shape, result: Shape) -> tuple[list[Group], Shape, Shape]:
    groups: list[Group] = []
    while True:
        ends = {ar.product(result[:end]): end for end in range(len(result), 0, -1)}
        products = (ar.product(source[:end]) for end in range(1, len(source) + 1))
        match = next(((end, ends[total]) for end, total in enumerate(products, 1) if total in ends), None)
        if match is None:
            return groups, source, result
        groups.append((source[: match[0]], result[: match[1]]))
        source, result = source[match[0] :], result[match[1] :]


def with_static_size(build: Builder, x: Value, axis: int, type: TensorType) -> Value:
    """IREE carries a cast to a static size upstream to other users, and can fold a size to 0 on the way."""
    assert type.shape and isinstance(x.type, TensorType) and x.type.shape
    size = type.shape[axis]
    if not isinstance(size, int) or isinstance(x.type.shape[axis], int):
        return build.cast(x, type)
    places = build.torch(
        "aten.arange", TensorType("si64", (size,)), size, TORCH_DTYPES["si64"], None, None, None
    )
    return build.torch("aten.index_select", type, x, axis, places)


def _solved(sizes: Shape, total: Dim) -> Shape:
    """A static total tells a lone dynamic size. torch-mlir crashes on a static axis that is split by one."""
    static = [size for size in sizes if isinstance(size, int)]
    rest = math.prod(static)
    if not isinstance(total, int) or len(static) != len(sizes) - 1 or not rest or total % rest:
        return sizes
    return tuple(size if isinstance(size, int) else total // rest for size in sizes)


def _part(build: Builder, integers: HostIntegers, size: Dim) -> Value:
    made = integers.make(build, size)
    return without_bounds(build, made) if not isinstance(size, int) and is_small(size) else made


def regroup(build: Builder, integers: HostIntegers, x: Value, groups: list[Group]) -> Value:
    """The caller has seen to it that the products of each group are equal."""
    dtype = x.tensor.dtype
    sizes: list[Dim] = [size for source, _ in groups for size in source]

    def type() -> TensorType:
        return TensorType(dtype, tuple(size if isinstance(size, int) else None for size in sizes))

    axis = 0
    for source, wanted in groups:
        result = _solved(wanted, ar.product(source))
        if len(source) > 1:
            sizes[axis : axis + len(source)] = [ar.product(source)]
            x = build.torch("prims.collapse", type(), x, axis, axis + len(source) - 1)
        sizes[axis] = ar.product(result)
        x = with_static_size(build, x, axis, type())
        if sum(not isinstance(size, int) for size in result) > 1:
            sizes[axis : axis + 1] = result
            parts = build.int_list(*(_part(build, integers, size) for size in result))
            x = build.torch("aten.unflatten.int", type(), x, axis, parts)
        else:
            for index, size in enumerate(result[:-1], axis):
                sizes[index : index + 1] = [size, ar.product(result[index - axis + 1 :])]
                x = build.torch("prims.split_dim", type(), x, index, integers.make(build, size))
        axis += len(result)
    return x
