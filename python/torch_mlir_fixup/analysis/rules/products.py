"""Matrix products, Einsum and the recurrent ops."""

from __future__ import annotations

from torch_mlir_fixup.analysis.rules.call import Call, rule
from torch_mlir_fixup.analysis.rules.elementwise import broadcast
from torch_mlir_fixup.analysis.rules.schema import with_evaluated_contents
from torch_mlir_fixup.facts.dims import Dim, unknown
from torch_mlir_fixup.facts.values import Fact, Shape, Tensor, describe, unknown_sizes
from torch_mlir_fixup.ir.einsum import einsum_labels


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
    # onnxruntime reads a vector as one row.
    if left.rank not in (None, 1, 2) or right.rank not in (None, 2):
        raise call.invalid(f"needs matrices, not {describe(left)} and {describe(right)}")
    if left.shape is None or right.shape is None:
        return Tensor(left.dtype, unknown_sizes(2))
    rows, inner = (1, *left.shape)[-2:][:: -1 if call.int_attr("transA", 0) else 1]
    other, columns = right.shape[:: -1 if call.int_attr("transB", 0) else 1]
    _require_one_size(call, inner, other)
    return Tensor(left.dtype, (rows, columns))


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
