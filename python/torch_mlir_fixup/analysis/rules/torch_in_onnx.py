"""The torch tensor ops that decompositions put among ONNX operators.

These rules keep the symbols of sizes. The element type comes from the written type.
"""

from __future__ import annotations

from torch_mlir_fixup.analysis.rules.call import Call, rule
from torch_mlir_fixup.analysis.rules.containers import sequence_operand
from torch_mlir_fixup.analysis.rules.indexing import replace
from torch_mlir_fixup.facts import arithmetic as ar
from torch_mlir_fixup.facts.dims import bounds
from torch_mlir_fixup.facts.values import Fact, Tensor, of_integers, single_integer

_ATEN = "torch.aten."


@rule("mul.Scalar", prefix=_ATEN)
def _same_shape(call: Call) -> Fact | None:
    return Tensor(None, call.tensor(0).shape) if call.opset else None


@rule("bitwise_xor.Tensor", prefix=_ATEN)
def _with_one_mask(call: Call) -> Fact | None:
    return _same_shape(call) if call.tensor(1).shape == () else None


@rule("arange", prefix=_ATEN)
def _arange(call: Call) -> Fact | None:
    # The op fails on a negative length.
    length = single_integer(call.facts[0])
    return Tensor(None, (ar.as_size(length),)) if call.opset and length is not None else None


@rule("index_select", prefix=_ATEN)
def _index_select(call: Call) -> Fact | None:
    source, axis, indices = call.tensor(0), single_integer(call.facts[1]), call.tensor(2)
    if not (call.opset and source.shape and indices.shape and isinstance(axis, int)):
        return None
    return Tensor(None, replace(source.shape, call.axis(axis, len(source.shape)), *indices.shape))


@rule("select.int", prefix=_ATEN)
def _select(call: Call) -> Fact | None:
    source, index = call.tensor(0), single_integer(call.facts[2])
    items = source.integers if call.opset and source.rank == 1 else None
    if not (items and source.dtype and isinstance(index, int) and 0 <= index < len(items)):
        return None
    return of_integers(source.dtype, (), [items[index]])


@rule("broadcast_to", prefix=_ATEN)
def _broadcast_to(call: Call) -> Fact | None:
    shape, items = call.tensor(0).shape, sequence_operand(call, 1).items
    if not call.opset or shape is None or items is None or len(items) < len(shape):
        return None
    sizes = []
    for own, item in zip((1,) * (len(items) - len(shape)) + shape, map(single_integer, items)):
        if item == -1:
            sizes.append(own)
        else:
            sizes.append(ar.as_size(item if item is not None and bounds(item)[0] >= 0 else None))
    return Tensor(None, tuple(sizes))
