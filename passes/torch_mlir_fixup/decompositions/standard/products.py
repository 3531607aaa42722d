"""Matrix products: Gemm, MatMul with a vector, and Einsum."""

from __future__ import annotations

from torch_mlir_fixup.build.arrays import arange
from torch_mlir_fixup.build.conditions import decline
from torch_mlir_fixup.build.stretching import broadcast_axis, dim_at
from torch_mlir_fixup.build.tensors import Tensor, product
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.decompositions import decomposes, require
from torch_mlir_fixup.facts.dims import bounds
from torch_mlir_fixup.ir.einsum import einsum_labels

# A tensor, with a label for each of its axes.
Term = tuple[Tensor, list[str]]


@decomposes("Gemm", because="torch-mlir ignores alpha without a bias, and stretches no dynamic bias")
def gemm(
    a: Tensor, b: Tensor, c: Tensor | None, *, alpha: float, beta: float, transA: int, transB: int
) -> Tensor:
    if a.rank != 2:
        a = a.move_axis(-1, -2) if transA and a.rank > 1 else a
        transA = 0
    elif 0 not in (*a.dims, *b.dims):
        if c is None:
            require(alpha != 1 or len(current().node.operands) > 2, "it is a plain product")
        else:
            require(beta == 0 or not c.is_static, "its bias is static")
    result = (a.T if transA else a) @ (b.T if transB else b)
    if alpha != 1:
        result = result * alpha
    if c is None or beta == 0:
        return result
    return result + (c if beta == 1 else c * beta)


@decomposes("MatMul", because="torch-mlir cannot multiply a vector with a batch of matrices")
def batched_vector_product(a: Tensor, b: Tensor) -> Tensor:
    require(min(a.rank, b.rank) == 1 and max(a.rank, b.rank) > 2, "it has no vector beside a batch")
    return (a[None] @ b)[..., 0, :] if a.rank == 1 else (a @ b[:, None])[..., 0]


@decomposes("MatMul", because="torch-mlir makes a batch of 1 from those of 0 and 1")
def empty_batch(a: Tensor, b: Tensor) -> Tensor:
    require(min(a.rank, b.rank) > 2, "it has a single matrix")
    axes = range(-max(a.rank, b.rank), -2)

    def stretched(x: Tensor, other: Tensor) -> Tensor:
        at_risk = [axis for axis in axes if dim_at(x, axis) == 1 and bounds(dim_at(other, axis))[0] == 0]
        return (
            x.expand(*(other.size(axis) if axis in at_risk else 1 for axis in axes), 1, 1) if at_risk else x
        )

    left, right = stretched(a, b), stretched(b, a)
    require(left is not a or right is not b, "no batch of 1 meets one that may be empty")
    return left @ right


@decomposes("Einsum", because="torch-mlir misreads some equations, and stretches no size of 1")
def einsum(*operands: Tensor, equation: str) -> Tensor:
    labels = einsum_labels(equation, [x.rank for x in operands])
    if labels is None:
        decline("its equation does not fit its operands")
    terms = [_diagonal(x, names) for x, names in zip(operands, labels.operands)]
    while True:
        left, *rest = terms
        needed = {*labels.result, *(name for _, names in rest[1:] for name in names)}
        if not rest:
            x, names = _summed(left, needed)
            return x.transpose(*map(names.index, labels.result))
        terms = [_contracted(left, rest[0], needed), *rest[1:]]


def _diagonal(x: Tensor, names: list[str]) -> Term:
    for name in dict.fromkeys(names):
        while names.count(name) > 1:
            first = names.index(name)
            second = names.index(name, first + 1)
            others = [axis for axis in range(x.rank) if axis not in (first, second)]
            size = x.size(first)
            x = x.transpose(*others, first, second).flatten(-2).take(arange(size) * (size + 1), -1)
            names = [*(names[axis] for axis in others), name]
    return x, names


def _summed(term: Term, needed: set[str]) -> Term:
    x, names = term
    axes = [axis for axis, name in enumerate(names) if name not in needed]
    return x.sum(axes), [name for name in names if name in needed]


def _contracted(left: Term, right: Term, needed: set[str]) -> Term:
    a, a_names = _summed(left, needed | set(right[1]))
    b, b_names = _summed(right, needed | set(left[1]))
    shared = [name for name in a_names if name in b_names]
    for name in shared:
        a, b = broadcast_axis([(a, a_names.index(name) - a.rank), (b, b_names.index(name) - b.rank)])
    sizes = {name: a.size(axis) for axis, name in enumerate(a_names)}
    for axis, name in enumerate(b_names):
        if name not in shared or a.dims[a_names.index(name)] == 1:
            sizes[name] = b.size(axis)
    batch = [name for name in shared if name in needed]
    inner = [name for name in shared if name not in needed]
    rows = [name for name in a_names if name not in shared]
    columns = [name for name in b_names if name not in shared]

    def as_matrices(x: Tensor, names: list[str], *groups: list[str]) -> Tensor:
        order = [name for group in groups for name in group]
        x = x.transpose(*map(names.index, order))
        if 1 in x.dims:
            x = x.expand(*(sizes[name] if dim == 1 else 1 for name, dim in zip(order, x.dims)))
        return x.reshape(*(product(sizes[name] for name in group) for group in groups))

    result = as_matrices(a, a_names, batch, rows, inner) @ as_matrices(b, b_names, batch, inner, columns)
    names = batch + rows + columns
    return result.reshape(*(sizes[name] for name in names)), names
