"""Ops that move elements.

IREE would gather them one by one, or copy their index arithmetic into each reader.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from functools import reduce
from typing import Any

from torch_mlir_fixup.backends.iree.kernels.copies import Concatenate, Stretch
from torch_mlir_fixup.build.arrays import numbers
from torch_mlir_fixup.build.stretching import BROADCASTING, broadcast_shape, broadcast_with, may_be_stretched
from torch_mlir_fixup.build.tensors import Size, Tensor
from torch_mlir_fixup.build.tracing import current, op_name
from torch_mlir_fixup.decompositions import decomposes, require
from torch_mlir_fixup.decompositions.iree_speed.launching import launch, machine, require_elements
from torch_mlir_fixup.facts.dims import Dim
from torch_mlir_fixup.facts.dtypes import TO_NUMPY
from torch_mlir_fixup.facts.values import single_integer

_BECAUSE = "IREE's own copy is slower"
_MOST_PARTS = 6
# IREE fuses so small a copy with its neighbours, and the analysis follows the contents of some.
_MOST_FUSED_ELEMENTS = 1024


def require_a_large_copy(*parts: Tensor) -> None:
    require_elements(*parts)
    require(parts[0].dtype in TO_NUMPY, "it has a rare element type")
    static = [math.prod(part.value.tensor.static_shape or ()) for part in parts if part.is_static]
    require(len(static) < len(parts) or sum(static) > _MOST_FUSED_ELEMENTS, "it is small")
    require(not current().around.constants.issuperset(part.value for part in parts), "it is of constants")


def dim_of(size: Size) -> Dim:
    dim = size if isinstance(size, int) else single_integer(size.value.fact)
    assert dim is not None
    return dim


def stretched(x: Tensor, sizes: Sequence[Size], everywhere: bool = False) -> Tensor:
    """A size that is statically 1 stays so, unless it is to be stretched `everywhere`."""
    own = x.shape
    wanted = sizes[len(sizes) - x.rank :]
    axes = [
        axis
        for axis, (dim, size) in enumerate(zip(x.dims, wanted))
        if may_be_stretched(dim, dim_of(size)) or (everywhere and dim == 1 != dim_of(size))
    ]
    if not axes:
        return x
    for axis in axes:
        own[axis] = wanted[axis]
    return launch(Stretch(machine(), axes[-1] + 1), [x], own, x.dtype)


@decomposes(
    *BROADCASTING.split(), because="IREE copies a stretched axis into every reader", name="stretch-kernel"
)
def broadcast(*operands: Tensor, **attrs: Any) -> Tensor:
    require(len({x.dims for x in operands if x.rank}) > 1, "its operands have one shape")
    require(all(x.dtype in TO_NUMPY for x in operands), "it has a rare element type")
    sizes = broadcast_shape(list(operands))
    wide = [stretched(x, sizes) for x in operands]
    require(any(map(operator.is_not, wide, operands)), "no dynamic size of it can be a 1 that is stretched")
    return Tensor(current().build.onnx(op_name(), *(x.value for x in wide), **attrs))


@decomposes("Expand", because="IREE copies a stretched axis into every reader", name="stretch-kernel")
def expand(x: Tensor, target: Tensor) -> Tensor:
    require(not x.is_static and x.dtype in TO_NUMPY and target.is_static, "its operand is static")
    x = x[(None,) * ((target.static_size(0) or 0) - x.rank)]
    given = [1] * (x.rank - len(list(target))) + numbers(target)
    return stretched(x, list(map(broadcast_with, x.shape, given)), everywhere=True)


@decomposes("Concat", because=_BECAUSE, name="copy-kernels")
def concatenation(*parts: Tensor, axis: int) -> Tensor:
    require_a_large_copy(*parts)
    axis %= parts[0].rank
    require(1 < len(parts) <= _MOST_PARTS and axis, "it has many operands, or only appends")
    require(
        len({part.dims[:axis] + part.dims[axis + 1 :] for part in parts}) == 1,
        "its operands may differ in size",
    )
    sizes = parts[0].shape
    sizes[axis] = reduce(operator.add, (part.size(axis) for part in parts))
    return launch(Concatenate(machine(), axis), parts, sizes, parts[0].dtype)
