"""Gives TorchScript's placeholder for a value that is never read the type of the value it stands in for.

    If(%c) { yield %x: [2,4] } else { yield Uninitialized }   =>   ... else { yield zeros(2, 4) }

The compiler makes one for an early `return`, a `break` or a `raise`. No backend lowers it.
"""

from __future__ import annotations

from functools import partial

import numpy as np

from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.facts.dims import Dim
from torch_mlir_fixup.facts.dtypes import TO_NUMPY
from torch_mlir_fixup.ir.constants import Constant
from torch_mlir_fixup.ir.control import UNINITIALIZED, LoopView
from torch_mlir_fixup.ir.graph import Node, Value
from torch_mlir_fixup.ir.types import BOOL, FLOAT, INT, TensorType, Type
from torch_mlir_fixup.passes.framework.unit import Declined, Unit

_ZEROS: dict[Type, bool | int | float] = {BOOL: False, INT: 0, FLOAT: 0.0}


def run(unit: Unit) -> bool:
    if not unit.function.contains(UNINITIALIZED):
        return False
    unit.analyze()
    inputs = unit.function.body.args
    return unit.rewrite(partial(_fill_borders, inputs), "torch.prim.If", "torch.prim.Loop")


def _fill_borders(inputs: list[Value], node: Node, build: Builder) -> list[Value] | Declined:
    def filled(build: Builder, values: list[Value], results: list[Value]) -> list[Value]:
        return [_stand_in(build, value, result, inputs) or value for value, result in zip(values, results)]

    before = list(node.reads())
    if node.op == "torch.prim.If":
        for block in node.blocks:
            block.outputs = filled(build.within(block.nodes), block.outputs, node.results)
    else:
        loop = LoopView(node)
        initial = filled(build, loop.initial, loop.carried_results)
        yields = filled(build.within(loop.body.nodes), loop.carried_yields, loop.carried_results)
        loop.set_carried(initial, loop.carried_args, yields, loop.carried_results)
    if before == list(node.reads()):
        return Declined("it passes on no placeholder whose type is known")
    return build.keep(node)


def _stand_in(build: Builder, value: Value, result: Value, inputs: list[Value]) -> Value | None:
    if not value.producer or value.producer.op != UNINITIALIZED:
        return None
    if value.type in _ZEROS:
        return build.literal(_ZEROS[value.type])
    dtype, shape = result.tensor.dtype, result.tensor.shape
    if dtype not in TO_NUMPY or shape is None:
        return None
    sizes = [_size(build, size, inputs) for size in shape]
    type = TensorType(dtype, tuple(size if isinstance(size, int) else None for size in sizes))
    zero = Constant.of_array(np.zeros((), TO_NUMPY[dtype]))
    scalar = build.torch("vtensor.literal", TensorType(dtype, ()), value=zero)
    zeros = build.torch("aten.broadcast_to", type, scalar, build.int_list(*sizes))
    return build.cast(zeros, value.type)


def _size(build: Builder, size: Dim, inputs: list[Value]) -> Value | int:
    """Any size would do, but IREE can take a constant one for the size on every path."""
    if isinstance(size, int):
        return size
    for tensor in inputs:
        for axis, other in enumerate(tensor.tensor.shape or ()):
            if not isinstance(other, int):
                return build.torch("aten.size.int", INT, tensor, axis)
    return 1
