"""The Transposes that are left once no kernel reads through them and none cancels another."""

from __future__ import annotations

from collections.abc import Sequence

from torch_mlir_fixup.backends.iree.kernels.copies import MoveRows, TurnMatrices
from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.decompositions import decomposes, require
from torch_mlir_fixup.decompositions.iree_speed.copies import require_a_large_copy
from torch_mlir_fixup.decompositions.iree_speed.launching import launch, machine


@decomposes("Transpose", because="IREE's own copy is slower", name="copy-kernels")
def transposition(x: Tensor, *, perm: Sequence[int] = ()) -> Tensor:
    require_a_large_copy(x)
    order = tuple(perm or reversed(range(x.rank)))
    moving = [axis for axis in order if x.dims[axis] != 1]
    require(moving != sorted(moving), "it moves no element")
    sizes = [x.size(axis) for axis in order]
    if order[-1] == x.rank - 1:
        return launch(MoveRows(machine(), order), [x], sizes, x.dtype)
    groups: list[tuple[int, ...]] = []
    for axis in order:
        goes_on = groups and groups[-1][-1] == axis - 1
        groups.append((*groups.pop(), axis) if goes_on else (axis,))
    return launch(TurnMatrices(machine(), tuple(groups)), [x], sizes, x.dtype)
