"""A sorting network as one Loop. It needs linear memory, and n log² n comparisons."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from torch_mlir_fixup.build.arrays import arange
from torch_mlir_fixup.build.loops import scan
from torch_mlir_fixup.build.tensors import Size, Tensor, op, tensor
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.facts import values
from torch_mlir_fixup.ir.types import UNTYPED, type_of

# Tensors whose last axes are equally long. What they hold at one place of that axis is one item.
Items = tuple[Tensor, ...]
# Each stage merges sorted runs of this length in pairs.
_RUNS = [2**stage for stage in range(31)]


def sort(items: Items, precedes: Callable[[Items, Items], Tensor]) -> Items:
    """Of two items at different places, exactly one must precede the other.

    In this form of the bitonic network every exchange puts the earlier item first. Items beyond the end
    would thus never move, so the length need not be a power of two.
    """
    length = items[0].size(-1)

    def exchange(trip: Tensor, own: Items) -> tuple[Items, None]:
        places = arange(own[0].size(-1), "si32")
        partners = _flipped(places, tensor(_masks()).take(trip, 0))
        partners = op.Where(partners < tensor(own[0].size(-1), "si32"), partners, places)
        other = tuple(part.take(partners, -1) for part in own)
        is_swapped = precedes(other, own) ^ (partners < places)
        return tuple(op.Where(is_swapped, theirs, ours) for theirs, ours in zip(other, own)), None

    result: Items = scan(exchange, items, trips=_trips(length))[0]
    return result


def _masks() -> values.Array:
    """For each trip, the bits in which two partners' places differ. A stage first mirrors its runs."""
    stages = [[2 * run - 1, *reversed(_RUNS[:stage])] for stage, run in enumerate(_RUNS)]
    return np.array([mask for stage in stages for mask in stage], np.int32)


def _trips(length: Size) -> Size:
    if isinstance(length, int):
        stages: Size = sum(run < length for run in _RUNS)
    else:
        stages = (tensor(_RUNS) < length).to("si64").sum()
    return stages * (stages + 1) // 2


def _flipped(places: Tensor, mask: Tensor) -> Tensor:
    """ONNX has BitwiseXor only from opset 18 on."""
    fact, build = values.Tensor(places.dtype, places.dims), current().build
    result = build.torch("aten.bitwise_xor.Tensor", type_of(fact) or UNTYPED, places.value, mask.value)
    result.fact = fact
    return Tensor(result)
