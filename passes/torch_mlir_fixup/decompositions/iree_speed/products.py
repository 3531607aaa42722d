"""Products of floats, and what their kernels do on the way out."""

from __future__ import annotations

import math
from dataclasses import replace

from torch_mlir_fixup.backends.iree.kernels.attention import Attention
from torch_mlir_fixup.backends.iree.kernels.matrix_product import MatrixProduct
from torch_mlir_fixup.backends.iree.kernels.weight_product import WeightProduct
from torch_mlir_fixup.backends.iree.kernels.windows import ChannelWindows
from torch_mlir_fixup.build.conditions import decline, keep_error
from torch_mlir_fixup.build.stretching import broadcast_shape
from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.build.tracing import current, op_name
from torch_mlir_fixup.decompositions import decomposes, op, require
from torch_mlir_fixup.decompositions.iree_speed.launching import (
    launch,
    launched_alone,
    machine,
    require_floats,
)
from torch_mlir_fixup.decompositions.iree_speed.layouts import Transposed, as_transposed
from torch_mlir_fixup.decompositions.iree_speed.panels import as_stored, in_panels, is_weight

_BECAUSE = "IREE's own product is several times slower"
_LARGEST = float.fromhex("0x1.fffffep127")


@decomposes("Gemm", because="a product has faster forms than a Gemm", name="gemm-layout")
def gemm_as_product(
    a: Tensor, b: Tensor, c: Tensor | None, *, alpha: float, beta: float, transA: int, transB: int
) -> Tensor:
    require_floats(a, b)
    require(a.rank == b.rank == 2, "its operands are no matrices")
    result = (a.T if transA else a) @ (as_stored(b).T.to("f32") if transB else b)
    result = result if alpha == 1 else result * alpha
    if c is None or beta == 0:
        return result
    return result + (c if beta == 1 else c * beta)


@decomposes("MatMul", because=_BECAUSE, name="weight-panels")
def product_with_weights(a: Tensor, b: Tensor) -> Tensor:
    require_floats(a, b)
    require(is_weight(b) and b.rank == 2, "its right operand is no constant matrix")
    return by_weights(a, b)


def by_weights(a: Tensor, weights: Tensor) -> Tensor:
    keep_error(a.size(-1) == weights.size(0), "its weights must have a row for each column of its input")
    panels = in_panels(as_stored(weights)[None])
    return launch(WeightProduct(machine()), [a, panels], [*a.shape[:-1], weights.size(1)])


@decomposes("MatMul", because=_BECAUSE)
def matrix_product(a: Tensor, b: Tensor) -> Tensor:
    require_floats(a, b)
    require(min(a.rank, b.rank) >= 2, "it has a vector")
    keep_error(a.size(-1) == b.size(-2), "its operands must agree in the size that is summed over")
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


def _behind_a_transpose(x: Tensor) -> Transposed | None:
    """Also through a scaling and a change of the batch axes, which are done before the Transpose instead."""
    node = x.value.producer
    if not node or not node.operands or (found := as_transposed(x)):
        return found if node and node.operands else None
    if node.kind in ("onnx.Mul", "onnx.Div"):
        factor, inner = Tensor(node.operand(1)), Tensor(node.operand(0))
        is_scalar = all(dim == 1 for dim in factor.dims) and factor.rank <= inner.rank
        if is_scalar and (found := _behind_a_transpose(inner)):
            scale = op.Mul if node.kind == "onnx.Mul" else op.Div
            return Transposed(scale(found.source, factor), found.order)
    if node.kind == "onnx.Reshape" and Tensor(node.operand(0)).dims[-2:] == x.dims[-2:]:
        found = _behind_a_transpose(Tensor(node.operand(0)))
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
    require(current().around.is_returned(current().node.results[0]), "the kernel for attention may take it")
    return launch(replace(found.kernel, ends_in_softmax=True), found.operands, x.shape)


@decomposes("Add", because="a kernel can add while it holds its sums", name="fused-result")
def added_result(a: Tensor, b: Tensor) -> Tensor:
    for x, addend in ((a, b), (b, a)):
        found = launched_alone(x)
        kernel = found.kernel if found else None
        if not (found and isinstance(kernel, WeightProduct)):
            continue
        if kernel.is_integer or kernel.bounds or kernel.has_residual:
            continue
        is_a_row = addend.dims == (1,) * (addend.rank - 1) + x.dims[-1:] and addend.rank <= x.rank
        if is_a_row and not kernel.has_bias:
            return launch(replace(kernel, has_bias=True), [*found.operands, addend], x.shape)
        if addend.dims == x.dims:
            return launch(replace(kernel, has_residual=True), [*found.operands, addend], x.shape)
    decline("no kernel gives an operand that the other fits")


@decomposes("Relu", "Clip", because="a kernel can clip while it holds its sums", name="fused-result")
def clipped_result(x: Tensor, low: Tensor | None, high: Tensor | None) -> Tensor:
    found = launched_alone(x)
    kernel = found.kernel if found else None
    if not (found and isinstance(kernel, WeightProduct | ChannelWindows)) or kernel.bounds or x.is_integer:
        decline("no kernel gives its operand")
    bounds = (0.0, math.inf) if op_name() == "Relu" else (_bound(low, -_LARGEST), _bound(high, _LARGEST))
    return launch(replace(kernel, bounds=bounds), found.operands, x.shape)


def _bound(given: Tensor | None, otherwise: float) -> float:
    if given is None:
        return otherwise
    if given.constant is None or given.constant.size != 1:
        decline("its bounds come at run time")
    return float(given.constant.item())
