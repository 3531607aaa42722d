"""Scatters and gathers that torch-mlir cannot lower."""

from __future__ import annotations

from torch_mlir_fixup.build.arrays import along, arange, full
from torch_mlir_fixup.build.conditions import decline
from torch_mlir_fixup.build.tensors import Tensor, product, tensor
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.decompositions import decomposes, op, require
from torch_mlir_fixup.facts.values import Tensor as Fact
from torch_mlir_fixup.ir.types import UNTYPED, type_of


@decomposes(
    "ScatterND", because="it needs the remedies of ScatterElements, and torch-mlir lacks some reductions"
)
def scatter_nd(data: Tensor, indices: Tensor, updates: Tensor, *, reduction: str = "none") -> Tensor:
    depth = indices.static_size(-1)
    if depth is None:
        decline("the depth of its indices is dynamic")
    if 0 in indices.dims[:-1]:
        return data
    count, width = product(indices.shape[:-1]), product(data.shape[depth:])
    tuples, rows = indices.reshape(count, depth), full([count], 0, "si64")
    for axis in range(depth):
        index, size = tuples[:, axis], data.size(axis)
        rows = rows * size + op.Where(index < 0, index + size, index)
    places = (rows[:, None] * width + arange(width)).flatten()
    flat = op.ScatterElements(data.flatten(), places, updates.reshape(places.size(0)), reduction=reduction)
    return flat.reshape(*data.shape)


@decomposes("GatherND", because="torch-mlir cannot lower a dynamic batch, and crashes on no indices")
def gather_nd(data: Tensor, indices: Tensor, *, batch_dims: int) -> Tensor:
    depth = indices.static_size(-1)
    require(depth and (0 in indices.dims or (batch_dims and not data.is_static)), "it has a plain form")
    assert depth
    if 0 in indices.dims:
        return full([*indices.shape[:-1], *data.shape[batch_dims + depth :]], 0, data.dtype)
    batches = data.shape[:batch_dims]
    rows = along(arange(product(batches)).reshape(*batches), 0, indices.rank - 1)
    for position in range(depth):
        index, size = indices[..., position], data.size(batch_dims + position)
        rows = rows * size + op.Where(index < 0, index + size, index)
    return data.flatten(0, batch_dims + depth - 1).take(rows, 0)


@decomposes("ScatterElements", because="torch-mlir makes false of true plus true")
def scatter_flags(data: Tensor, indices: Tensor, updates: Tensor, *, axis: int, reduction: str) -> Tensor:
    require(data.dtype == "i1" and reduction == "add", "it adds no booleans")
    return op.ScatterElements(data.to("si32"), indices, updates.to("si32"), axis=axis, reduction="add") > 0


@decomposes("ScatterElements", because="torch-mlir lacks this reduction for it")
def scatter_extreme(data: Tensor, indices: Tensor, updates: Tensor, *, axis: int, reduction: str) -> Tensor:
    require(reduction in ("max", "min"), "it does not keep an extreme")
    require(data.dtype != "ui64", "it is of 64 bits without a sign")
    dtype = "si64" if data.dtype.startswith("ui") else data.dtype
    places = op.Where(indices < 0, indices + tensor(data.size(axis), indices.dtype), indices).to("si64")
    build, source = current().build, data.to(dtype).value
    operands = (
        source,
        axis % data.rank,
        places.value,
        updates.to(dtype).value,
        build.text(f"a{reduction}"),
        True,
    )
    result = build.torch("aten.scatter_reduce.two", type_of(source.fact) or UNTYPED, *operands)
    result.fact = Fact(dtype, data.dims)
    return Tensor(result).to(data.dtype)
