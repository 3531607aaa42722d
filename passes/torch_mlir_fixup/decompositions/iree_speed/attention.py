"""A product whose left operand is the softmax of another product, with any scaling and masks between them."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from torch_mlir_fixup.backends.iree.kernels.attention import KEYS_IN_A_BLOCK, Attention, Change, Layout
from torch_mlir_fixup.backends.iree.kernels.copies import Stretch
from torch_mlir_fixup.backends.iree.kernels.kernel import Machine
from torch_mlir_fixup.backends.iree.kernels.matrix_product import MatrixProduct
from torch_mlir_fixup.backends.iree.kernels.reductions import Softmax
from torch_mlir_fixup.build.conditions import decline, keep_error
from torch_mlir_fixup.build.stretching import broadcast_shape
from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.decompositions import decomposes, require
from torch_mlir_fixup.decompositions.iree_speed.copies import dim_of, stretched
from torch_mlir_fixup.decompositions.iree_speed.launching import launch, machine, require_floats
from torch_mlir_fixup.decompositions.iree_speed.layouts import Transposed
from torch_mlir_fixup.decompositions.iree_speed.products import as_it_is, in_place
from torch_mlir_fixup.facts.dims import Dim
from torch_mlir_fixup.ir.graph import Node
from torch_mlir_fixup.ir.launches import KIND, as_launch

_FLOATS_ON_THE_STACK = 7680
# Each is an operand, and a kernel can take only so many.
_MOST_CHANGES = 4


class _Step(NamedTuple):
    kind: str
    operand: Tensor
    scores: Tensor
    result: Tensor
    filler: float = 0.0


@decomposes("MatMul", because="its scores would pass through memory three times", name="attention-kernel")
def attention(weights: Tensor, value: Tensor) -> Tensor:
    require_floats(weights, value)
    require(weights.rank == value.rank >= 2, "its operands differ in rank")
    scores, zeroes_nan = _behind_the_softmax(weights)
    product, steps = _behind_the_changes(scores)
    # The kernel sees the batch axes as the masks do.
    inner, level = (steps[0].scores, steps[-1].result) if steps else (product, product)
    steps = [step for step in steps if step.kind != "Stretch"]
    require(len(steps) <= _MOST_CHANGES, "it has many masks")
    query, key = _factors(product)
    depth, features = _dims(query)[-1], value.dims[-1]
    if not isinstance(depth, int) or not isinstance(features, int):
        decline("the width of its heads is dynamic")
    require(_dims(key)[-1] == depth, "its keys may not fit its queries")
    keep_error(weights.size(-1) == value.size(-2), "its operands must agree in the size that is summed over")
    sizes, dims = level.shape, level.dims
    whole = [*broadcast_shape([weights, value], last_axis=-3), *sizes[-2:]]
    if level.dims == weights.dims:
        sizes, dims = whole, tuple(map(dim_of, whole))
    else:
        require(_fits(value.dims[:-2], weights.dims[:-2]), "its batch is stretched and regrouped")
    query, key = _in_batch(query, product, inner), _in_batch(key, product, inner)
    values = _in_batch(in_place(value, value.rank), weights, level)
    masks = [as_it_is(stretched(step.operand, sizes), level.rank) for step in steps]
    changes = tuple(Change(step.kind, _layout(mask), step.filler) for step, mask in zip(steps, masks))
    *batch, rows, columns = dims
    layouts = _layout(query, *batch, rows), _layout(key, *batch, columns), _layout(values, *batch)
    kernel = Attention(
        _fitting_machine(depth + features),
        *layouts,
        tuple(range(level.rank)),
        changes,
        depth,
        features,
        zeroes_nan,
    )
    result = launch(kernel, [x.source for x in (query, key, values, *masks)], [*sizes[:-1], features])
    return result if level.dims == weights.dims else result.reshape(*weights.shape[:-1], features)


def _fitting_machine(rows: int) -> Machine:
    wide = machine()
    for own in (wide, replace(wide, width=wide.lanes)):
        if (rows + KEYS_IN_A_BLOCK) * own.width <= _FLOATS_ON_THE_STACK:
            return own
    decline("its heads are too wide")


def _source_of(x: Tensor, readers: int = 1) -> Node:
    node = x.value.producer
    if not node or current().around.readers[x.value] != readers:
        decline("it is no attention, or another op reads its scores")
    return node


def _is_regrouping(node: Node) -> bool:
    """A Reshape of the batch axes."""
    return (
        node.kind == "onnx.Reshape" and Tensor(node.operand(0)).dims[-2:] == Tensor(node.results[0]).dims[-2:]
    )


def _behind_the_softmax(weights: Tensor) -> tuple[Tensor, bool]:
    """Its operand, and whether its NaNs are replaced with 0, as PyTorch does for a row that sees no key."""
    node, zeroes_nan = _source_of(weights), False
    while _is_regrouping(node):
        node = _source_of(Tensor(node.operand(0)))
    if node.kind == "onnx.Where" and _single_number(Tensor(node.operand(1))) == 0:
        test, kept = node.operand(0).producer, Tensor(node.operand(2))
        require(test and test.kind == "onnx.IsNaN" and test.operand(0) is kept.value, "it is no attention")
        require(kept.dims == Tensor(node.results[0]).dims, "it is no attention")
        node, zeroes_nan = _source_of(kept, readers=2), True
    require(node.kind == KIND and isinstance(as_launch(node).kernel, Softmax), "it is no attention")
    return Tensor(node.operand(0)), zeroes_nan


def _behind_the_changes(scores: Tensor) -> tuple[Tensor, list[_Step]]:
    steps: list[_Step] = []
    while True:
        node = _source_of(scores)
        if _is_regrouping(node):
            scores = Tensor(node.operand(0))
        elif node.kind == KIND and not isinstance(as_launch(node).kernel, Stretch):
            return scores, steps
        else:
            require(not steps or steps[0].scores.dims == scores.dims, "its masks differ in their batch")
            steps.insert(0, _step_of(node, scores))
            scores = steps[0].scores


def _step_of(node: Node, result: Tensor) -> _Step:
    if node.kind == KIND:
        return _Step("Stretch", result, Tensor(node.operand(0)), result)
    require(node.kind in ("onnx.Add", "onnx.Mul", "onnx.Div", "onnx.Where"), "it is no attention")
    operands = [Tensor(node.operand(index)) for index in range(len(node.operands))]
    if node.kind == "onnx.Where":
        mask, chosen, other = operands
        forms = [("Keep", chosen, _single_number(other)), ("Drop", other, _single_number(chosen))]
        steps = [
            _Step(kind, mask, scores, result, filler) for kind, scores, filler in forms if filler is not None
        ]
    else:
        kind, (a, b) = node.kind.removeprefix("onnx."), operands
        steps = [_Step(kind, b, a, result), _Step(kind, a, b, result)][: 1 if kind == "Div" else 2]
    for step in steps:
        if (
            step.scores.dims == result.dims
            and _fits(step.operand.dims, result.dims)
            and _is_of_a_product(step.scores)
        ):
            return step
    decline("it is no attention")


def _is_of_a_product(x: Tensor, steps: int = 2 * _MOST_CHANGES) -> bool:
    node = x.value.producer
    if not node or not steps or current().around.readers[x.value] != 1:
        return False
    if node.kind == KIND and isinstance(as_launch(node).kernel, MatrixProduct):
        return True
    return any(_is_of_a_product(Tensor(operand), steps - 1) for operand in node.operands if operand)


def _single_number(x: Tensor) -> float | None:
    known = x.value.tensor.constant
    return float(known.item()) if known is not None and known.size == 1 else None


def _fits(own: tuple[Dim, ...], whole: tuple[Dim, ...]) -> bool:
    return all(dim in (1, wanted) for dim, wanted in zip(own[::-1], whole[::-1]))


def _factors(product: Tensor) -> tuple[Transposed, Transposed]:
    """The queries and the keys, each with a row for one of them."""
    node = _source_of(product)
    kernel = as_launch(node).kernel
    if not isinstance(kernel, MatrixProduct) or kernel.ends_in_softmax:
        decline("it is no attention")
    require(kernel.result_order == tuple(range(product.rank)), "it is no attention")
    *batch, depth, keys = kernel.right_order
    query = Transposed(Tensor(node.operand(0)), kernel.left_order)
    return query, Transposed(Tensor(node.operand(1)), (*batch, keys, depth))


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
