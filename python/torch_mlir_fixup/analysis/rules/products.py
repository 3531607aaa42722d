"""Matrix products, Einsum and the recurrent ops."""

from __future__ import annotations

from torch_mlir_fixup.analysis.rules.call import Call, rule
from torch_mlir_fixup.analysis.rules.elementwise import broadcast
from torch_mlir_fixup.analysis.rules.schema import with_evaluated_contents
from torch_mlir_fixup.facts import arithmetic as ar
from torch_mlir_fixup.facts.dims import Dim, unknown
from torch_mlir_fixup.facts.values import Fact, Shape, Tensor, describe, unknown_sizes
from torch_mlir_fixup.ir.einsum import einsum_labels

GEMM_TAKES_ANY_RANK_SINCE = 29


def _require_one_size(call: Call, a: Dim, b: Dim) -> None:
    if isinstance(a, int) and isinstance(b, int) and a != b:
        raise call.invalid(f"cannot multiply {describe(call.tensor(0))} by {describe(call.tensor(1))}")


@rule("MatMul")
def _matmul(call: Call) -> Fact | list[Fact]:
    left, right = call.tensor(0), call.tensor(1)
    if not left.shape or not right.shape:
        return Tensor(left.dtype, None)
    _require_one_size(call, left.shape[-1], right.shape[-2:][0])
    batch = broadcast(call, left.shape[:-2], right.shape[:-2])
    columns = right.shape[-1:] if len(right.shape) > 1 else ()
    return with_evaluated_contents(call, [Tensor(left.dtype, batch + left.shape[-2:-1] + columns)])


@rule("Gemm")
def _gemm(call: Call) -> Fact:
    left, right = call.tensor(0), call.tensor(1)
    if call.opset >= GEMM_TAKES_ANY_RANK_SINCE and left.rank != 2:
        return _gemm_of_any_rank(call, left, right)
    # onnxruntime reads a vector as one row.
    if left.rank not in (None, 1, 2) or right.rank not in (None, 2):
        raise call.invalid(f"needs matrices, not {describe(left)} and {describe(right)}")
    if left.shape is None or right.shape is None:
        return Tensor(left.dtype, unknown_sizes(2))
    rows, inner = (1, *left.shape)[-2:][:: -1 if call.int_attr("transA", 0) else 1]
    other, columns = right.shape[:: -1 if call.int_attr("transB", 0) else 1]
    _require_one_size(call, inner, other)
    return Tensor(left.dtype, (rows, columns))


def _gemm_of_any_rank(call: Call, left: Tensor, right: Tensor) -> Fact:
    if left.rank == 0 or right.rank not in (None, 2):
        raise call.invalid(f"cannot multiply {describe(left)} by {describe(right)}")
    if left.shape is None:
        return Tensor(left.dtype, None)
    swapped = left.shape[:-2] + left.shape[-2:][::-1]
    *rows, inner = swapped if call.int_attr("transA", 0) else left.shape
    matrix = right.shape or (unknown(), unknown())
    other, columns = matrix[:: -1 if call.int_attr("transB", 0) else 1]
    _require_one_size(call, inner, other)
    return Tensor(left.dtype, (*rows, columns))


@rule("Einsum")
def _einsum(call: Call) -> Fact:
    """A size of 1 broadcasts here, which ONNX's inference overlooks."""
    operands = call.tensors()
    shapes = [operand.shape for operand in operands if operand.shape is not None]
    labels = einsum_labels(call.node.attrs["equation"], [len(shape) for shape in shapes])
    if len(shapes) < len(operands) or labels is None:
        return Tensor(operands[0].dtype, None)
    sizes: dict[str, Shape] = {}
    for term, shape in zip(labels.operands, shapes):
        for label, size in zip(term, shape):
            sizes[label] = broadcast(call, sizes.get(label, ()), (size,))
    return Tensor(operands[0].dtype, tuple(sizes[label][0] for label in labels.result))


@rule("Attention")
def _attention(call: Call) -> list[Fact]:
    """ONNX's inference computes with a dynamic size as if it were 0."""
    dtype, value_dtype = call.tensor(0).dtype, call.tensor(2).dtype
    batch, heads, length, _ = _by_head(call, 0, "q_num_heads")
    _, key_heads, total, key_size = _by_head(call, 1, "kv_num_heads")
    value_size = _by_head(call, 2, "kv_num_heads")[3]
    if call.given(4):
        past = call.tensor(4).shape
        total += past[2] if past and len(past) == 4 else unknown()
    mask = call.tensor(3).shape if call.given(3) else None
    if mask and len(mask) > 1 and isinstance(mask[-2], int) and mask[-2] > 1:
        # onnxruntime may stretch a single query to the rows of the mask.
        length = length if isinstance(length, int) and length != 1 else mask[-2]
    shapes: dict[int | None, Shape] = {
        3: (batch, length, heads * value_size),
        4: (batch, heads, length, value_size),
    }
    return [
        Tensor(dtype, shapes.get(call.tensor(0).rank)),
        Tensor(dtype, (batch, key_heads, total, key_size)),
        Tensor(value_dtype, (batch, key_heads, total, value_size)),
        Tensor(dtype, (batch, heads, length, total)),
    ]


def _by_head(call: Call, index: int, heads_attribute: str) -> Shape:
    """The batch, heads, length and head size of an operand of Attention."""
    shape, heads = call.tensor(index).shape or (), call.int_attr(heads_attribute, 0)
    if len(shape) == call.tensor(0).rank == 3 and heads > 0:
        return shape[0], heads, shape[1], ar.as_size(ar.floor_div(shape[2], heads))
    return shape if len(shape) == call.tensor(0).rank == 4 else tuple(unknown() for _ in range(4))


@rule("RNN", "GRU", "LSTM")
def _recurrent(call: Call) -> list[Fact]:
    source, attrs = call.tensor(0), call.node.attrs
    if source.rank not in (None, 3):
        raise call.invalid(f"rejects {describe(source)}: it needs rank 3")
    first, second, _ = source.shape or (unknown(), unknown(), unknown())
    directions = 2 if attrs.get("direction") == "bidirectional" else 1
    hidden = attrs.get("hidden_size") or (call.tensor(2).shape or (unknown(),))[-1]
    if call.int_attr("layout", 0):
        last = Tensor(source.dtype, (first, directions, hidden))
        return [Tensor(source.dtype, (first, second, directions, hidden)), last, last]
    last = Tensor(source.dtype, (directions, second, hidden))
    return [Tensor(source.dtype, (first, directions, second, hidden)), last, last]
