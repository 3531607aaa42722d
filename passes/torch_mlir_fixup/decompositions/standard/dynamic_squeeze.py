"""A Squeeze of a dynamic axis as a Gather at index 0."""

from __future__ import annotations

import numpy as np

from torch_mlir_fixup.build.conditions import decline
from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.decompositions import decomposes, require


@decomposes("Squeeze", because="torch-mlir lowers a Squeeze of a dynamic axis to invalid IR")
def dynamic_squeeze(x: Tensor, axes: Tensor | None) -> Tensor:
    require(not x.is_static, "its sizes are static")
    node, findings = current().node, current().context.findings
    given = np.zeros(0) if axes is None else axes.constant
    if given is None:
        decline("its axes are not constant")
    if len(given):
        squeezed = {int(axis) % x.rank for axis in given}
        require(any(x.dims[axis] != 1 for axis in squeezed), "its axes are static")
    else:
        require(node.results[0] not in findings.doubtful, "its rank is only declared")
        # Without axes, the enclosing conditions have told which sizes are 1.
        kept = Tensor(node.results[0]).dims
        squeezed = {axis for axis, dim in enumerate(x.dims) if dim not in kept}
    result = x
    for axis in sorted(squeezed, reverse=True):
        if node in findings.unproven or node.made_by:
            require(x.size(axis) == 1, f"size {axis} of its operand must be 1")
        result = result.take(0, axis)
    return result
