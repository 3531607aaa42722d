"""A reflecting Pad as a Gather with mirrored indices."""

from __future__ import annotations

from torch_mlir_fixup.build.conditions import decline
from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.decompositions import decomposes, op, require


@decomposes("Pad", because="IREE rejects a reflecting Pad")
def reflect_pad(x: Tensor, pads: Tensor, _: Tensor | None, axes: Tensor | None, *, mode: str = "") -> Tensor:
    require(mode == "reflect", "it does not reflect")
    amounts = pads.constant
    chosen = range(x.rank) if axes is None else axes.constant
    if amounts is None or chosen is None or amounts.min(initial=0) < 0:
        decline("its pads are negative or not constant")
    for axis, before, after in zip(map(int, chosen), amounts.tolist(), amounts[len(chosen) :].tolist()):
        if before or after:
            period = op.Max(2 * x.size(axis) - 2, 1)
            phase = abs(op.Range(-before, x.size(axis) + after, 1)) % period
            x = x.take(op.Min(phase, period - phase), axis)
    return x
