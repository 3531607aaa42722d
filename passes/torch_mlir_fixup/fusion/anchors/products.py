"""Products of floats, which read and write through a Transpose."""

from __future__ import annotations

from dataclasses import replace

from torch_mlir_fixup.build.arrays import pad
from torch_mlir_fixup.build.conditions import check_operands, decline
from torch_mlir_fixup.build.stretching import broadcast_shape
from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.decompositions import decomposes, op, require
from torch_mlir_fixup.devices.cpus import Tile
from torch_mlir_fixup.fusion.anchors.launching import (
    launch,
    launched_alone,
    machine,
    require_elements,
    require_floats,
)
from torch_mlir_fixup.fusion.anchors.layouts import Transposed, as_transposed
from torch_mlir_fixup.fusion.anchors.panels import as_stored, for_a_tile, is_weight
from torch_mlir_fixup.kernels.attention import Attention
from torch_mlir_fixup.kernels.matrix_product import MatrixProduct
from torch_mlir_fixup.kernels.weight_product import WeightProduct

_BECAUSE = "IREE's own product is several times slower"
_MOST_STEPS = 4


@decomposes("Gemm", because="a product has faster forms than a Gemm", name="gemm-layout")
def gemm_as_product(
    a: Tensor, b: Tensor, c: Tensor | None, *, alpha: float, beta: float, transA: int, transB: int
) -> Tensor:
    _require_floats_or_doubles(a, b)
    require(a.rank == b.rank == 2, "its operands are no matrices")
    result = (a.T if transA else a) @ (as_stored(b).T.to(b.dtype) if transB else b)
    result = result if alpha == 1 else result * alpha
    if c is None or beta == 0:
        return result
    return result + (c if beta == 1 else c * beta)


@decomposes("MatMul", because=_BECAUSE, name="weight-panels")
def product_with_weights(a: Tensor, b: Tensor) -> Tensor:
    _require_floats_or_doubles(a, b)
    require(is_weight(b) and b.rank == 2, "its right operand is no constant matrix")
    return by_weights(a, b)


def _require_floats_or_doubles(a: Tensor, b: Tensor) -> None:
    if b.dtype == "f64" and is_weight(b):
        require_elements(a, b)
    else:
        require_floats(a, b)


def by_weights(a: Tensor, weights: Tensor) -> Tensor:
    check_operands(a.size(-1) == weights.size(0), "its weights must have a row for each column of its input")
    columns = weights.static_size(1) or 0
    if weights.dtype == "f64":
        # It fills the same registers.
        tile = machine().tile_for(2 * columns)
        return by_panels(a, weights, replace(tile, width=tile.width // 2, dtype="f64"))
    return by_panels(a, as_stored(weights), machine().tile_for(columns))


def by_panels(rows: Tensor, weights: Tensor, tile: Tile) -> Tensor:
    depth, columns = weights.value.tensor.static_shape or ()
    kernel = WeightProduct(machine(), tile, has_whole_panels=not columns % tile.width)
    operands = [pad(rows, {-1: (0, -depth % tile.depth)}), for_a_tile(weights[None], tile)]
    return launch(kernel, operands, [*rows.shape[:-1], columns], "si32" if rows.is_integer else rows.dtype)


@decomposes("MatMul", because=_BECAUSE)
def matrix_product(a: Tensor, b: Tensor) -> Tensor:
    require_floats(a, b)
    require(b.rank >= 2 and a.rank, "it multiplies by a vector")
    if a.rank == 1:
        return op.Squeeze(matrix_product(a[None], b), [-2])
    check_operands(a.size(-1) == b.size(-2), "its operands must agree in the size that is summed over")
    sizes = [*broadcast_shape([a, b], last_axis=-3), a.size(-2), b.size(-1)]
    rank = len(sizes)
    left, right = in_place(a, rank), in_place(b, rank)
    if rank - 1 not in right.order[-2:]:
        right = as_it_is(b, rank)
    if right.order[-1] != rank - 1 and left.order[-1] != rank - 1:
        left = as_it_is(a, rank)
    kernel = MatrixProduct(machine(), left.order, right.order, tuple(range(rank)))
    return launch(kernel, [left.source, right.source], sizes)


def as_it_is(x: Tensor, rank: int) -> Transposed:
    return Transposed(x[(None,) * (rank - x.rank)], tuple(range(rank)))


def in_place(x: Tensor, rank: int) -> Transposed:
    found = _behind_a_transpose(x) if x.rank == rank else None
    return found or as_it_is(x, rank)


def _behind_a_transpose(x: Tensor, steps: int = _MOST_STEPS) -> Transposed | None:
    """Also through a scaling and a change of the batch axes, which are done before the Transpose instead."""
    node = x.value.producer
    if not node or not node.operands or not steps:
        return None
    if found := as_transposed(x):
        return found
    if node.kind in ("onnx.Mul", "onnx.Div"):
        factor, inner = Tensor(node.operand(1)), Tensor(node.operand(0))
        is_scalar = all(dim == 1 for dim in factor.dims) and factor.rank <= inner.rank
        if is_scalar and (found := _behind_a_transpose(inner, steps - 1)):
            scale = op.Mul if node.kind == "onnx.Mul" else op.Div
            return Transposed(scale(found.source, factor), found.order)
    if node.kind == "onnx.Reshape" and Tensor(node.operand(0)).dims[-2:] == x.dims[-2:]:
        found = _behind_a_transpose(Tensor(node.operand(0)), steps - 1)
        if found and found.order == _last_two_swapped(len(found.order)):
            *batch, rows, columns = x.shape
            return Transposed(found.source.reshape(*batch, columns, rows), _last_two_swapped(x.rank))
    return None


def _last_two_swapped(rank: int) -> tuple[int, ...]:
    return (*range(rank - 2), rank - 1, rank - 2)


@decomposes("Transpose", because="a kernel can write its result in that order", name="fused-result")
def transposed_result(x: Tensor, *, perm: tuple[int, ...] = ()) -> Tensor:
    found = launched_alone(x)
    if not found or not isinstance(found.kernel, MatrixProduct | Attention):
        decline("no product gives its operand")
    require(perm and perm[-1] == x.rank - 1, "it moves the columns")
    order = tuple(perm.index(axis) for axis in found.kernel.result_order)
    return launch(replace(found.kernel, result_order=order), found.operands, [x.size(axis) for axis in perm])


@decomposes("Softmax", because="a kernel can weigh its rows while they are in the cache", name="fused-result")
def softmax_of_result(x: Tensor, *, axis: int) -> Tensor:
    found = launched_alone(x)
    if not found or not isinstance(found.kernel, MatrixProduct) or found.kernel.ends_in_softmax:
        decline("no product gives its operand")
    require(axis % x.rank == x.rank - 1, "it is not along the rows")
    require(current().context.is_returned(current().node.results[0]), "the kernel for attention may take it")
    return launch(replace(found.kernel, ends_in_softmax=True), found.operands, x.shape)
