"""The Transposes that are left once no kernel reads through them and none cancels another."""

from __future__ import annotations

import math
from collections.abc import Sequence

from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.decompositions import decomposes, require
from torch_mlir_fixup.facts.dtypes import TO_NUMPY
from torch_mlir_fixup.fusion.anchors.launching import launch, machine, require_elements
from torch_mlir_fixup.kernels.copies import Transpose

# The analysis follows the contents of some small tensors.
_MOST_FUSED_ELEMENTS = 1024
_LEAST_SIDE = 8


@decomposes("Transpose", because="a formula would read its operand element by element", name="copy-kernels")
def transposition(x: Tensor, *, perm: Sequence[int] = ()) -> Tensor:
    require_elements(x)
    require(x.dtype in TO_NUMPY, "it has a rare element type")
    require(
        not x.is_static or math.prod(x.value.tensor.static_shape or ()) > _MOST_FUSED_ELEMENTS, "it is small"
    )
    require(x.value not in current().context.constants, "it is of constants")
    order = tuple(perm or reversed(range(x.rank)))
    moving = [axis for axis in order if x.dims[axis] != 1]
    require(moving and moving[-1] != max(moving), "its rows stay whole")
    require(order[-1] != x.rank - 1, "its last axis has one element")
    require((x.static_size(-1) or _LEAST_SIDE) >= _LEAST_SIDE, "its rows are short")
    groups: list[tuple[int, ...]] = []
    for axis in order:
        goes_on = groups and groups[-1][-1] == axis - 1
        groups.append((*groups.pop(), axis) if goes_on else (axis,))
    side = max(machine().lanes, _LEAST_SIDE)
    is_narrow = any((x.static_size(axis) or side) < side for axis in (-1, order[-1]))
    kernel = Transpose(machine(), tuple(groups), _LEAST_SIDE if is_narrow else side)
    return launch(kernel, [x], [x.size(axis) for axis in order], x.dtype)
