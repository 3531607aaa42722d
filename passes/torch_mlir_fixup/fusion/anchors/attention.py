"""A product whose left operand is the softmax of another product, with any scaling and masks between them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from torch_mlir_fixup.build.conditions import check_operands, decline
from torch_mlir_fixup.build.stretching import broadcast_shape, may_be_stretched
from torch_mlir_fixup.build.tensors import Size, Tensor
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.decompositions import decomposes, require
from torch_mlir_fixup.devices.cpus import Machine
from torch_mlir_fixup.facts.dims import Dim
from torch_mlir_fixup.facts.values import single_integer
from torch_mlir_fixup.fusion.anchors.launching import launch, machine, require_floats
from torch_mlir_fixup.fusion.anchors.layouts import Transposed
from torch_mlir_fixup.fusion.anchors.products import as_it_is, in_place
from torch_mlir_fixup.fusion.anchors.scores import Scores, is_regrouping, single_number
from torch_mlir_fixup.ir.graph import Node
from torch_mlir_fixup.ir.launches import KIND, as_launch
from torch_mlir_fixup.kernels.attention import KEYS_IN_A_BLOCK, Attention, Layout
from torch_mlir_fixup.kernels.matrix_product import MatrixProduct
from torch_mlir_fixup.kernels.softmax import Softmax

_FLOATS_ON_THE_STACK = 7680
_LEAST_SCALE = 2**-10


@decomposes("MatMul", because="its scores would pass through memory three times", name="attention-kernel")
def attention(weights: Tensor, value: Tensor) -> Tensor:
    require_floats(weights, value)
    require(weights.rank == value.rank >= 2, "its operands differ in rank")
    level, zeroes_nan = _behind_the_softmax(weights)
    # The kernel sees the batch axes as the masks do.
    level = _ungrouped(level)
    scores = Scores(level)
    inner = scores.inner
    product = _ungrouped(inner, current().context.readers[inner.value])
    (query, query_scale), (key, key_scale) = map(_unscaled, _factors(product))
    depth, features = _dims(query)[-1], value.dims[-1]
    if not isinstance(depth, int) or not isinstance(features, int):
        decline("the width of its heads is dynamic")
    require(_dims(key)[-1] == depth, "its keys may not fit its queries")
    check_operands(
        weights.size(-1) == value.size(-2), "its operands must agree in the size that is summed over"
    )
    sizes, dims = level.shape, level.dims
    whole = [*broadcast_shape([weights, value], last_axis=-3), *sizes[-2:]]
    if level.dims == weights.dims:
        sizes, dims = whole, tuple(map(_dim_of, whole))
    else:
        require(_fits(value.dims[:-2], weights.dims[:-2]), "its batch is stretched and regrouped")
    query, key = _in_batch(query, product, inner), _in_batch(key, product, inner)
    values = _in_batch(in_place(value, value.rank), weights, level)
    masks = [as_it_is(_stretched(mask, sizes), level.rank) for mask in scores.masks]
    *batch, rows, columns = dims
    layouts = _layout(query, *batch, rows), _layout(key, *batch, columns), _layout(values, *batch)
    kernel = Attention(
        fitting_machine(depth + features),
        *layouts,
        tuple(range(level.rank)),
        scores.formula,
        tuple(map(_layout, masks)),
        depth,
        features,
        zeroes_nan,
        scale=query_scale * key_scale,
    )
    result = launch(kernel, [x.source for x in (query, key, values, *masks)], [*sizes[:-1], features])
    return result if level.dims == weights.dims else result.reshape(*weights.shape[:-1], features)


def fitting_machine(rows: int) -> Machine:
    wide = machine()
    for own in (wide, replace(wide, width=wide.lanes)):
        if (rows + KEYS_IN_A_BLOCK) * own.width <= _FLOATS_ON_THE_STACK:
            return own
    decline("its heads are too wide")


def _source_of(x: Tensor, readers: int = 1) -> Node:
    node = x.value.producer
    if not node or current().context.readers[x.value] != readers:
        decline("it is no attention, or another op reads its scores")
    return node


def _ungrouped(x: Tensor, readers: int = 1) -> Tensor:
    node = _source_of(x, readers)
    return _ungrouped(Tensor(node.operand(0))) if is_regrouping(node) else x


def _dim_of(size: Size) -> Dim:
    dim = size if isinstance(size, int) else single_integer(size.value.fact)
    assert dim is not None
    return dim


def _stretched(mask: Tensor, sizes: Sequence[Size]) -> Tensor:
    """A size that is statically 1 stays so."""
    pairs = list(zip(mask.dims, sizes[len(sizes) - mask.rank :]))
    if not any(may_be_stretched(dim, _dim_of(size)) for dim, size in pairs):
        return mask
    return mask.expand(*(1 if dim == 1 else size for dim, size in pairs))


def _behind_the_softmax(weights: Tensor) -> tuple[Tensor, bool]:
    """Its operand, and whether its NaNs are replaced with 0, as PyTorch does for a row that sees no key."""
    node, zeroes_nan = _source_of(weights), False
    while is_regrouping(node):
        node = _source_of(Tensor(node.operand(0)))
    if node.kind == "onnx.Where" and single_number(Tensor(node.operand(1))) == 0:
        test, kept = node.operand(0).producer, Tensor(node.operand(2))
        require(test and test.kind == "onnx.IsNaN" and test.operand(0) is kept.value, "it is no attention")
        require(kept.dims == Tensor(node.results[0]).dims, "it is no attention")
        node, zeroes_nan = _source_of(kept, readers=2), True
    require(node.kind == KIND and isinstance(as_launch(node).kernel, Softmax), "it is no attention")
    return Tensor(node.operand(0)), zeroes_nan


def _fits(own: tuple[Dim, ...], whole: tuple[Dim, ...]) -> bool:
    return all(dim in (1, wanted) for dim, wanted in zip(own[::-1], whole[::-1]))


def _factors(product: Tensor) -> tuple[Transposed, Transposed]:
    """The queries and the keys, each with a row for one of them."""
    node = product.value.producer
    assert node
    kernel = as_launch(node).kernel
    if not isinstance(kernel, MatrixProduct) or kernel.ends_in_softmax:
        decline("it is no attention")
    require(kernel.result_order == tuple(range(product.rank)), "it is no attention")
    *batch, depth, keys = kernel.right_order
    query = Transposed(Tensor(node.operand(0)), kernel.left_order)
    return query, Transposed(Tensor(node.operand(1)), (*batch, keys, depth))


def _unscaled(x: Transposed) -> tuple[Transposed, float]:
    """PyTorch scales all keys of a cache in each step. A factor below 1 makes no query overflow."""
    node = x.source.value.producer
    if node and node.kind == "onnx.Reshape":
        node = node.operand(0).producer
    if node and node.kind == "onnx.Mul":
        inner, factor = Tensor(node.operand(0)), single_number(Tensor(node.operand(1)))
        if factor and _LEAST_SCALE <= factor <= 1:
            plain = inner if inner.dims == x.source.dims else inner.reshape(*x.source.shape)
            return Transposed(plain, x.order), factor
    return x, 1


def _dims(x: Transposed) -> tuple[Dim, ...]:
    return tuple(x.source.dims[axis] for axis in x.order)


def _in_batch(x: Transposed, own: Tensor, level: Tensor) -> Transposed:
    """`x` meets `own`, and the kernel sees the batch axes of `level`. The result's features lie together."""
    if own.dims == level.dims and x.order[-1] == own.rank - 1:
        return x
    plain = x.source.transpose(*x.order)
    if own.dims != level.dims:
        require(plain.dims[:-2] == own.dims[:-2], "its batch is stretched and regrouped")
        plain = plain.reshape(*level.shape[:-2], *plain.shape[-2:])
    return as_it_is(plain, level.rank)


def _layout(x: Transposed, *wanted: Dim) -> Layout:
    own = _dims(x)
    unsure = tuple(axis for axis, dim in enumerate(wanted) if own[axis] not in (1, dim))
    return Layout(x.order, frozenset(axis for axis, dim in enumerate(own) if dim == 1), unsure)
