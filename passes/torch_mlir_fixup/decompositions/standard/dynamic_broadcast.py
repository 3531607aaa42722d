"""Where a dynamic size is 1 at run time, Expand fails, and in IREE the other ops read out of bounds."""

from __future__ import annotations

import operator
from typing import Any

from torch_mlir_fixup.build.stretching import (
    BROADCASTING,
    broadcast_all,
    broadcast_sizes,
    dim_at,
    host_size,
    stretch,
)
from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.build.tracing import current, op_name
from torch_mlir_fixup.decompositions import decomposes, require
from torch_mlir_fixup.facts import dims
from torch_mlir_fixup.ir.graph import Value
from torch_mlir_fixup.ir.types import INT, UNTYPED, TensorType, type_of

_BECAUSE = "torch-mlir broadcasts only sizes that are statically 1"
_NOT_NEEDED = "no dynamic size of it can be a 1 that is stretched"


@decomposes(*BROADCASTING.split(), "MatMul", because=_BECAUSE)
def dynamic_broadcast(*operands: Tensor, **attrs: Any) -> Tensor:
    trace = current()
    name = op_name()
    # Only the batch axes of a matrix product broadcast.
    wide = broadcast_all(list(operands), -3 if name == "MatMul" else -1)
    require(any(map(operator.is_not, wide, operands)), _NOT_NEEDED)
    return Tensor(trace.build.onnx(name, *(x.value for x in wide), **attrs))


@decomposes("Expand", because=_BECAUSE, name="dynamic-broadcast")
def expand(x: Tensor, target: Tensor) -> Tensor:
    """Stock also rejects a target that is shorter than the operand's shape, or that has 1 against 0."""
    build, result = current().build, Tensor(current().node.results[0])
    length = target.static_size(0) or 0
    require(length and result.rank, "its target is empty, or of dynamic length")
    require(length != result.rank or not _is_plain(x, target), _NOT_NEEDED)
    sizes: list[Value | int] = []
    for axis in range(-result.rank, 0):
        wanted, own = result.dims[axis], dim_at(x, axis)
        if -axis > length or (own != 1 and own == wanted):
            sizes.append(-1)
            continue
        element = build.torch("aten.select.int", TensorType("si64", ()), target.value, 0, axis + length)
        given = build.torch("aten.item", INT, element)
        if own == 1:
            sizes.append(wanted if isinstance(wanted, int) else given)
        else:
            size = wanted if isinstance(wanted, int) else broadcast_sizes(given, host_size(x, axis))
            x = stretch(x, axis, wanted, size)
            sizes.append(-1)
    type = type_of(result.value.fact) or UNTYPED
    return Tensor(build.torch("aten.broadcast_to", type, x.value, build.int_list(*sizes)))


def _is_plain(x: Tensor, target: Tensor) -> bool:
    """Whether each size of `x` is a static 1, or no smaller than the target's."""
    wanted = target.value.tensor.integers
    for axis in range(-x.rank, 0):
        if x.dims[axis] != 1 and not (wanted and dims.bounds(x.dims[axis] - wanted[axis])[0] >= 0):
            return False
    return True
